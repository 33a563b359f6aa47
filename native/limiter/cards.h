/* Which share a device of the driver's is. CUDA_VISIBLE_DEVICES may number them in any order. */
#ifndef DROVER_CARDS_H
#define DROVER_CARDS_H

#include "driver.h"
#include "limits_file.h"

/* Each gives NO_SHARE for what is no card of the container's, which leaves the answer to the driver. */
int share_of(CUdevice);
int share_at(CUmemLocation);
int current_share(void);

#endif
