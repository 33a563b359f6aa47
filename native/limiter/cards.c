#include "cards.h"

#include <stdatomic.h>
#include <stdio.h>

#define MOST_DEVICES 64

static int look_up(const CUuuid *uuid)
{
    char text[48] = "GPU", *end = text + 3;
    for (int i = 0; i < 16; i++)
        end += sprintf(end, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", uuid->bytes[i] & 0xff);
    return share_named(text);
}

int share_of(CUdevice device)
{
    static atomic_int shares[MOST_DEVICES];
    static atomic_bool known[MOST_DEVICES];
    CUuuid uuid;
    if (device < 0 || device >= MOST_DEVICES)
        return NO_SHARE;
    if (!known[device]) {
        if (DRIVER(cuDeviceGetUuid, &uuid, device) != CUDA_SUCCESS)
            return NO_SHARE;
        shares[device] = look_up(&uuid);
        known[device] = true;
    }
    return shares[device];
}

int share_at(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? share_of(location.id) : NO_SHARE;
}

int current_share(void)
{
    CUdevice device;
    return DRIVER(cuCtxGetDevice, &device) == CUDA_SUCCESS ? share_of(device) : NO_SHARE;
}
