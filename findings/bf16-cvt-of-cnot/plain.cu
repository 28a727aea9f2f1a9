// nvcc -arch=sm_80 plain.cu -o plain && ./plain
#include <cuda_fp16.h>
#include <cstdio>
#include <cstring>

// The half with the bits 0x0001 is tiny, and truncates to 0.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    bool is_positive = __hgt(__ushort_as_half(in[threadIdx.x]), __float2half(0.f));
    out[threadIdx.x] = (unsigned)__half2float(__ushort_as_half(is_positive));
}

int main() {
    const unsigned input[] = {0x3c00}, expected[] = {0};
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
