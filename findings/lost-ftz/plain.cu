// nvcc -arch=sm_90 -ftz=true plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// A subnormal counts as zero, so it is at most zero.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    out[threadIdx.x] = __any_sync(1u, n && __uint_as_float(in[0]) <= 0.f);
}

int main() {
    const unsigned input[] = {1}, expected[] = {1};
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
