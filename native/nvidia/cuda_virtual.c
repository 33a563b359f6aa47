/* The stand-in driver's virtual memory calls. Memory lasts until it is both released and unmapped. */
#include <stdlib.h>

#include "cuda_state.h"

static struct mapping {
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    size_t size;
    struct mapping *next;
} *mappings;

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags kind)
{
    (void)kind;
    CALL_NEEDS(bytes && properties);
    *bytes = PAGE;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags)
{
    CALL_NEEDS(handle && size && size % PAGE == 0 && properties && !flags);
    bool on_card = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    struct device *device = on_card ? device_at(properties->location.id) : NULL;
    if (on_card && !device)
        return CUDA_ERROR_INVALID_DEVICE;
    return block_make((struct block){.size = size, .device = device}, handle);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    CALL_NEEDS(true);
    return block_drop(handle);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    (void)alignment, (void)hint;
    CALL_NEEDS(address && size && size % PAGE == 0 && !flags);
    return block_make((struct block){.size = size}, address);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    CALL_NEEDS(block_over(address, size));
    return block_drop(address);
}

static struct mapping *mapping_in(CUdeviceptr address, size_t size)
{
    struct mapping *mapping = mappings;
    while (mapping && (mapping->address >= address + size || mapping->address + mapping->size <= address))
        mapping = mapping->next;
    return mapping;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    CALL_NEEDS(!offset && !flags && block_over(address, size) && block_over(handle, size) &&
               !mapping_in(address, size));
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *mapping = (struct mapping){address, handle, size, mappings};
    mappings = mapping;
    block_over(handle, size)->references++;
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    CALL_NEEDS(mapping_in(address, size));
    for (struct mapping **link = &mappings, *mapping; (mapping = *link);) {
        if (mapping->address - address < size) {
            *link = mapping->next;
            block_drop(mapping->handle);
            free(mapping);
        } else {
            link = &mapping->next;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count)
{
    CALL_NEEDS(access && count && mapping_in(address, size));
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    CALL_NEEDS(handle && mapping_in((CUdeviceptr)address, 1));
    *handle = mapping_in((CUdeviceptr)address, 1)->handle;
    block_over(*handle, 0)->references++;
    return CUDA_SUCCESS;
}
