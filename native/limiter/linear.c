/* Plain, pitched and managed memory. */
#include "holdings.h"
#include "spill.h"

#define PITCH 512 /* What every card since Fermi rounds a row up to. */

CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t size)
{
    struct holding holding = in_current_context(POINTER, size);
    if (!charge(&holding))
        return beyond_share(pointer, size);
    return SETTLE(&holding, DRIVER(cuMemAlloc_v2, pointer, size), *pointer);
}

/* It is charged in full, since the driver moves it to the card when it likes. */
CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t size, unsigned flags)
{
    struct holding holding = in_current_context(POINTER, size);
    if (!charge(&holding))
        return beyond_share(pointer, size);
    return SETTLE(&holding, DRIVER(cuMemAllocManaged, pointer, size, flags), *pointer);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height, unsigned element)
{
    size_t row = (width + PITCH - 1) / PITCH * PITCH, size;
    if (row < width || __builtin_mul_overflow(row, height, &size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct holding holding = in_current_context(POINTER, size);
    if (charge(&holding))
        return SETTLE(&holding, DRIVER(cuMemAllocPitch_v2, pointer, pitch, width, height, element), *pointer);
    if (!pitch)
        return CUDA_ERROR_INVALID_VALUE;
    *pitch = row;
    return beyond_share(pointer, size);
}

CUresult cuMemFree_v2(CUdeviceptr pointer)
{
    struct holding holding = withdraw(POINTER, pointer);
    return conclude(&holding, DRIVER(cuMemFree_v2, pointer));
}
