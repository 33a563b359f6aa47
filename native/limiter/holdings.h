/* What this process holds of its shares, by the handle under which the program will give it back.
 *
 * Every route takes the same steps: `charge`, the driver's call, and `settle`. To give back: `withdraw`, the driver's
 * call, and `conclude`. A handle leaves the table first, since the driver may at once give it to another thread.
 */
#ifndef DROVER_HOLDINGS_H
#define DROVER_HOLDINGS_H

#include "cards.h"

enum kind { POINTER, ARRAY, PHYSICAL, MAPPING, CONTEXT, POOL, GRAPH };

struct holding {
    enum kind kind;
    uint64_t handle;
    int share;         /* Or NO_SHARE, and then nothing is charged. */
    uint64_t bytes;
    CUcontext context; /* If it ends with one. */
    bool spilled;      /* It is in the host's memory. */
    bool pooled;       /* It comes from a pool, which may have kept the memory from before. */
    union {
        uint64_t references; /* Of physical memory: its handles and mappings. */
        uint64_t physical;   /* Of a mapping. */
        uint64_t kernels;    /* Of a graph. */
    };
};

/* What an allocation of that size takes of a card. */
uint64_t footprint(uint64_t size);
/* For an allocation in the calling thread's context. */
struct holding in_current_context(enum kind, uint64_t size);

bool charge(const struct holding *);
void refund(const struct holding *);
/* Keeps the holding under `handle` if the driver's call succeeded, and otherwise refunds it. */
CUresult settle(struct holding *, CUresult, uint64_t handle);
#define SETTLE(holding, call, handle)                                                  \
    ({                                                                                 \
        CUresult result_ = (call);                                                     \
        settle(holding, result_, result_ == CUDA_SUCCESS ? (uint64_t)(handle) : 0);    \
    })

/* Each gives a holding with no handle and no share if there is none. */
struct holding find(enum kind, uint64_t handle);
struct holding withdraw(enum kind, uint64_t handle);
void keep(const struct holding *);
/* Refunds the holding if the driver's call succeeded, and otherwise keeps it. */
CUresult conclude(const struct holding *, CUresult);

/* Marks all that ends with a context before a call that may destroy it. `reap` then refunds that, if it did. */
void doom(CUcontext);
void reap(bool destroyed);

bool is_spilled(uint64_t address);

#endif
