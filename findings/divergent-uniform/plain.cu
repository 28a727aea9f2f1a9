// nvcc -arch=sm_90 plain.cu -o plain && ./plain
#include <cstdio>
#include <cstring>

// Each thread goes round twice, so `last` is 0.
__global__ void kernel(const unsigned *in, unsigned *out, int n) {
    int again = 1, fresh, last;
    bool repeats = false;
    if (threadIdx.x) goto second_entry;
first_entry:
    repeats = n > 5;
second_entry:
    fresh = 1;
trip:
    if (repeats) goto first_entry;
    last = fresh;
    fresh = 0;
    if (again) {
        again = 0;
        goto trip;
    }
    out[threadIdx.x] = last;
}

int main() {
    const unsigned input[] = {0}, expected[] = {0, 0};
    unsigned *in, *out;
    cudaMallocManaged(&in, sizeof input);
    cudaMallocManaged(&out, sizeof expected);
    memcpy(in, input, sizeof input);
    memset(out, 0, sizeof expected);
    kernel<<<1, 2>>>(in, out, 1);
    bool right = cudaDeviceSynchronize() == cudaSuccess && !memcmp(out, expected, sizeof expected);
    puts(right ? "right" : "WRONG");
    return !right;
}
