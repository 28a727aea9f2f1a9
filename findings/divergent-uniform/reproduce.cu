// With ptxas 13.5.37, compare:
//   nvcc -arch=sm_103 -Xptxas -O0 reproduce.cu -o reproduce && ./reproduce
//   nvcc -arch=sm_103 -Xptxas -O3 reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
#include <cstring>
#include <vector>

using Bytes = std::vector<unsigned char>;
template <int Size, int Align> struct alignas(Align) Parameter { unsigned char bytes[Size]; };

extern "C" __global__ void kernel(unsigned long long, unsigned short) {
    asm volatile(
        "{\n"
        "    .reg .b64 %d<3>;\n"
        "    .reg .b16 %h<1>;\n"
        "    .reg .pred %p<3>;\n"
        "    .reg .b32 %r<4>;\n"
        "    mov.u32 %r0, %tid.x;\n"
        "    mov.pred %p0, 0;\n"
        "    mov.b32 %r1, 1;\n"
        "    ld.param.u64 %d0, [kernel_param_0];\n"
        "    mul.wide.u32 %d1, %r0, 12;\n"
        "    add.u64 %d2, %d0, %d1;\n"
        "    setp.eq.u32 %p1, %r0, 0;\n"
        "    @!%p1 bra L1;\n"
        "L0:\n"
        "    ld.param.b16 %h0, [kernel_param_1];\n"
        "    setp.ne.u16 %p0, %h0, 0;\n"
        "L1:\n"
        "    mov.b32 %r2, 1;\n"
        "L2:\n"
        "    @!%p0 bra L3;\n"
        "    bra L0;\n"
        "L3:\n"
        "    mov.b32 %r3, %r2;\n"
        "    mov.b32 %r2, 0;\n"
        "    setp.eq.u32 %p2, %r1, 0;\n"
        "    @%p2 bra L4;\n"
        "    mov.b32 %r1, 0;\n"
        "    bra L2;\n"
        "L4:\n"
        "    st.global.u32 [%d2], %r3;\n"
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
    void *buffer0 = upload({}, 16);
    alignas(16) unsigned char argument0[8] = {};
    std::memcpy(argument0 + 0, &buffer0, 8);
    alignas(16) unsigned char argument1[2] = {};
    void *arguments[] = {argument0, argument1, nullptr};
    cudaError_t status = cudaLaunchKernel((void *)kernel, dim3(1, 1, 1), dim3(2, 1, 1), arguments, 0, nullptr);
    if (status == cudaSuccess) status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return std::printf("%s\n", cudaGetErrorString(status)), 2;
    int wrong = 0;
    wrong += compare(0, buffer0, {}, 16);
    std::puts(wrong ? "wrong" : "right");
    return wrong != 0;
}
