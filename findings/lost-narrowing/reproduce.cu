// nvcc -arch=sm_80 -Xptxas -O3 reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
#include <cstring>
#include <cuda_fp16.h>

extern "C" __global__ void kernel(const char *__restrict__ in, const unsigned *__restrict__ table, char *out, unsigned n) {
    uint2 v0 = {((const unsigned *)in)[threadIdx.x], 0u};
    unsigned long long v4 = ((const unsigned long long *)(in + 16))[threadIdx.x];
    struct { unsigned x : 11; unsigned y : 11; long long z; } v6 = {0u, 0u, (long long)0ull};
    __half v7 = __float2half_rn(1.0f);
    auto &v8 = ((unsigned (*)[2])(out + 32))[threadIdx.x];
    v8[0] = 0u;
    v8[1] = 1u;
    for (short v9 = __half2float(v7) == 0.0f; v9 > 0; v9--) {
        memcpy(&v0, &v4, sizeof v0);
    }
    for (short v9 = 0, v9_end = 8; v9 < v9_end; v9 += 1) {
        v7 = __float2half_rn((float)(((unsigned char *)&v4)[v9 & 7] | 0u));
    }
    v6.z = (long long)(v0.x - (short)1u);
    v8[0] = (unsigned)(int)(0u + (int)(short)(int)v6.z);
    ((unsigned long long *)out)[threadIdx.x] = v4;
    ((long long *)(out + 16))[threadIdx.x] = v6.z;
}

int main() {
    static const char input[33] = "\x67\xcf\x88\x9d\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x0e\x00\x00\x00\x00\x02";
    static const char expected[49] = "\x0e\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x66\xcf\x88\x9d\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x66\xcf\xff\xff\x01";
    char *in, *out;
    unsigned *table;
    cudaMallocManaged(&in, sizeof input);
    cudaMallocManaged(&out, sizeof expected);
    cudaMallocManaged(&table, 512 * sizeof *table);
    memcpy(in, input, sizeof input);
    memset(out, 0, sizeof expected);
    for (unsigned i = 0; i < 512; i++) table[i] = (i + 1) * 0x9e3779b1u;
    kernel<<<1, 1>>>(in, table, out, 47900u);
    cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return printf("WRONG: %s\n", cudaGetErrorString(status)), 1;
    for (size_t i = 0; i < sizeof expected; i++)
        if (out[i] != expected[i])
            return printf("WRONG: byte %zu is 0x%02x, not 0x%02x\n", i, out[i] & 0xff, expected[i] & 0xff), 1;
    puts("right");
}
