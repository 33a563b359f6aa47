/* The calls of NVML that the limiter takes over or makes, in the form of cuda_calls.h. 0 is success. */
#ifndef DROVER_NVML_CALLS_H
#define DROVER_NVML_CALLS_H

typedef struct nvmlDevice_st *nvmlDevice_t;

typedef struct {
    unsigned long long total, free, used;
} nvmlMemory_t;

typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} nvmlMemory_v2_t;

#define NVML_ERROR_LIBRARY_NOT_FOUND 12

#define NVML_HOOKED_CALLS(CALL) \
    CALL(nvmlDeviceGetMemoryInfo, , 0, (nvmlDevice_t, nvmlMemory_t *)) \
    CALL(nvmlDeviceGetMemoryInfo_v2, , 0, (nvmlDevice_t, nvmlMemory_v2_t *))

#define NVML_USED_CALLS(CALL) CALL(nvmlDeviceGetUUID, , 0, (nvmlDevice_t, char *, unsigned))

#define NVML_DECLARE(symbol, name, since, parameters) __attribute__((visibility("default"))) int symbol parameters;
NVML_HOOKED_CALLS(NVML_DECLARE)
NVML_USED_CALLS(NVML_DECLARE)

#endif
