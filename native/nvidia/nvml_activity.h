/* What a card is doing, in NVML's terms. The caller has checked the arguments. */
#ifndef DROVER_NVML_ACTIVITY_H
#define DROVER_NVML_ACTIVITY_H

#include "nvml.h"

#pragma GCC visibility push(hidden)

unsigned long long used_bytes(nvmlDevice_t device);
unsigned busy_percent(nvmlDevice_t device);

/* These leave out the processes that the caller's PID namespace hides. */
nvmlReturn_t list_processes(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *processes);
nvmlReturn_t sample_processes(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples, unsigned *count,
                              unsigned long long since_us);

#pragma GCC visibility pop

#endif
