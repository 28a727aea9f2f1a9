// Uses each family of the runtime API. The argument names the part to run.
#include <cooperative_groups.h>
#include <cuda_occupancy.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <string>
#include <thread>
#include <vector>

#include "expect.cuh"

__constant__ int factors[4] = {2, 3, 5, 7};
__device__ int total = 100;
__managed__ int shared_count = 40;

__global__ void add(int *values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void weigh() { atomicAdd(&total, factors[threadIdx.x]); }
__global__ void count() { shared_count += 2; }
__global__ void follow(int **pointers) { *pointers[0] += 1; }
__global__ void greet(int number) { printf("kernel %d\n", number); }
__global__ void insist(int value) { assert(value > 0); }
__global__ void copy(int *to, const int *from) { *to = *from; }
__global__ void __launch_bounds__(64) bounded() {}

__global__ void reverse(int *values) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

__global__ void swap_blocks(int *values) {
    const int own = values[blockIdx.x];
    cooperative_groups::this_grid().sync();
    values[1 - blockIdx.x] = own;
}

__global__ void cluster_ranks(int *values) { values[blockIdx.x] = cooperative_groups::this_cluster().block_rank(); }

__global__ void churn(int *out, const int *in) {
    unsigned value = in[0];
    for (int round = 0; round < 20000; round++) value = value * 5 + round;
    out[threadIdx.x] = value;
}

__global__ void stir(int *values) {
    unsigned value = values[threadIdx.x];
    for (int round = 0; round < 2000; round++) value = value * factors[0] + round;
    values[threadIdx.x] = value;
}

struct Shape {
    __device__ virtual ~Shape() {}
    __device__ virtual int area() const = 0;
};

struct Square : Shape {
    int side;
    __device__ explicit Square(int length) : side(length) {}
    __device__ int area() const override { return side * side; }
};

__global__ void make(Shape **shapes) { shapes[threadIdx.x] = new Square(threadIdx.x); }
__global__ void measure(int *areas, Shape *const *shapes) { areas[threadIdx.x] = shapes[threadIdx.x]->area(); }
__global__ void destroy(Shape **shapes) { delete shapes[threadIdx.x]; }
__global__ void collide(int *value, Shape *const *shapes) { *value = shapes[threadIdx.x]->area(); }

static int *zeros(int count) {
    int *values;
    OK(cudaMalloc(&values, count * sizeof(int)));
    OK(cudaMemset(values, 0, count * sizeof(int)));
    return values;
}

static int fetch(const int *value) {
    int host = -1;
    OK(cudaMemcpy(&host, value, sizeof host, cudaMemcpyDeviceToHost));
    return host;
}

static void queries() {
    cudaDeviceProp gpu;
    int value;
    OK(cudaGetDeviceProperties(&gpu, 0));
    EXPECT(gpu.major * 10 + gpu.minor, 90);
    EXPECT(gpu.sharedMemPerBlockOptin, 227 << 10);
    EXPECT(gpu.maxThreadsPerMultiProcessor, 2048);
    EXPECT(gpu.clusterLaunch, 1);
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
    EXPECT(value, gpu.multiProcessorCount);
    cudaFuncAttributes kernel;
    OK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10));
    OK(cudaFuncGetAttributes(&kernel, reverse));
    EXPECT(kernel.ptxVersion, 90);
    EXPECT(kernel.sharedSizeBytes, 0);
    EXPECT(kernel.maxDynamicSharedSizeBytes, 100 << 10);
    const cudaOccDeviceProp calculator_gpu(gpu);
    const cudaOccFuncAttributes calculator_kernel(kernel);
    const cudaOccDeviceState state;
    for (int threads : {1, 32, 100, 256, 800, 1024}) {
        for (int bytes : {0, 1, 7000, 50000, 100 << 10, 101 << 10}) {
            cudaOccResult expected;
            OK(cudaOccMaxActiveBlocksPerMultiprocessor(&expected, &calculator_gpu, &calculator_kernel, &state, threads,
                                                       bytes));
            OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, reverse, threads, bytes));
            EXPECT(value, expected.activeBlocksPerMultiprocessor);
        }
    }
}

