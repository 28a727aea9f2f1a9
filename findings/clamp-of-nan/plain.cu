// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// fminf of a NaN and 1 is 1, and so is the greater of that and 0.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    float x = __uint_as_float(in[threadIdx.x]);
    out[threadIdx.x] = __float_as_uint(fmaxf(fminf(x, 1.f), 0.f));
}

int main() {
    const unsigned input[] = {0x7fc00000}, expected[] = {0x3f800000};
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
