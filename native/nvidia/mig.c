/* The stand-in NVML's MIG slices. A slice's handle answers the questions about a card too. */
#include "nvml_state.h"

#define FIRST_CAPABILITY_WITH_MIG 8
#define MULTIPROCESSORS_A_SEVENTH 14

static bool can_be_sliced(nvmlDevice_t device)
{
    return device->capability_major >= FIRST_CAPABILITY_WITH_MIG && !device->sevenths;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
    REQUIRE_CARD(device, current && pending);
    if (!can_be_sliced(device))
        return NVML_ERROR_NOT_SUPPORTED;
    *current = *pending = device->sliced;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count)
{
    REQUIRE_CARD(device, count);
    *count = can_be_sliced(device) ? SLICES_A_CARD : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t *slice)
{
    REQUIRE_CARD(device, slice && index < SLICES_A_CARD);
    const struct kernel *kernel = nvml_kernel();
    for (*slice = kernel->slices; *slice < kernel->slices + kernel->slice_count; ++*slice)
        if ((*slice)->index == device->index && index-- == 0)
            return NVML_SUCCESS;
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned *is_slice)
{
    REQUIRE_CARD(device, is_slice);
    *is_slice = device->sevenths != 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t slice, unsigned *id)
{
    REQUIRE_CARD(slice, id && slice->sevenths);
    *id = slice->instance;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t slice, unsigned *id)
{
    REQUIRE_CARD(slice, id && slice->sevenths);
    *id = 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t slice, nvmlDeviceAttributes_t *attributes)
{
    REQUIRE_CARD(slice, attributes);
    if (!slice->sevenths)
        return NVML_ERROR_NOT_SUPPORTED;
    *attributes = (nvmlDeviceAttributes_t){
        .multiprocessorCount = slice->sevenths * MULTIPROCESSORS_A_SEVENTH,
        .gpuInstanceSliceCount = slice->sevenths,
        .computeInstanceSliceCount = slice->sevenths,
        .memorySizeMB = slice->memory_mib,
    };
    return NVML_SUCCESS;
}