static void memory() {
    int *managed, *pinned, **table;
    OK(cudaMallocManaged(&managed, 32 * sizeof(int)));
    for (int round = 1; round <= 2; round++) {
        managed[5] = 10 * round;
        add<<<1, 32>>>(managed, 1);
        OK(cudaDeviceSynchronize());
        EXPECT(managed[5], 10 * round + 1);
    }
    // The kernel reaches this large buffer only through a pointer in device memory.
    OK(cudaMallocHost(&pinned, 4 << 20));
    OK(cudaMalloc(&table, sizeof pinned));
    int *last = pinned + (1 << 20) - 1;
    *last = 41;
    OK(cudaMemcpy(table, &last, sizeof last, cudaMemcpyDefault));
    follow<<<1, 1>>>(table);
    static int registered[32] = {8};
    OK(cudaHostRegister(registered, sizeof registered, cudaHostRegisterMapped));
    add<<<1, 32>>>(registered, 1);
    weigh<<<1, 4>>>();
    count<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    EXPECT(*last, 42);
    EXPECT(registered[0], 9);
    EXPECT(shared_count, 42);
    int value = 11;
    OK(cudaMemcpyToSymbol(factors, &value, sizeof value, sizeof value));
    weigh<<<1, 2>>>();
    OK(cudaMemcpyFromSymbol(&value, total, sizeof value));
    EXPECT(value, 100 + 17 + 13);
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, last));
    EXPECT(attributes.type, cudaMemoryTypeHost);

    cudaPitchedPtr box;
    char host[2][3][4] = {};
    OK(cudaMalloc3D(&box, make_cudaExtent(4, 3, 2)));
    OK(cudaMemset3D(box, 7, make_cudaExtent(4, 3, 2)));
    OK(cudaMemset2D((char *)box.ptr + 4 * box.pitch, box.pitch, 9, 2, 2));
    cudaMemcpy3DParms whole = {};
    whole.srcPtr = box;
    whole.dstPtr = make_cudaPitchedPtr(host, 4, 4, 3);
    whole.extent = make_cudaExtent(4, 3, 2);
    whole.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&whole));
    EXPECT(host[1][0][0] * 100 + host[1][2][1] * 10 + host[1][2][2], 797);
    OK(cudaHostUnregister(registered));
    OK(cudaFreeHost(pinned));
    OK(cudaFree(managed));
    OK(cudaDeviceReset());
    OK(cudaMemcpyFromSymbol(&value, total, sizeof value));
    EXPECT(value, 100);
}

static void launches() {
    int *values = zeros(64);
    add<<<1, 1>>>(values, 3);
    void *arguments[] = {&values};
    OK(cudaLaunchCooperativeKernel(swap_blocks, 2, 1, arguments));
    EXPECT(fetch(values + 1), 3);
    reverse<<<1, 64, 256>>>(values);
    EXPECT(fetch(values + 62), 3);
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 1, 1};
    const cudaLaunchConfig_t configuration = {4, 1, 0, cudaStreamPerThread, &cluster, 1};
    OK(cudaLaunchKernelEx(&configuration, cluster_ranks, values));
    EXPECT(fetch(values + 3), 1);
    greet<<<1, 1>>>(1);
    std::puts("host");
    OK(cudaDeviceSynchronize());
    std::puts("after");
}

