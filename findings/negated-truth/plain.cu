// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// The negation of 0.0f is -0.0f.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    float truth = __uint_as_float(in[threadIdx.x]) != 0.f ? 1.f : 0.f;
    out[threadIdx.x] = __float_as_uint(-truth);
}

int main() {
    const unsigned input[] = {0}, expected[] = {0x80000000};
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
