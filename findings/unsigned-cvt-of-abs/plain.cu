// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// The magnitude of INT_MIN is +2147483648.0f.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    int x = in[threadIdx.x];
    unsigned magnitude = x < 0 ? 0u - (unsigned)x : (unsigned)x;
    out[threadIdx.x] = __float_as_uint((float)magnitude);
}

int main() {
    const unsigned input[] = {0x80000000}, expected[] = {0x4f000000};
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
