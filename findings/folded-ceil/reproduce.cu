// nvcc -arch=sm_80 -Xptxas -O3 reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
#include <cstring>

extern "C" __global__ void kernel(const char *__restrict__ in, const unsigned *__restrict__ table, char *out, unsigned n) {
    double v28 = 0.0;
    v28 = ceil(9.223372036854778e18);
    ((double *)out)[threadIdx.x] = v28;
}

int main() {
    static const char input[1] = "";
    static const char expected[17] = "\x01\x00\x00\x00\x00\x00\xe0\x43";
    char *in, *out;
    unsigned *table;
    cudaMallocManaged(&in, sizeof input);
    cudaMallocManaged(&out, sizeof expected);
    cudaMallocManaged(&table, 512 * sizeof *table);
    memcpy(in, input, sizeof input);
    memset(out, 0, sizeof expected);
    for (unsigned i = 0; i < 512; i++) table[i] = (i + 1) * 0x9e3779b1u;
    kernel<<<1, 1>>>(in, table, out, 16777215u);
    cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return printf("WRONG: %s\n", cudaGetErrorString(status)), 1;
    for (size_t i = 0; i < sizeof expected; i++)
        if (out[i] != expected[i])
            return printf("WRONG: byte %zu is 0x%02x, not 0x%02x\n", i, out[i] & 0xff, expected[i] & 0xff), 1;
    puts("right");
}