static void graphs() {
    int *values = zeros(2), *scratch, host[2] = {}, calls = 0;
    cudaStream_t main, side;
    cudaEvent_t fork, join;
    OK(cudaStreamCreate(&main));
    OK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    OK(cudaEventCreate(&fork));
    OK(cudaEventCreate(&join));
    OK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
    add<<<1, 1, 0, main>>>(values, 1);
    OK(cudaEventRecord(fork, main));
    OK(cudaStreamWaitEvent(side, fork));
    OK(cudaMallocAsync(&scratch, sizeof(int), side));
    copy<<<1, 1, 0, side>>>(scratch, values);
    copy<<<1, 1, 0, side>>>(values + 1, scratch);
    OK(cudaFreeAsync(scratch, side));
    OK(cudaEventRecord(join, side));
    OK(cudaStreamWaitEvent(main, join));
    OK(cudaMemcpyAsync(host, values, sizeof host, cudaMemcpyDeviceToHost, main));
    OK(cudaLaunchHostFunc(main, [](void *calls) { ++*(int *)calls; }, &calls));
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamEndCapture(main, &graph));
    EXPECT(fetch(values), 0);
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, main));
    cudaGraphNode_t first;
    cudaKernelNodeParams parameters;
    size_t roots = 1;
    OK(cudaGraphGetRootNodes(graph, &first, &roots));
    OK(cudaGraphKernelNodeGetParams(first, &parameters));
    int amount = 10;
    void *arguments[] = {parameters.kernelParams[0], &amount};
    parameters.kernelParams = arguments;
    OK(cudaGraphExecKernelNodeSetParams(executable, first, &parameters));
    OK(cudaGraphLaunch(executable, main));
    OK(cudaStreamSynchronize(main));
    EXPECT(host[1], 11);
    EXPECT(calls, 2);

    // The node that is made first runs last.
    cudaGraphNode_t adding, clearing;
    const cudaMemsetParams clear = {values, 0, 5, sizeof(int), 1, 1};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&adding, graph, nullptr, 0, &parameters));
    OK(cudaGraphAddMemsetNode(&clearing, graph, nullptr, 0, &clear));
    OK(cudaGraphAddDependencies(graph, &clearing, &adding, nullptr, 1));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, main));
    EXPECT(fetch(values), 15);

    OK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
    EXPECT(cudaStreamSynchronize(main), cudaErrorStreamCaptureUnsupported);
    EXPECT(cudaStreamEndCapture(main, &graph), cudaErrorStreamCaptureInvalidated);
}

static void errors() {
    void *memory;
    add<<<1, 2048>>>(nullptr, 0);
    EXPECT(cudaPeekAtLastError(), cudaErrorInvalidConfiguration);
    OK(cudaDeviceSynchronize());
    std::thread([] { OK(cudaGetLastError()); }).join();
    EXPECT(cudaGetLastError(), cudaErrorInvalidConfiguration);
    OK(cudaGetLastError());
    reverse<<<1, 1, 49 << 10>>>(nullptr);
    EXPECT(cudaGetLastError(), cudaErrorInvalidValue);
    bounded<<<1, 128>>>();
    EXPECT(cudaGetLastError(), cudaErrorInvalidValue);
    EXPECT(cudaMalloc(&memory, 1ull << 50), cudaErrorMemoryAllocation);
    EXPECT(cudaSetDevice(1), cudaErrorInvalidDevice);
    EXPECT(cudaStreamDestroy((cudaStream_t)&memory), cudaErrorInvalidResourceHandle);
    EXPECT(cudaMemcpyToSymbol(failures, &memory, 1), cudaErrorInvalidSymbol);
    EXPECT(cudaGetErrorName(cudaErrorNoDevice) == std::string("cudaErrorNoDevice"), true);
    cudaIpcMemHandle_t handle;
    EXPECT(cudaIpcGetMemHandle(&handle, zeros(1)), cudaErrorNotSupported);
}

static void use_after_free() {
    int *values = zeros(1);
    OK(cudaFree(values));
    add<<<1, 1>>>(values, 1);
    OK(cudaGetLastError());
    EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    EXPECT(cudaGetLastError(), cudaErrorIllegalAddress);
    EXPECT(cudaMalloc(&values, 4), cudaErrorIllegalAddress);
    OK(cudaDeviceReset());
    OK(cudaMalloc(&values, 4));
}

static void assertion() {
    insist<<<1, 1>>>(0);
    EXPECT(cudaDeviceSynchronize(), cudaErrorAssert);
}

static void unwritten_in_kernel() {
    int *unwritten;
    OK(cudaMalloc(&unwritten, sizeof(int)));
    copy<<<1, 1>>>(zeros(1), unwritten);
}

static void unwritten_in_copy() {
    int *unwritten;
    OK(cudaMalloc(&unwritten, sizeof(int)));
    fetch(unwritten);
}

static void last_element_unwritten() {
    int *array, host[100];
    OK(cudaMalloc(&array, sizeof host));
    OK(cudaMemset(array, 0, sizeof host - sizeof(int)));
    OK(cudaMemcpy(host, array, sizeof host, cudaMemcpyDeviceToHost));
}

