/* A program that is linked to the driver, for what Python cannot show. The first argument names what it does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cuda_types.h"

#include "cuda_more_calls.h"

#define MIB (1ull << 20)
#define MUST(call) ((call) == CUDA_SUCCESS ? (void)0 : (fprintf(stderr, "failed: %s\n", #call), exit(1)))

typedef CUresult (*allocate_t)(CUdeviceptr *, size_t);
static CUfunction spin;

static void enter(void)
{
    CUcontext context;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
}

static size_t free_bytes(void)
{
    size_t left, total;
    MUST(cuMemGetInfo_v2(&left, &total));
    return left;
}

static void launch(uint64_t ns) { MUST(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&ns}, NULL)); }

static void try(const char *route, allocate_t allocate)
{
    CUdeviceptr small, large;
    printf("%s %d %d\n", route, allocate(&small, MIB), allocate(&large, 2048 * MIB));
}

/* As the CUDA runtime does, it asks cuGetProcAddress for itself. */
static void routes(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *found;
    __typeof__(cuGetProcAddress) *old = dlsym(driver, "cuGetProcAddress");
    __typeof__(cuGetProcAddress_v2) *new;
    try("linked", cuMemAlloc_v2);
    try("dlsym", dlsym(driver, "cuMemAlloc_v2"));
    try("default", dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
    MUST(old("cuMemAlloc", &found, 11030, 0));
    try("cuGetProcAddress", found);
    MUST(old("cuGetProcAddress", (void **)&new, 13000, 0));
    MUST(new("cuMemAlloc", &found, 13000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    try("cuGetProcAddress_v2", found);
    MUST(new("cuMemAlloc", &found, 15000, 0, NULL));
    try("later", found);
}

/* Together the threads want more than the share, so some are refused. */
static void *churn(void *refusals)
{
    CUmemAllocationProp on_card = {.type = 1, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUDA_ARRAY_DESCRIPTOR shape = {4096, 4096, CU_AD_FORMAT_FLOAT, 1};
    CUstream stream;
    enter();
    MUST(cuStreamCreate(&stream, 0));
    for (int round = 0; round < 40; round++) {
        CUdeviceptr plain = 0, ordered = 0, recorded, range;
        CUmemGenericAllocationHandle physical;
        CUarray array;
        CUcontext context;
        CUgraph graph;
        CUgraphExec exec;
        *(int *)refusals += cuMemAlloc_v2(&plain, 500 * MIB) != 0;
        *(int *)refusals += cuMemAllocAsync_ptsz(&ordered, 500 * MIB, NULL) != 0;
        if (cuArrayCreate_v2(&array, &shape) == CUDA_SUCCESS)
            MUST(cuArrayDestroy(array));
        if (cuMemCreate(&physical, 2 * MIB, &on_card, 0) == CUDA_SUCCESS) {
            MUST(cuMemAddressReserve(&range, 2 * MIB, 0, 0, 0));
            MUST(cuMemMap(range, 2 * MIB, 0, physical, 0));
            MUST(cuMemRelease(physical));
            MUST(cuMemUnmap(range, 2 * MIB));
            MUST(cuMemAddressFree(range, 2 * MIB));
        }
        if (round % 8 == 0 && cuCtxCreate_v4(&context, NULL, 0, 0) == CUDA_SUCCESS) {
            cuMemAlloc_v2(&range, MIB);
            MUST(cuCtxDestroy_v2(context));
        }
        MUST(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        MUST(cuMemAllocAsync(&recorded, MIB, stream));
        MUST(cuMemFreeAsync(recorded, stream));
        MUST(cuStreamEndCapture(stream, &graph));
        if (cuGraphInstantiateWithFlags(&exec, graph, 0) == CUDA_SUCCESS) {
            MUST(cuGraphLaunch(exec, stream));
            MUST(cuGraphExecDestroy(exec));
        }
        MUST(cuGraphDestroy(graph));
        launch(1000);
        free_bytes();
        cuMemPrefetchAsync(plain, MIB, 0, NULL);
        MUST(cuMemFree_v2(plain));
        if (ordered)
            MUST(cuMemFreeAsync_ptsz(ordered, NULL));
    }
    MUST(cuStreamDestroy_v2(stream));
    return NULL;
}

static void threads(void)
{
    pthread_t thread[4];
    int refusals[4] = {0};
    size_t before = free_bytes();
    for (int i = 0; i < 4; i++)
        pthread_create(&thread[i], NULL, churn, &refusals[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(thread[i], NULL);
    printf("lost %zd refused %d\n", before - free_bytes(), refusals[0] + refusals[1] + refusals[2] + refusals[3] > 0);
}

/* Nanoseconds a launch, in each of 21 batches. These kernels take no time. */
static void launches(void)
{
    for (int batch = 0; batch < 21; batch++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < 100000; i++)
            launch(0);
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%.1f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / 100000);
    }
}

int main(int argc, char **argv)
{
    CUmodule module;
    if (argc != 2)
        return 2;
    enter();
    MUST(cuModuleLoadData(&module, ""));
    MUST(cuModuleGetFunction(&spin, module, "spin"));
    (strcmp(argv[1], "routes") == 0 ? routes : strcmp(argv[1], "threads") == 0 ? threads : launches)();
    return 0;
}
