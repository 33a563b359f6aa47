/* Memory that is allocated and freed in a stream's order. It outlives the context that asked for it. */
#include "holdings.h"
#include "spill.h"

/* A stream that is recording a graph takes no memory yet. graphs.c charges for that. */
static bool is_recording(CUstream stream)
{
    CUstreamCaptureStatus status;
    return DRIVER(cuStreamIsCapturing, stream, &status) == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static struct holding from_pool(CUmemoryPool pool, size_t size, CUstream stream)
{
    struct holding made = find(POOL, (uint64_t)pool);
    int share = is_recording(stream) ? NO_SHARE : made.handle ? made.share : current_share();
    return (struct holding){.kind = POINTER, .share = share, .bytes = footprint(size), .pooled = true};
}

#define ALLOCATE(symbol, usual)                                                       \
    CUresult symbol(CUdeviceptr *pointer, size_t size, CUstream stream)               \
    {                                                                                 \
        struct holding holding = from_pool(NULL, size, NAMED(stream, usual));         \
        if (!charge(&holding))                                                        \
            return beyond_share(pointer, size);                                       \
        return SETTLE(&holding, DRIVER(symbol, pointer, size, stream), *pointer);     \
    }
WITH_PER_THREAD_TWIN(ALLOCATE, cuMemAllocAsync)

#define ALLOCATE_FROM(symbol, usual)                                                         \
    CUresult symbol(CUdeviceptr *pointer, size_t size, CUmemoryPool pool, CUstream stream)   \
    {                                                                                        \
        struct holding holding = from_pool(pool, size, NAMED(stream, usual));                \
        if (!charge(&holding))                                                               \
            return beyond_share(pointer, size);                                              \
        return SETTLE(&holding, DRIVER(symbol, pointer, size, pool, stream), *pointer);      \
    }
WITH_PER_THREAD_TWIN(ALLOCATE_FROM, cuMemAllocFromPoolAsync)

/* Managed memory cannot be freed in a stream's order, so this waits for the stream. */
static CUresult free_spilled(CUdeviceptr pointer, CUstream stream)
{
    CUresult result = DRIVER(cuStreamSynchronize, stream);
    return result == CUDA_SUCCESS ? DRIVER(cuMemFree_v2, pointer) : result;
}

#define FREE(symbol, usual)                                                        \
    CUresult symbol(CUdeviceptr pointer, CUstream stream)                          \
    {                                                                              \
        struct holding holding = withdraw(POINTER, pointer);                       \
        if (holding.spilled)                                                       \
            return conclude(&holding, free_spilled(pointer, NAMED(stream, usual))); \
        return conclude(&holding, DRIVER(symbol, pointer, stream));                \
    }
WITH_PER_THREAD_TWIN(FREE, cuMemFreeAsync)

/* A pool may be on another card than the caller's, or on the host. */
CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    struct holding holding = {.kind = POOL, .share = properties ? share_at(properties->location) : NO_SHARE};
    return SETTLE(&holding, DRIVER(cuMemPoolCreate, pool, properties), *pool);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    struct holding holding = withdraw(POOL, (uint64_t)pool);
    return conclude(&holding, DRIVER(cuMemPoolDestroy, pool));
}
