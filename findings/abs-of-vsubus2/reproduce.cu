// nvcc -arch=sm_80 -Xptxas -O3 reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
#include <cstring>

extern "C" __global__ void kernel(const char *__restrict__ in, const unsigned *__restrict__ table, char *out, unsigned n) {
    short2 v1 = {((const short *)in)[threadIdx.x], ((const short *)(in + 16))[threadIdx.x]};
    int v4 = 0;
    int v7 = 0;
    v7 = (int)__vsubus2((unsigned)v1.x, (unsigned)v1.y);
    ((unsigned char *)&v4)[0] = (unsigned char)(unsigned)abs(v7);
    ((int *)out)[threadIdx.x] = v4;
}

int main() {
    static const char input[33] = "\x7f\xff\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03";
    static const char expected[17] = "\x84";
    char *in, *out;
    unsigned *table;
    cudaMallocManaged(&in, sizeof input);
    cudaMallocManaged(&out, sizeof expected);
    cudaMallocManaged(&table, 512 * sizeof *table);
    memcpy(in, input, sizeof input);
    memset(out, 0, sizeof expected);
    for (unsigned i = 0; i < 512; i++) table[i] = (i + 1) * 0x9e3779b1u;
    kernel<<<1, 1>>>(in, table, out, 2130706689u);
    cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return printf("WRONG: %s\n", cudaGetErrorString(status)), 1;
    for (size_t i = 0; i < sizeof expected; i++)
        if (out[i] != expected[i])
            return printf("WRONG: byte %zu is 0x%02x, not 0x%02x\n", i, out[i] & 0xff, expected[i] & 0xff), 1;
    puts("right");
}
