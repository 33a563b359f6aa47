/* Arrays, as textures use them. The driver does not tell their size beforehand, so their shape must. */
#include "holdings.h"

#define MOST_LEVELS 32

/* Formats for video and for compressed textures take no more than this. */
static unsigned channel_bytes(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    default: return 4;
    }
}

static double side(size_t length, unsigned level) { return length >> level ? length >> level : 1; }

static struct holding array_of(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    /* These two are backed later, with memory from cuMemCreate. */
    if (!shape || shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return in_current_context(ARRAY, 0);
    bool layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    double elements = 0;
    for (unsigned level = 0; level == 0 || (level < levels && level < MOST_LEVELS); level++)
        elements += side(shape->Width, level) * side(shape->Height, level) * side(shape->Depth, layers ? 0 : level);
    double bytes = elements * shape->NumChannels * channel_bytes(shape->Format);
    return in_current_context(ARRAY, bytes < 0x1p63 ? (uint64_t)bytes : UINT64_MAX);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat)
{
    struct holding holding = array_of(
        flat ? &(CUDA_ARRAY3D_DESCRIPTOR){flat->Width, flat->Height, 0, flat->Format, flat->NumChannels, 0} : NULL, 1);
    if (!charge(&holding))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return SETTLE(&holding, DRIVER(cuArrayCreate_v2, array, flat), *array);
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    struct holding holding = array_of(shape, 1);
    if (!charge(&holding))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return SETTLE(&holding, DRIVER(cuArray3DCreate_v2, array, shape), *array);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    struct holding holding = array_of(shape, levels);
    if (!charge(&holding))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return SETTLE(&holding, DRIVER(cuMipmappedArrayCreate, array, shape, levels), *array);
}

CUresult cuArrayDestroy(CUarray array)
{
    struct holding holding = withdraw(ARRAY, (uint64_t)array);
    return conclude(&holding, DRIVER(cuArrayDestroy, array));
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array)
{
    struct holding holding = withdraw(ARRAY, (uint64_t)array);
    return conclude(&holding, DRIVER(cuMipmappedArrayDestroy, array));
}
