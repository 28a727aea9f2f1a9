// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// The difference is a tie, and -21240896 is the even neighbour.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    out[0] = __float_as_uint(__fsub_rn(16385.f, 21257280.f));
}

int main() {
    const unsigned input[] = {0}, expected[] = {0xcba20e20};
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
