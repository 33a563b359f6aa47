/* A stand-in for libnvidia-ml.so.1. */
#include "nvml.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "nvml_activity.h"
#include "nvml_state.h"

#define MIB (1ull << 20)
#define NVIDIA_PCI_VENDOR 0x10de
#define IDLE_CELSIUS 32
#define VBIOS "90.00.00.00.01"

/* Written only by the first of nested initialisations, so queries read it without the lock. */
static struct kernel kernel;
static atomic_uint users;
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

const struct kernel *nvml_kernel(void)
{
    return users ? &kernel : NULL;
}

bool is_known(nvmlDevice_t device)
{
    for (unsigned i = 0; i < kernel.count; i++)
        if (device == &kernel.cards[i])
            return true;
    for (unsigned i = 0; i < kernel.slice_count; i++)
        if (device == &kernel.slices[i])
            return true;
    return false;
}

nvmlPciInfo_t pci_info(unsigned bus, unsigned pci_device)
{
    nvmlPciInfo_t pci = {.bus = bus, .pciDeviceId = pci_device << 16 | NVIDIA_PCI_VENDOR};
    snprintf(pci.busIdLegacy, sizeof pci.busIdLegacy, "0000:%02X:00.0", bus & 0xff);
    snprintf(pci.busId, sizeof pci.busId, "00000000:%02X:00.0", bus & 0xff);
    return pci;
}

static nvmlReturn_t give_text(const char *text, char *buffer, unsigned length)
{
    if (strlen(text) >= length)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    strcpy(buffer, text);
    return NVML_SUCCESS;
}

/* The library */

nvmlReturn_t nvmlInit_v2(void)
{
    pthread_mutex_lock(&starting);
    bool loaded = users || kernel_read(&kernel);
    if (loaded)
        users++;
    pthread_mutex_unlock(&starting);
    return loaded ? NVML_SUCCESS : NVML_ERROR_DRIVER_NOT_LOADED;
}

nvmlReturn_t nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void)
{
    pthread_mutex_lock(&starting);
    bool started = users;
    if (started)
        users--;
    pthread_mutex_unlock(&starting);
    return started ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case NVML_ERROR_TIMEOUT: return "Timeout";
    case NVML_ERROR_GPU_IS_LOST: return "GPU is lost";
    case NVML_ERROR_MEMORY: return "Insufficient Memory";
    case NVML_ERROR_ARGUMENT_VERSION_MISMATCH: return "Argument Version Mismatch";
    }
    return "Unknown Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    REQUIRE(version);
    return give_text(kernel.driver_version, version, length);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned length)
{
    REQUIRE(version);
    char text[48];
    snprintf(text, sizeof text, "%d.%s", kernel.cuda_version / 1000, kernel.driver_version);
    return give_text(text, version, length);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version)
{
    REQUIRE(version);
    *version = kernel.cuda_version;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    return nvmlSystemGetCudaDriverVersion(version);
}

/* Finding cards */

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    REQUIRE(count);
    *count = kernel.count;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    REQUIRE(index < kernel.count && device);
    *device = &kernel.cards[index];
    return is_lost(*device) ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    REQUIRE(uuid && device);
    for (unsigned i = 0; i < kernel.count; i++)
        if (strcmp(uuid, kernel.cards[i].uuid) == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, device);
    for (*device = kernel.slices; *device < kernel.slices + kernel.slice_count; ++*device)
        if (strcmp(uuid, (*device)->uuid) == 0)
            return NVML_SUCCESS;
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvmlDevice_t *device)
{
    unsigned domain, bus, slot;
    REQUIRE(bus_id && device && sscanf(bus_id, "%x:%x:%x", &domain, &bus, &slot) == 3);
    for (unsigned i = 0; i < kernel.count; i++)
        if (domain == 0 && bus == kernel.cards[i].bus && slot == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, device);
    return NVML_ERROR_NOT_FOUND;
}

/* What a card is */

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index)
{
    REQUIRE_CARD(device, index && !device->sevenths);
    *index = (unsigned)(device - kernel.cards);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    REQUIRE_CARD(device, name);
    return give_text(device->name, name, length);
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char *version, unsigned length)
{
    REQUIRE_CARD(device, version);
    return give_text(VBIOS, version, length);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    REQUIRE_CARD(device, uuid);
    return give_text(device->uuid, uuid, length);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor)
{
    REQUIRE_CARD(device, minor);
    *minor = device->minor;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNumaNodeId(nvmlDevice_t device, unsigned *node)
{
    REQUIRE_CARD(device, node);
    *node = device->numa_node;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    REQUIRE_CARD(device, pci);
    *pci = pci_info(device->bus, device->pci_device);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    REQUIRE_CARD(device, major && minor);
    *major = device->capability_major;
    *minor = device->capability_minor;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, int *mode)
{
    REQUIRE_CARD(device, mode);
    *mode = 0; /* Any number of processes may use it. */
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t device, int *mode)
{
    REQUIRE_CARD(device, mode);
    *mode = 1;
    return NVML_SUCCESS;
}

/* What a card is doing */

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    REQUIRE_CARD(device, memory);
    /* The first version of this call counts what the driver reserves as used. */
    memory->total = device->memory_mib * MIB;
    memory->used = device->reserved_mib * MIB + used_bytes(device);
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    REQUIRE_CARD(device, memory);
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = device->memory_mib * MIB;
    memory->reserved = device->reserved_mib * MIB;
    memory->used = used_bytes(device);
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    REQUIRE_CARD(device, utilization);
    *utilization = (nvmlUtilization_t){busy_percent(device), 0};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, int sensor, unsigned *celsius)
{
    REQUIRE_CARD(device, sensor == NVML_TEMPERATURE_GPU && celsius);
    *celsius = IDLE_CELSIUS;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *temperature)
{
    REQUIRE_CARD(device, temperature && temperature->sensorType == NVML_TEMPERATURE_GPU);
    temperature->temperature = IDLE_CELSIUS;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t device, unsigned *percent)
{
    REQUIRE_CARD(device, percent);
    return NVML_ERROR_NOT_SUPPORTED; /* Server cards have no fan of their own. */
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, int *state)
{
    REQUIRE_CARD(device, state);
    *state = 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
    REQUIRE_CARD(device, milliwatts);
    *milliwatts = device->watts * (1000 + 60 * busy_percent(device)) / 7;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned *milliwatts)
{
    REQUIRE_CARD(device, milliwatts);
    *milliwatts = device->watts * 1000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts)
{
    return nvmlDeviceGetPowerManagementLimit(device, milliwatts);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *processes)
{
    REQUIRE_CARD(device, count);
    return list_processes(device, count, processes);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples,
                                             unsigned *count, unsigned long long since_us)
{
    REQUIRE_CARD(device, count);
    return sample_processes(device, samples, count, since_us);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count, void *processes)
{
    (void)processes;
    REQUIRE_CARD(device, count);
    *count = 0;
    return NVML_SUCCESS;
}
