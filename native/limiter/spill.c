#include "spill.h"

#include "holdings.h"

/* Memory that prefers the host, and that the card has mapped, is read in place. So it takes no neighbour's room. */
static bool pin_to_host(CUdeviceptr pointer, size_t size)
{
    CUdevice device;
    return DRIVER(cuCtxGetDevice, &device) == CUDA_SUCCESS &&
           DRIVER(cuMemAdvise, pointer, size, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_DEVICE_CPU) == CUDA_SUCCESS &&
           DRIVER(cuMemAdvise, pointer, size, CU_MEM_ADVISE_SET_ACCESSED_BY, device) == CUDA_SUCCESS;
}

CUresult beyond_share(CUdeviceptr *pointer, size_t size)
{
    CUdeviceptr managed;
    if (!pointer)
        return CUDA_ERROR_INVALID_VALUE;
    if (!limits()->spill || DRIVER(cuMemAllocManaged, &managed, size, CU_MEM_ATTACH_GLOBAL) != CUDA_SUCCESS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!pin_to_host(managed, size)) {
        DRIVER(cuMemFree_v2, managed);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct holding holding = in_current_context(POINTER, size);
    holding.share = NO_SHARE;
    holding.bytes = size;
    holding.spilled = true;
    return settle(&holding, CUDA_SUCCESS, *pointer = managed);
}

/* A prefetch overrides the preference. It is only a hint, so it can be dropped. */
static bool stays(CUdeviceptr pointer) { return limits()->spill && is_spilled(pointer); }

#define PREFETCH(symbol, usual)                                                            \
    CUresult symbol(CUdeviceptr pointer, size_t size, CUdevice device, CUstream stream)    \
    {                                                                                      \
        return stays(pointer) ? CUDA_SUCCESS : DRIVER(symbol, pointer, size, device, stream); \
    }
WITH_PER_THREAD_TWIN(PREFETCH, cuMemPrefetchAsync)

#define PREFETCH_V2(symbol, usual)                                                                              \
    CUresult symbol(CUdeviceptr pointer, size_t size, CUmemLocation location, unsigned flags, CUstream stream)  \
    {                                                                                                           \
        return stays(pointer) ? CUDA_SUCCESS : DRIVER(symbol, pointer, size, location, flags, stream);          \
    }
WITH_PER_THREAD_TWIN(PREFETCH_V2, cuMemPrefetchAsync_v2)
