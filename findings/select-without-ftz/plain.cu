// nvcc -arch=sm_120 -ftz=true plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// A subnormal counts as zero, so it is not greater than zero.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    float x = fminf(__uint_as_float(in[threadIdx.x]), 1.f);
    out[threadIdx.x] = __float_as_uint(x > 0.f ? x : 0.f);
}

int main() {
    const unsigned input[] = {1}, expected[] = {0};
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
