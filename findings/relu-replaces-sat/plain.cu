// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cuda_fp16.h>
#include <cstdio>
#include <cstring>

// 2 + 2, saturated, is 1.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    __half sum = __hadd_sat(__ushort_as_half(in[0]), __ushort_as_half(in[1]));
    out[0] = __half_as_ushort(__hmax_nan(sum, __ushort_as_half(0)));
}

int main() {
    const unsigned input[] = {0x4000, 0x4000}, expected[] = {0x3c00};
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
