// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cstdio>
#include <cstring>

// The two bytes are 0x00 and 0x42, which as halves are 0x0000 and 0x4200.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    unsigned short bytes = __half_as_ushort(__high2half(__floats2half2_rn(1.f, 3.f)));
    __half2_raw pair = __nv_cvt_fp8x2_to_halfraw2(bytes, __NV_E5M2);
    out[0] = pair.x | pair.y << 16;
}

int main() {
    const unsigned input[] = {0}, expected[] = {0x42000000};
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
