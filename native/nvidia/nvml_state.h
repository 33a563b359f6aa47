/* What the parts of the stand-in NVML share. */
#ifndef DROVER_NVML_STATE_H
#define DROVER_NVML_STATE_H

#include "kernel.h"
#include "nvml.h"

#pragma GCC visibility push(hidden)

/* NULL unless the library is initialised. */
const struct kernel *nvml_kernel(void);
bool is_known(nvmlDevice_t device);
bool is_lost(nvmlDevice_t device);
nvmlPciInfo_t pci_info(unsigned bus, unsigned pci_device);

#pragma GCC visibility pop

#define REQUIRE(valid)                          \
    do {                                        \
        if (!nvml_kernel())                     \
            return NVML_ERROR_UNINITIALIZED;    \
        if (!(valid))                           \
            return NVML_ERROR_INVALID_ARGUMENT; \
    } while (0)

#define REQUIRE_CARD(device, valid)           \
    do {                                      \
        REQUIRE(is_known(device) && (valid)); \
        if (is_lost(device))                  \
            return NVML_ERROR_GPU_IS_LOST;    \
    } while (0)

#endif
