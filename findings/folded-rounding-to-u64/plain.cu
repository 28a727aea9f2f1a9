// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// The number is nearer to 1 than to 0.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    out[0] = __double2ull_rn(0.5000000000000001);
}

int main() {
    const unsigned input[] = {0}, expected[] = {1};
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
