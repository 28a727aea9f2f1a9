// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cstdio>
#include <cstring>

// Both formats hold 3 exactly.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    out[0] = (int)__half(__nv_bfloat16(3.0f));
}

int main() {
    const unsigned input[] = {0}, expected[] = {3};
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
