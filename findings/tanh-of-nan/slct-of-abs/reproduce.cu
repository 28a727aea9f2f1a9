// With ptxas 13.5.37, compare:
//   nvcc -arch=sm_120 -Xptxas -O0 reproduce.cu -o reproduce && ./reproduce
//   nvcc -arch=sm_120 -Xptxas -O3 reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
#include <cstring>
#include <vector>

using Bytes = std::vector<unsigned char>;
template <int Size, int Align> struct alignas(Align) Parameter { unsigned char bytes[Size]; };

extern "C" __global__ void kernel(unsigned long long, unsigned) {
    asm volatile(
        "{\n"
        "    .reg .b64 %d<4>;\n"
        "    .reg .b32 %r<2>;\n"
        "    ld.param.b32 %r0, [kernel_param_1];\n"
        "    abs.f32 %r1, %r0;\n"
        "    mov.b64 %d0, 1;\n"
        "    mov.b64 %d1, 0;\n"
        "    slct.b64.f32 %d2, %d0, %d1, %r1;\n"
        "    ld.param.b64 %d3, [kernel_param_0];\n"
        "    st.global.b64 [%d3], %d2;\n"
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
    void *buffer0 = upload({}, 8);
    alignas(16) unsigned char argument0[8] = {};
    std::memcpy(argument0 + 0, &buffer0, 8);
    alignas(16) unsigned char argument1[4] = {255,255,255,255};
    void *arguments[] = {argument0, argument1, nullptr};
    cudaError_t status = cudaLaunchKernel((void *)kernel, dim3(1, 1, 1), dim3(1, 1, 1), arguments, 0, nullptr);
    if (status == cudaSuccess) status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return std::printf("%s\n", cudaGetErrorString(status)), 2;
    int wrong = 0;
    wrong += compare(0, buffer0, {}, 8);
    std::puts(wrong ? "wrong" : "right");
    return wrong != 0;
}
