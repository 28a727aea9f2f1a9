// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// A NaN stays one, whatever is added to it.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    out[0] = isnan(__tanhf(__uint_as_float(in[0])) + 4e9f);
}

int main() {
    const unsigned input[] = {0x7fc00000}, expected[] = {1};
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
