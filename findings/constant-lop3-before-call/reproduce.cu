// With ptxas 13.5.37, compare:
//   nvcc -arch=sm_90 -Xptxas -O0 reproduce.cu -o reproduce && ./reproduce
//   nvcc -arch=sm_90 -Xptxas -O3 reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
#include <cstring>
#include <vector>

using Bytes = std::vector<unsigned char>;
template <int Size, int Align> struct alignas(Align) Parameter { unsigned char bytes[Size]; };

// Inline PTX cannot stand outside a function, so this steps out of one to declare things.
__global__ void declarations() {
    asm volatile(
        "}\n"
        ".func (.param .b32 result) helper1(.param .b32 first, .param .b32 second)\n"
        "{\n"
        "L0:\n"
        "    ret;\n"
        "}\n"
        ".func declarations_end() {\n"
        ::: "memory");
}

extern "C" __global__ void kernel(unsigned long long, unsigned short, unsigned short) {
    asm volatile(
        "{\n"
        "    .reg .b64 %d<1>;\n"
        "    .reg .b16 %h<2>;\n"
        "    .reg .pred %p<3>;\n"
        "    .reg .b32 %r<3>;\n"
        "    .param .b32 variable_11;\n"
        "    .param .b32 variable_12;\n"
        "    .param .b32 variable_13;\n"
        "    ld.param.u64 %d0, [kernel_param_0];\n"
        "    mov.b32 %r0, 0;\n"
        "    mov.u32 %r1, %tid.x;\n"
        "    ld.param.b16 %h0, [kernel_param_2];\n"
        "    setp.ne.u16 %p0, %h0, 0;\n"
        "    @!%p0 bra L4;\n"
        "L1:\n"
        "    lop3.b32 %r2, 0, 0, 0, 0;\n"
        "    ld.param.b16 %h1, [kernel_param_1];\n"
        "    setp.ne.u16 %p1, %h1, 0;\n"
        "    @%p1 mov.b32 %r1, 0;\n"
        "L2:\n"
        "    setp.ne.u32 %p2, %r2, 0;\n"
        "    @%p2 mov.b32 %r0, 0;\n"
        "L3:\n"
        "L4:\n"
        "L5:\n"
        "L6:\n"
        "    st.param.b32 [variable_12], %r0;\n"
        "    call (variable_13), helper1, (variable_11, variable_12);\n"
        "L7:\n"
        "L8:\n"
        "L9:\n"
        "    st.global.u32 [%d0], %r1;\n"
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
    void *buffer0 = upload({}, 4);
    alignas(16) unsigned char argument0[8] = {};
    std::memcpy(argument0 + 0, &buffer0, 8);
    alignas(16) unsigned char argument1[2] = {};
    alignas(16) unsigned char argument2[2] = {1};
    void *arguments[] = {argument0, argument1, argument2, nullptr};
    cudaError_t status = cudaLaunchKernel((void *)kernel, dim3(1, 1, 1), dim3(1, 1, 1), arguments, 0, nullptr);
    if (status == cudaSuccess) status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return std::printf("%s\n", cudaGetErrorString(status)), 2;
    int wrong = 0;
    wrong += compare(0, buffer0, {}, 4);
    std::puts(wrong ? "wrong" : "right");
    return wrong != 0;
}
