/* The stand-in NVML's wiring: PCIe as the cards' places on the bus give it, and NVLink as their model has it. */
#include "nvml_state.h"

#define FIRST_CAPABILITY_WITH_SWITCHES 8
#define SWITCH_BUS 0xe0
#define SWITCHES 6

enum { SAME_SWITCH = 10, SAME_HOST_BRIDGE = 30, ACROSS_SOCKETS = 50 };
enum { TO_GPU = 0, TO_SWITCH = 2 };

/* Where each of a V100's six links leads, in the cube mesh of an eight-card board. */
static const unsigned char MESH[8][6] = {
    {1, 2, 3, 3, 4, 4}, {0, 2, 2, 3, 5, 5}, {0, 1, 1, 3, 3, 6}, {0, 0, 1, 2, 2, 7},
    {0, 0, 5, 6, 7, 7}, {1, 1, 4, 6, 6, 7}, {2, 4, 5, 5, 7, 7}, {3, 4, 4, 5, 6, 6},
};

static bool is_switched(nvmlDevice_t device)
{
    return device->capability_major >= FIRST_CAPABILITY_WITH_SWITCHES;
}

/* The bus at the link's other end, or 0 if nothing is there. */
static unsigned far_bus(nvmlDevice_t device, unsigned link)
{
    if (is_switched(device))
        return SWITCH_BUS + link % SWITCHES;
    unsigned place = device->index % 8;
    return nvml_kernel()->buses[device->index - place + MESH[place][link]];
}

#define REQUIRE_LINK(device, link, valid)            \
    do {                                             \
        REQUIRE_CARD(device, valid);                 \
        if (!(device)->links)                        \
            return NVML_ERROR_NOT_SUPPORTED;         \
        REQUIRE((link) < (device)->links);           \
    } while (0)

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t one, nvmlDevice_t other, int *level)
{
    REQUIRE_CARD(one, level && one != other);
    REQUIRE_CARD(other, true);
    if (one->numa_node != other->numa_node)
        *level = ACROSS_SOCKETS;
    else
        *level = one->bus >> 3 == other->bus >> 3 ? SAME_SWITCH : SAME_HOST_BRIDGE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, int *active)
{
    REQUIRE_LINK(device, link, active);
    *active = far_bus(device, link) != 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link, int *type)
{
    REQUIRE_LINK(device, link, type);
    *type = is_switched(device) ? TO_SWITCH : TO_GPU;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link, nvmlPciInfo_t *pci)
{
    REQUIRE_LINK(device, link, pci);
    if (!far_bus(device, link))
        return NVML_ERROR_NOT_SUPPORTED;
    *pci = pci_info(far_bus(device, link), 0);
    return NVML_SUCCESS;
}