static void padding_unwritten() {
    struct { double value; int index; } *array, host[100];
    OK(cudaMalloc(&array, sizeof host));
    OK(cudaMemset2D(array, sizeof *host, 0, sizeof(double) + sizeof(int), 100));
    OK(cudaMemcpy(host, array, sizeof host, cudaMemcpyDeviceToHost));
}

static void copy_past_the_end() {
    int host[3] = {};
    EXPECT(cudaMemcpy(zeros(2), host, sizeof host, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
}

static void threads_and_children() {
    if (fork() == 0) {
        int *own = zeros(1);
        add<<<1, 1>>>(own, 7);
        _exit(fetch(own));
    }
    int status, *values = zeros(1);
    wait(&status);
    EXPECT(WEXITSTATUS(status), 7);
    std::vector<std::thread> threads;
    for (int index = 0; index < 4; index++) threads.emplace_back([=] { add<<<1, 1>>>(values, 1); });
    for (auto &thread : threads) thread.join();
    EXPECT(fetch(values), 4);
}

// A launch that is repeated must see each change to its input, and to its output.
static void repeats() {
    int *out = zeros(32), *in = zeros(1);
    for (int seed = 0; seed < 3; seed++) {
        unsigned expected = seed;
        for (int round = 0; round < 20000; round++) expected = expected * 5 + round;
        for (int repeat = 0; repeat < 5; repeat++) {
            if (repeat == 4) OK(cudaMemset(out, 0, sizeof(int)));
            churn<<<1, 32>>>(out, in);
            EXPECT(fetch(out), (int)expected);
        }
        for (int repeat = 0; repeat < 2; repeat++) churn<<<1, 32>>>(out, in);
        add<<<1, 1>>>(in, 1);
    }
}

static int stirred(unsigned value, int factor) {
    for (int round = 0; round < 2000; round++) value = value * factor + round;
    return value;
}

// Memory goes through the same states in each round, until a constant changes.
static void loops() {
    int *values = zeros(32), *start = zeros(32);
    for (int factor : {3, 5, 3}) {
        OK(cudaMemcpyToSymbol(factors, &factor, sizeof factor));
        for (int round = 0; round < 5; round++) {
            OK(cudaMemcpy(values, start, 32 * sizeof(int), cudaMemcpyDeviceToDevice));
            stir<<<1, 32>>>(values);
            if (round == 3) EXPECT(fetch(values), stirred(0, factor));
            stir<<<1, 32>>>(values);
            if (round == 4) add<<<1, 32>>>(values, 1);
            EXPECT(fetch(values + 31), stirred(stirred(0, factor), factor) + (round == 4));
        }
    }
}

static void use_heap(bool has_race) {
    int *areas = zeros(64);
    Shape **shapes = reinterpret_cast<Shape **>(zeros(128));
    make<<<1, 64>>>(shapes);
    if (has_race) collide<<<1, 64>>>(areas, shapes);
    measure<<<1, 64>>>(areas, shapes);
    destroy<<<1, 64>>>(shapes);
    EXPECT(fetch(areas + 63), 63 * 63);
}

static void heap() { use_heap(false); }
static void heap_after_race() { use_heap(true); }

static void thousand() {
    int *values = zeros(256);
    for (int round = 0; round < 1000; round++) add<<<2, 128>>>(values, round);
    EXPECT(fetch(values + 255), 999 * 500);
}

static void crash() {
    add<<<1, 1>>>(zeros(1), 1);
    abort();
}

#define PART(name) {#name, name}

int main(int, char **arguments) {
    const struct { std::string name; void (*run)(); } parts[] = {
        PART(queries), PART(memory), PART(launches), PART(graphs), PART(errors), PART(use_after_free),
        PART(assertion), PART(unwritten_in_kernel), PART(unwritten_in_copy), PART(copy_past_the_end),
        PART(threads_and_children), PART(repeats), PART(loops), PART(heap), PART(heap_after_race),
        PART(thousand), PART(crash), PART(last_element_unwritten), PART(padding_unwritten),
    };
    for (const auto &part : parts)
        if (part.name == arguments[1]) return part.run(), failures != 0;
    return 2;
}
