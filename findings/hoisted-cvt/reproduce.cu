// With ptxas 13.5.37, compare:
//   nvcc -arch=sm_80 -Xptxas -O0 reproduce.cu -o reproduce && ./reproduce
//   nvcc -arch=sm_80 -Xptxas -O3 reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
#include <cstring>
#include <vector>

using Bytes = std::vector<unsigned char>;
template <int Size, int Align> struct alignas(Align) Parameter { unsigned char bytes[Size]; };

extern "C" __global__ void kernel(unsigned long long, unsigned, unsigned, unsigned short) {
    asm volatile(
        "{\n"
        "    .reg .b64 %d<2>;\n"
        "    .reg .b16 %h<1>;\n"
        "    .reg .pred %p<2>;\n"
        "    .reg .b32 %r<5>;\n"
        "    ld.param.u32 %r0, [kernel_param_1];\n"
        "    ld.param.u32 %r1, [kernel_param_1];\n"
        "    mov.b32 %r2, 0;\n"
        "    mov.b32 %r3, 0;\n"
        "    ld.param.u64 %d0, [kernel_param_0];\n"
        "    mov.b32 %r4, 0;\n"
        "L0:\n"
        "    setp.ge.u32 %p0, %r4, 1;\n"
        "    @%p0 bra L2;\n"
        "    ld.param.b32 %r4, [kernel_param_2];\n"
        "    mov.b64 %d1, {%r1, %r2};\n"
        "    mov.s32 %r1, %r0;\n"
        "    cvt.rz.f32.s64 %r3, %d1;\n"
        "    ld.param.b16 %h0, [kernel_param_3];\n"
        "    setp.ne.u16 %p1, %h0, 0;\n"
        "    @%p1 bra L1;\n"
        "    mov.b32 %r3, 0;\n"
        "L1:\n"
        "    bra L0;\n"
        "L2:\n"
        "    st.global.u32 [%d0+16], %r3;\n"
        "    st.global.u32 [%d0], %r0;\n"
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
    void *buffer0 = upload({}, 32);
    alignas(16) unsigned char argument0[8] = {};
    std::memcpy(argument0 + 0, &buffer0, 8);
    alignas(16) unsigned char argument1[4] = {8};
    alignas(16) unsigned char argument2[4] = {3};
    alignas(16) unsigned char argument3[2] = {1};
    void *arguments[] = {argument0, argument1, argument2, argument3, nullptr};
    cudaError_t status = cudaLaunchKernel((void *)kernel, dim3(1, 1, 1), dim3(1, 1, 1), arguments, 0, nullptr);
    if (status == cudaSuccess) status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return std::printf("%s\n", cudaGetErrorString(status)), 2;
    int wrong = 0;
    wrong += compare(0, buffer0, {8,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,65}, 32);
    std::puts(wrong ? "wrong" : "right");
    return wrong != 0;
}
