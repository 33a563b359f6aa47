/* The stand-in driver's allocations: plain, pitched, managed, in a stream's order, and arrays. */
#include <stdlib.h>
#include <string.h>

#include "cuda_state.h"

#define PITCH 512
#define LONGEST_SIDE (1u << 17)

static CUresult allocate(CUcontext context, size_t size, bool managed, CUdeviceptr *address)
{
    struct block wanted = {.size = size, .device = context->device, .context = context, .managed = managed};
    return block_make(wanted, address);
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total)
{
    CALL_NEEDS_CONTEXT(true);
    if (total)
        *total = device_capacity(context->device);
    if (free_bytes)
        *free_bytes = device_capacity(context->device) - activity_bytes(context->device->activity);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    CALL_NEEDS_CONTEXT(address && size);
    return allocate(context, size, false, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    CALL_NEEDS_CONTEXT(address && size && (flags == 1 || flags == 2));
    return allocate(context, size, true, address);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element)
{
    CALL_NEEDS_CONTEXT(address && pitch && width && height && (element == 4 || element == 8 || element == 16));
    size_t size;
    *pitch = (width + PITCH - 1) / PITCH * PITCH;
    if (*pitch < width || __builtin_mul_overflow(*pitch, height, &size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return allocate(context, size, false, address);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    CALL_NEEDS(true);
    return address ? block_drop(address) : CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **memory, size_t size)
{
    CALL_NEEDS_CONTEXT(memory && size);
    CUdeviceptr address = 0;
    CUresult result = block_make((struct block){.size = size, .context = context}, &address);
    *memory = (void *)address;
    return result;
}

CUresult cuMemFreeHost(void *memory) { return cuMemFree_v2((CUdeviceptr)memory); }

CUresult cuMemcpyHtoD_v2(CUdeviceptr target, const void *source, size_t size)
{
    CALL_NEEDS_CONTEXT(source && block_over(target, size));
    memcpy((void *)target, source, size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void *target, CUdeviceptr source, size_t size)
{
    CALL_NEEDS_CONTEXT(target && block_over(source, size));
    memcpy(target, (void *)source, size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr target, CUdeviceptr source, size_t size)
{
    CALL_NEEDS_CONTEXT(block_over(target, size) && block_over(source, size));
    memmove((void *)target, (void *)source, size);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(CUdeviceptr target, unsigned char value, size_t size)
{
    CALL_NEEDS_CONTEXT(block_over(target, size));
    memset((void *)target, value, size);
    return CUDA_SUCCESS;
}

/* Pools, which keep nothing that is freed */

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, pool);
    *pool = &device->pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice ordinal) { return cuDeviceGetDefaultMemPool(pool, ordinal); }

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    (void)keep;
    CALL_NEEDS(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    CALL_NEEDS(pool && properties);
    bool on_card = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    struct device *device = on_card ? device_at(properties->location.id) : NULL;
    if (on_card && !device)
        return CUDA_ERROR_INVALID_DEVICE;
    if (!(*pool = malloc(sizeof **pool)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*pool)->device = device;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    CALL_NEEDS(pool && !(pool->device && pool == &pool->device->pool));
    free(pool);
    return CUDA_SUCCESS;
}

static CUresult allocate_in_order(CUdeviceptr *address, size_t size, struct device *device, CUstream stream)
{
    if (capture_of(stream))
        return graph_add_allocation(capture_of(stream), size, address);
    return block_make((struct block){.size = size, .device = device}, address);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    CALL_NEEDS_CONTEXT(address && size && pool);
    return allocate_in_order(address, size, pool->device, stream);
}
PER_THREAD(cuMemAllocFromPoolAsync);

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    CALL_NEEDS_CONTEXT(address && size);
    return allocate_in_order(address, size, context->device, stream);
}
PER_THREAD(cuMemAllocAsync);

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    CALL_NEEDS_CONTEXT(!block_over(address, 0) || !block_over(address, 0)->managed);
    if (capture_of(stream))
        return graph_add_release(capture_of(stream), address);
    return block_drop(address);
}
PER_THREAD(cuMemFreeAsync);

/* Arrays */

static CUresult make_array(void *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    CALL_NEEDS_CONTEXT(handle && shape && shape->Width && shape->NumChannels - 1 < 4 && levels - 1 < 32);
    if (shape->Width > LONGEST_SIDE || shape->Height > LONGEST_SIDE || shape->Depth > LONGEST_SIDE)
        return CUDA_ERROR_INVALID_VALUE;
    bool bytes = shape->Format == CU_AD_FORMAT_UNSIGNED_INT8 || shape->Format == CU_AD_FORMAT_SIGNED_INT8;
    bool words = shape->Format == CU_AD_FORMAT_UNSIGNED_INT16 || shape->Format == CU_AD_FORMAT_SIGNED_INT16 ||
                 shape->Format == CU_AD_FORMAT_HALF;
    size_t size = 0, element = shape->NumChannels * (bytes ? 1 : words ? 2 : 4);
    for (unsigned level = 0; level < levels; level++)
        size += element * (shape->Width >> level ?: 1) * (shape->Height >> level ?: 1) * (shape->Depth >> level ?: 1);
    CUdeviceptr address;
    CUresult result = allocate(context, size, false, &address);
    if (result == CUDA_SUCCESS)
        memcpy(handle, &address, sizeof address);
    return result;
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    return make_array(array, shape, 1);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat)
{
    if (!flat)
        return CUDA_ERROR_INVALID_VALUE;
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width, flat->Height, 0, flat->Format, flat->NumChannels, 0};
    return make_array(array, &shape, 1);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    return make_array(array, shape, levels);
}

CUresult cuArrayDestroy(CUarray array) { return cuMemFree_v2((CUdeviceptr)array); }
CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return cuMemFree_v2((CUdeviceptr)array); }
