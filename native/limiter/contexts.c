/* Contexts. Each is charged for what the driver keeps in it, and takes its allocations along when it ends. */
#include <pthread.h>

#include "holdings.h"

/* The driver cannot tell a context's size beforehand. Most of it is a stack for each thread that the card can run. */
#define BASE_BYTES (32ull << 20)
#define THREAD_BYTES 2048ull

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primaries[MOST_SHARES];

static struct holding context_on(CUdevice device)
{
    int processors = 0, threads = 0;
    DRIVER(cuDeviceGetAttribute, &processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    DRIVER(cuDeviceGetAttribute, &threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device);
    uint64_t bytes = footprint(BASE_BYTES + THREAD_BYTES * processors * threads);
    return (struct holding){.kind = CONTEXT, .share = share_of(device), .bytes = bytes};
}

static bool charge_context(const struct holding *holding)
{
    if (charge(holding))
        return true;
    complain("a CUDA context takes %u MiB, which is more than is left of this container's share of %u MiB.",
             (unsigned)(holding->bytes >> 20), (unsigned)(limits()->shares[holding->share].bytes >> 20));
    return false;
}

#define CREATE(symbol, context, device, ...)                                                       \
    struct holding holding = context_on(device);                                                   \
    if (!charge_context(&holding))                                                                 \
        return CUDA_ERROR_OUT_OF_MEMORY;                                                           \
    return SETTLE(&holding, DRIVER(symbol, context, ##__VA_ARGS__, device), holding.context = *context)

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    CREATE(cuCtxCreate_v2, context, device, flags);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinity, int count, unsigned flags, CUdevice device)
{
    CREATE(cuCtxCreate_v3, context, device, affinity, count, flags);
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device)
{
    CREATE(cuCtxCreate_v4, context, device, parameters, flags);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    pthread_mutex_lock(&one_at_a_time);
    doom(context);
    CUresult result = DRIVER(cuCtxDestroy_v2, context);
    reap(result == CUDA_SUCCESS);
    pthread_mutex_unlock(&one_at_a_time);
    return result;
}

static CUresult activate_primary(CUcontext *context, CUdevice device)
{
    CREATE(cuDevicePrimaryCtxRetain, context, device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    int share = share_of(device);
    if (share == NO_SHARE)
        return DRIVER(cuDevicePrimaryCtxRetain, context, device);
    pthread_mutex_lock(&one_at_a_time);
    CUresult result =
        primaries[share] ? DRIVER(cuDevicePrimaryCtxRetain, context, device) : activate_primary(context, device);
    if (result == CUDA_SUCCESS)
        primaries[share] = *context;
    pthread_mutex_unlock(&one_at_a_time);
    return result;
}

/* Only the driver knows whether this was the last reference. */
static CUresult let_go(enum call call, CUdevice device)
{
    CUresult (*function)(CUdevice) = driver_function(call);
    int share = share_of(device), active = 1;
    unsigned flags;
    if (!function || share == NO_SHARE)
        return function ? function(device) : CUDA_ERROR_NOT_FOUND;
    pthread_mutex_lock(&one_at_a_time);
    doom(primaries[share]);
    CUresult result = function(device);
    DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active);
    reap(!active);
    if (!active)
        primaries[share] = NULL;
    pthread_mutex_unlock(&one_at_a_time);
    return result;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return let_go(CALL_cuDevicePrimaryCtxRelease, device); }
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return let_go(CALL_cuDevicePrimaryCtxRelease_v2, device); }
CUresult cuDevicePrimaryCtxReset(CUdevice device) { return let_go(CALL_cuDevicePrimaryCtxReset, device); }
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { return let_go(CALL_cuDevicePrimaryCtxReset_v2, device); }
