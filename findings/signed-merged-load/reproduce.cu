// nvcc -arch=sm_90 -Xptxas -O3 reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
#include <cstring>

extern "C" __global__ void kernel(const char *__restrict__ in, const unsigned *__restrict__ table, char *out, unsigned n) {
    in = (const char *)__builtin_assume_aligned(in, 16);
    out = (char *)__builtin_assume_aligned(out, 16);
    ushort2 v2 = {(unsigned short)((unsigned)((const unsigned char *)in)[2 * threadIdx.x + 0] | ((unsigned)((const unsigned char *)in)[2 * threadIdx.x + 1] << 8)), (unsigned short)0ull};
    unsigned v25 = 0u;
    unsigned v31 = 0u;
    v25 = (unsigned)(int)v2.x;
    v31 = 0u - (int)(short)(int)v2.x;
    ((unsigned *)out)[threadIdx.x] = v25;
    ((unsigned *)(out + 16))[threadIdx.x] = v31;
}

int main() {
    static const char input[17] = "\x08\x80";
    static const char expected[33] = "\x08\x80\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xf8\x7f";
    char *in, *out;
    unsigned *table;
    cudaMallocManaged(&in, sizeof input);
    cudaMallocManaged(&out, sizeof expected);
    cudaMallocManaged(&table, 512 * sizeof *table);
    memcpy(in, input, sizeof input);
    memset(out, 0, sizeof expected);
    for (unsigned i = 0; i < 512; i++) table[i] = (i + 1) * 0x9e3779b1u;
    kernel<<<1, 1>>>(in, table, out, 49657u);
    cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return printf("WRONG: %s\n", cudaGetErrorString(status)), 1;
    for (size_t i = 0; i < sizeof expected; i++)
        if (out[i] != expected[i])
            return printf("WRONG: byte %zu is 0x%02x, not 0x%02x\n", i, out[i] & 0xff, expected[i] & 0xff), 1;
    puts("right");
}
