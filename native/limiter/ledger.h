/* What the container's processes have taken of its shares: a file that they all map, and that the agent reads.
 *
 * drover/agent/nvidia/sharefiles.py makes it, and has the same layout.
 */
#ifndef DROVER_LEDGER_H
#define DROVER_LEDGER_H

#include <stdatomic.h>

#include "limits_file.h"

/* Times are nanoseconds of the monotonic clock. */
struct pace {
    _Atomic uint64_t interval;   /* From the agent: what one kernel may cost, on average, to keep to the share. */
    _Atomic uint64_t held_until; /* From the agent: when the share will have earned what it has overspent. */
    _Atomic uint64_t kernels;    /* How many have been launched. */
    _Atomic uint64_t due;        /* When the next may be. */
    uint64_t unused[4];
};

/* False, with a complaint, if the file cannot be used. */
bool ledger_open(void);

/* False if the container would pass its share. Beside what is reserved, that counts what the agent has seen the driver
 * keep for its processes, such as their code. A pool may reuse some of that, so for a pool it is left out. */
bool ledger_reserve(int share, uint64_t bytes, bool pooled);
void ledger_refund(int share, uint64_t bytes);
uint64_t ledger_used(int share);

/* NULL until the ledger is open. */
struct pace *ledger_pace(int share);

#endif
