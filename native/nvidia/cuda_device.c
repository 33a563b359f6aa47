/* The stand-in driver's start, and the cards that it finds. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cuda_state.h"

static struct kernel kernel;
static struct device devices[MOST_CARDS];
static int device_count;
static unsigned percent;
static bool started, forked;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

bool cuda_enter(void)
{
    pthread_mutex_lock(&lock);
    return started;
}

void cuda_leave(bool *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

void cuda_sleep(uint64_t ns)
{
    pthread_mutex_unlock(&lock);
    nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
    pthread_mutex_lock(&lock);
}

/* As with the real driver, CUDA does not work in a child forked after cuInit. */
static void in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    started = false;
    forked = true;
}

static void add_device(const struct card *card)
{
    struct device *device = &devices[device_count];
    *device = (struct device){.card = card, .activity = activity_of(card->uuid), .pool = {device}};
    device_count += device->activity != NULL;
}

/* An entry is an index or the start of a UUID. */
static const struct card *card_named(const char *entry, size_t length)
{
    for (unsigned i = 0; i < kernel.count && length; i++) {
        char index[16];
        bool by_index = (size_t)snprintf(index, sizeof index, "%u", i) == length && !strncmp(entry, index, length);
        if (by_index || (length > 4 && strncmp(entry, kernel.cards[i].uuid, length) == 0))
            return &kernel.cards[i];
    }
    return NULL;
}

static void find_devices(const char *visible)
{
    for (unsigned i = 0; !visible && i < kernel.count && i < MOST_CARDS; i++)
        add_device(&kernel.cards[i]);
    for (const struct card *card; visible && device_count < MOST_CARDS;) {
        size_t length = strcspn(visible, ",");
        if (!(card = card_named(visible, length)))
            return;
        add_device(card);
        visible = visible[length] ? visible + length + 1 : NULL;
    }
}

CUresult cuInit(unsigned flags)
{
    __attribute__((cleanup(cuda_leave))) bool already = cuda_enter();
    if (flags || forked)
        return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_NOT_INITIALIZED;
    if (!already && kernel_read(&kernel)) {
        kernel_keep_to_slice(&kernel);
        find_devices(getenv("CUDA_VISIBLE_DEVICES"));
    }
    if (!already && device_count) {
        percent = mps_percent();
        pthread_atfork(NULL, NULL, in_child);
        started = true;
    }
    return started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    struct kernel loaded;
    if (!version)
        return CUDA_ERROR_INVALID_VALUE;
    *version = kernel_read(&loaded) ? loaded.cuda_version : 0;
    return CUDA_SUCCESS;
}

struct device *device_at(CUdevice ordinal) { return ordinal >= 0 && ordinal < device_count ? &devices[ordinal] : NULL; }

CUdevice ordinal_of(struct device *device) { return (CUdevice)(device - devices); }

uint64_t device_capacity(struct device *device)
{
    return (device->card->memory_mib - device->card->reserved_mib) * MIB;
}

bool device_hold(struct device *device)
{
    if (!device->holds && !activity_join(device->activity, percent))
        return false;
    device->holds++;
    return true;
}

void device_drop(struct device *device)
{
    if (--device->holds)
        return;
    activity_leave(device->activity);
    memset(device->tickets, 0, sizeof device->tickets);
}

static int multiprocessors(const struct card *card)
{
    static const int by_generation[] = {[3] = 15, [6] = 30, [7] = 80, [8] = 108, [9] = 132};
    if (card->capability_major == 7 && card->capability_minor == 5)
        return 40;
    return by_generation[card->capability_major < 9 ? card->capability_major : 9];
}

static int threads_on_each(const struct card *card) { return card->capability_minor == 5 ? 1024 : 2048; }

uint64_t context_bytes(struct device *device)
{
    return 32 * MIB + 1024ull * multiprocessors(device->card) * threads_on_each(device->card);
}

static int attribute_of(const struct card *card, CUdevice_attribute attribute)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return multiprocessors(card);
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return (int)card->bus;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return threads_on_each(card);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return card->capability_major;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return card->capability_minor;
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: return card->capability_major >= 6;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
    }
    return 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, value);
    *value = attribute_of(device->card, attribute);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    CALL_NEEDS(count);
    *count = device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *found, int ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, found);
    *found = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, name && length > 0);
    snprintf(name, length, "%s", device->card->name);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, id && length > 0);
    snprintf(id, length, "0000:%02X:00.0", device->card->bus & 0xff);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, uuid);
    const char *digits = device->card->uuid + strlen("GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++, digits += 2) {
        digits += *digits == '-';
        sscanf(digits, "%2hhx", (unsigned char *)&uuid->bytes[i]);
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice ordinal) { return cuDeviceGetUuid_v2(uuid, ordinal); }

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, bytes);
    *bytes = device_capacity(device);
    return CUDA_SUCCESS;
}
