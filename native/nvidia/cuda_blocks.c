/* The stand-in driver's account of what this process holds of its cards' memory. */
#include <stdlib.h>
#include <sys/mman.h>

#include "cuda_state.h"

#define LARGEST (1ull << 40)

static struct block *blocks;
static bool unmigrated;

/* Large allocations take whole pages. */
static bool settle(struct block *block)
{
    size_t unit = block->size > MIB ? PAGE : 512, bytes = (block->size + unit - 1) / unit * unit;
    if (!block->resident && activity_take(block->device->activity, bytes, device_capacity(block->device)))
        block->resident = bytes;
    return block->resident;
}

static void discard(struct block *block)
{
    if (block->resident)
        activity_give(block->device->activity, block->resident);
    if (block->device)
        device_drop(block->device);
    if (block->address)
        munmap((void *)block->address, block->size);
    free(block);
}

CUresult block_make(struct block wanted, CUdeviceptr *address)
{
    struct block *block = wanted.size <= LARGEST ? malloc(sizeof *block) : NULL;
    if (!block || (wanted.device && !device_hold(wanted.device))) {
        free(block);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *block = wanted;
    void *backing = mmap(NULL, block->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    block->address = backing == MAP_FAILED ? 0 : (CUdeviceptr)backing;
    if (!block->address || (block->device && !block->managed && !settle(block))) {
        discard(block);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unmigrated |= block->managed;
    block->references = 1;
    block->next = blocks;
    blocks = block;
    *address = block->address;
    return CUDA_SUCCESS;
}

struct block *block_over(CUdeviceptr address, size_t size)
{
    for (struct block *block = blocks; block; block = block->next)
        if (address - block->address < block->size && size <= block->size - (address - block->address))
            return block;
    return NULL;
}

CUresult block_drop(CUdeviceptr address)
{
    struct block **link = &blocks;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    struct block *block = *link;
    if (block && --block->references == 0) {
        *link = block->next;
        discard(block);
        return CUDA_SUCCESS;
    }
    return block ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void blocks_drop_all(CUcontext context)
{
    for (struct block **link = &blocks, *block; (block = *link);) {
        if (block->context == context) {
            *link = block->next;
            discard(block);
        } else {
            link = &block->next;
        }
    }
}

void blocks_migrate(struct device *device)
{
    if (!unmigrated)
        return;
    unmigrated = false;
    for (struct block *block = blocks; block; block = block->next) {
        if (block->managed && !block->prefers_host && block->device == device)
            settle(block);
        unmigrated |= block->managed && !block->resident && block->device != device;
    }
}

CUresult cuMemAdvise_v2(CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation location)
{
    CALL_NEEDS(block_over(address, size) && block_over(address, size)->managed);
    struct block *block = block_over(address, size);
    if (block->device->card->capability_major < 6)
        return CUDA_ERROR_INVALID_DEVICE;
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION)
        block->prefers_host = location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    unmigrated = true;
    return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, size_t size, CUmemLocation location, unsigned flags,
                               CUstream stream)
{
    (void)stream;
    CALL_NEEDS(!flags && block_over(address, size) && block_over(address, size)->managed);
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        settle(block_over(address, size));
    return CUDA_SUCCESS;
}
PER_THREAD(cuMemPrefetchAsync_v2);

static CUmemLocation location_of(CUdevice ordinal)
{
    return (CUmemLocation){ordinal == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, ordinal};
}

CUresult cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice ordinal)
{
    return cuMemAdvise_v2(address, size, advice, location_of(ordinal));
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice ordinal, CUstream stream)
{
    return cuMemPrefetchAsync_v2(address, size, location_of(ordinal), 0, stream);
}
PER_THREAD(cuMemPrefetchAsync);
