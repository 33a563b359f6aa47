/* How much memory a card has. Frameworks size their pools by the answer, so it is the share. */
#include "cards.h"
#include "ledger.h"

static uint64_t size_of(int share) { return limits()->shares[share].bytes; }

/* A neighbour who is over its own share may leave less on the card. */
static uint64_t left_of(int share, uint64_t used, uint64_t on_card)
{
    return size_of(share) - used < on_card ? size_of(share) - used : on_card;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    CUresult result = DRIVER(cuDeviceTotalMem_v2, bytes, device);
    if (result == CUDA_SUCCESS && share_of(device) != NO_SHARE)
        *bytes = size_of(share_of(device));
    return result;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total)
{
    CUresult result = DRIVER(cuMemGetInfo_v2, free_bytes, total);
    int share = result == CUDA_SUCCESS ? current_share() : NO_SHARE;
    if (share != NO_SHARE && free_bytes)
        *free_bytes = left_of(share, ledger_used(share), *free_bytes);
    if (share != NO_SHARE && total)
        *total = size_of(share);
    return result;
}

static int share_behind(nvmlDevice_t device)
{
    char uuid[96];
    return NVML(nvmlDeviceGetUUID, device, uuid, sizeof uuid) == 0 ? share_named(uuid) : NO_SHARE;
}

int nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    int result = NVML(nvmlDeviceGetMemoryInfo, device, memory), share = result ? NO_SHARE : share_behind(device);
    if (share != NO_SHARE) {
        uint64_t used = ledger_used(share);
        *memory = (nvmlMemory_t){size_of(share), left_of(share, used, memory->free), used};
    }
    return result;
}

int nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    int result = NVML(nvmlDeviceGetMemoryInfo_v2, device, memory), share = result ? NO_SHARE : share_behind(device);
    if (share != NO_SHARE) {
        uint64_t used = ledger_used(share);
        *memory = (nvmlMemory_v2_t){memory->version, size_of(share), 0, left_of(share, used, memory->free), used};
    }
    return result;
}
