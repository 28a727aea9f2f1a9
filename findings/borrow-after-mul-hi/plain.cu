// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// Subtracting 0 leaves the upper half at 7.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    unsigned long long value = (unsigned long long)in[2] << 32 | __umulhi(in[threadIdx.x], 5u);
    out[threadIdx.x] = (value - in[1]) >> 32;
}

int main() {
    const unsigned input[] = {9, 0, 7}, expected[] = {7};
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
