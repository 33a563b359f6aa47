/* Memory beyond a share, for a container that asks for it: managed memory that stays on the host. */
#ifndef DROVER_SPILL_H
#define DROVER_SPILL_H

#include "driver.h"

/* The answer to an allocation that the share has no room for. */
CUresult beyond_share(CUdeviceptr *pointer, size_t size);

#endif
