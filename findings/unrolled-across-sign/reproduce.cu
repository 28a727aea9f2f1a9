// With ptxas 13.5.37, compare:
//   nvcc -arch=sm_100a -Xptxas -O0 reproduce.cu -o reproduce && ./reproduce
//   nvcc -arch=sm_100a -Xptxas -O3 reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
#include <cstring>
#include <vector>

using Bytes = std::vector<unsigned char>;
template <int Size, int Align> struct alignas(Align) Parameter { unsigned char bytes[Size]; };

extern "C" __global__ void kernel(unsigned long long, unsigned long long) {
    asm volatile(
        "{\n"
        "    .reg .b64 %d<10>;\n"
        "    .reg .pred %p<2>;\n"
        "    .reg .b32 %r<3>;\n"
        "    mov.u32 %r0, %tid.x;\n"
        "    ld.param.u64 %d0, [kernel_param_0];\n"
        "    mul.wide.u32 %d1, %r0, 32;\n"
        "    add.u64 %d2, %d0, %d1;\n"
        "    ld.param.u64 %d3, [kernel_param_1];\n"
        "    mul.wide.u32 %d4, %r0, 12;\n"
        "    add.u64 %d5, %d3, %d4;\n"
        "    cvt.s64.s32 %d6, %r0;\n"
        "    ld.global.nc.b64 %d7, [%d2];\n"
        "    mad.lo.u64 %d8, %d6, 0x7f01000100ff09, %d7;\n"
        "    mov.b64 %d9, 0;\n"
        "    setp.ne.u64 %p0, %d7, %d8;\n"
        "    @!%p0 bra L1;\n"
        "L0:\n"
        "    max.s64 %d9, %d9, 0;\n"
        "    add.s64 %d7, %d7, 0x7f01000100ff09;\n"
        "    setp.ne.u64 %p1, %d7, %d8;\n"
        "    @%p1 bra L0;\n"
        "L1:\n"
        "    mov.b64 {%r1, %r2}, %d9;\n"
        "    st.global.u32 [%d5], %r2;\n"
        "    ret;\n"
        "}\n"
        ::: "memory");
}

static void *upload(Bytes bytes, size_t size) {
    void *device = nullptr;
    bytes.resize(size);
    cudaMalloc(&device, size);
    cudaMemcpy(device, bytes.data(), size, cudaMemcpyHostToDevice);
    return device;
}

// Prints the first word and every wrong one, and counts those.
static int compare(int output, const void *device, Bytes expected, size_t size) {
    Bytes actual(size + 4);
    expected.resize(size + 4);
    cudaMemcpy(actual.data(), device, size, cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (size_t at = 0; at < size; at += 4) {
        unsigned right, got;
        std::memcpy(&right, &expected[at], 4);
        std::memcpy(&got, &actual[at], 4);
        wrong += right != got;
        if (at == 0 || right != got)
            std::printf("output %d, byte %zu: expected 0x%08x, got 0x%08x\n", output, at, right, got);
    }
    return wrong;
}

int main() {
    void *buffer0 = upload({2,0,0,0,2,0,0,0,13,0,0,0,31,0,0,0,0,0,0,0,119,160,85,141,
        1,0,0,128,42,37,245,10,7,0,0,0,127,0,0,0,21,120,128,86,169,173,191,117,
        128,0,0,0,16,0,0,0,255,255,255,127,1,0,0,0,6,0,0,0,43,73,124,66,
        31,0,0,0,64,0,0,0,0,208,128,128,0,0,0,128,32,0,0,0,0,0,0,0,
        109,179,22,153,248,21,57,128,255,255,255,127,255,255,255,255,1,0,0,39,31,0,0,0,
        0,0,48,137,85,252,0,0,105,179,22,153,141,21,128,126,0,0,0,0,1,0,0,0,
        255,255,255,0,66,0,0,0,31,0,0,0,33,0,0,0,128,127,0,0,170,161,2,191,
        255,255,255,255,255,255,255,255,1,0,0,128,1,0,0,0,0,16,0,0,24,33,173,61,
        1,0,0,0,0,0,0,0,33,0,0,0,253,127,0,0,0,58,156,55,0,0,1,0,
        106,179,22,153,0,0,0,0,23,0,0,0,0,0,1,0,0,213,128,186,254,85,0,0,
        31,0,0,0,255,255,255,255,1,0,0,0,19}, 256);
    void *buffer1 = upload({}, 112);
    alignas(16) unsigned char argument0[8] = {};
    std::memcpy(argument0 + 0, &buffer0, 8);
    alignas(16) unsigned char argument1[8] = {};
    std::memcpy(argument1 + 0, &buffer1, 8);
    void *arguments[] = {argument0, argument1, nullptr};
    cudaError_t status = cudaLaunchKernel((void *)kernel, dim3(1, 1, 1), dim3(8, 1, 1), arguments, 0, nullptr);
    if (status == cudaSuccess) status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return std::printf("%s\n", cudaGetErrorString(status)), 2;
    int wrong = 0;
    wrong += compare(0, buffer1, {}, 112);
    std::puts(wrong ? "wrong" : "right");
    return wrong != 0;
}
