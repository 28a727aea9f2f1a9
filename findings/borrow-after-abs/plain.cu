// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// Subtracting 0 from 7 leaves the upper half at 0.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    const long long *numbers = (const long long *)in;
    long long x = numbers[threadIdx.x];
    unsigned long long magnitude = x < 0 ? 0ull - x : x;
    unsigned __int128 difference = (unsigned __int128)numbers[1] - magnitude;
    out[0] = difference;
    out[1] = difference >> 64;
}

int main() {
    const unsigned input[] = {0, 0, 7, 0}, expected[] = {7, 0};
    unsigned *in, *out;
    cudaMallocManaged(&in, sizeof input);
    cudaMallocManaged(&out, sizeof expected);
    memcpy(in, input, sizeof input);
    memset(out, 0, sizeof expected);
    kernel<<<1, 1>>>(in, out, 1);
    bool right = cudaDeviceSynchronize() == cudaSuccess && !memcmp(out, expected, sizeof expected);
    puts(right ? "right" : "WRONG");
    return !right;
}
