// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// The upper half of an int that holds 5 is 0.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    int wide = ((const short *)in)[threadIdx.x];
    short2 halves;
    memcpy(&halves, &wide, sizeof halves);
    ((short *)out)[threadIdx.x] = halves.y;
}

int main() {
    const unsigned input[] = {5}, expected[] = {0};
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
