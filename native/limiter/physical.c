/* Physical memory that the program maps itself. It lasts until its last handle is released and it is mapped nowhere. */
#include <pthread.h>

#include "holdings.h"

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static CUresult unlock(CUresult result)
{
    pthread_mutex_unlock(&one_at_a_time);
    return result;
}

/* Memory that another process made is that one's to pay for, and has no holding here. */
static void count_reference(uint64_t handle, int change)
{
    struct holding holding = withdraw(PHYSICAL, handle);
    if (holding.handle && (holding.references += change))
        keep(&holding);
    else
        refund(&holding);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags)
{
    int share = properties ? share_at(properties->location) : NO_SHARE;
    struct holding holding = {.kind = PHYSICAL, .share = share, .bytes = size, .references = 1};
    if (!charge(&holding))
        return CUDA_ERROR_OUT_OF_MEMORY;
    pthread_mutex_lock(&one_at_a_time);
    return unlock(SETTLE(&holding, DRIVER(cuMemCreate, handle, size, properties, flags), *handle));
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    pthread_mutex_lock(&one_at_a_time);
    CUresult result = DRIVER(cuMemRetainAllocationHandle, handle, address);
    if (result == CUDA_SUCCESS)
        count_reference(*handle, +1);
    return unlock(result);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    pthread_mutex_lock(&one_at_a_time);
    CUresult result = DRIVER(cuMemRelease, handle);
    if (result == CUDA_SUCCESS)
        count_reference(handle, -1);
    return unlock(result);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    pthread_mutex_lock(&one_at_a_time);
    CUresult result = DRIVER(cuMemMap, address, size, offset, handle, flags);
    if (result == CUDA_SUCCESS) {
        keep(&(struct holding){MAPPING, address, NO_SHARE, size, .physical = handle});
        count_reference(handle, +1);
    }
    return unlock(result);
}

/* One call may undo a row of mappings. */
CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    pthread_mutex_lock(&one_at_a_time);
    CUresult result = DRIVER(cuMemUnmap, address, size);
    for (CUdeviceptr next = address; result == CUDA_SUCCESS && next - address < size;) {
        struct holding mapping = withdraw(MAPPING, next);
        if (!mapping.bytes)
            break;
        count_reference(mapping.physical, -1);
        next += mapping.bytes;
    }
    return unlock(result);
}
