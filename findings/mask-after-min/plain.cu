// nvcc -arch=sm_80 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// -23 is its own maximum with 1 as an unsigned, and its own minimum with 0. Its low bits are 1.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    out[threadIdx.x] = min((int)max(1u, in[threadIdx.x]), 0) & 7u;
}

int main() {
    const unsigned input[] = {0xffffffe9}, expected[] = {1};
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
