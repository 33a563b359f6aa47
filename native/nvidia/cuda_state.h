/* What the parts of the stand-in libcuda.so.1 share. Its memory is really counted; its kernels only take time. */
#ifndef DROVER_CUDA_STATE_H
#define DROVER_CUDA_STATE_H

#include "cuda_types.h"

#include "activity.h"
#include "cuda_more_calls.h"
#include "kernel.h"

#define MIB (1ull << 20)
#define PAGE (2 * MIB)
#define QUEUE_DEPTH 1024
#define PER_THREAD(call) extern __typeof__(call) call##_ptsz __attribute__((alias(#call)))

struct CUmemPoolHandle_st {
    struct device *device; /* NULL for a pool of the host's memory. */
};

struct device {
    const struct card *card;
    struct activity *activity;
    unsigned holds; /* The process is a user of the card while it has a context or memory there. */
    CUcontext primary;
    unsigned retained;
    struct CUmemPoolHandle_st pool;
    uint64_t launches, tickets[QUEUE_DEPTH]; /* All of a process's work on a card runs in order. */
};

struct CUctx_st {
    struct device *device;
    bool alive;
    struct CUctx_st *next;
};

struct CUstream_st {
    struct device *device;
    CUgraph capture;
};

struct CUgraphNode_st {
    CUgraphNodeType type;
    uint64_t amount; /* A kernel's nanoseconds, or an allocation's bytes. */
    CUdeviceptr address;
    CUgraph child;
    CUgraphNode next;
};

/* Anything that takes a card's memory. Its address is its handle, and is backed by the host's memory. */
struct block {
    CUdeviceptr address;
    size_t size, resident;
    struct device *device;
    CUcontext context; /* NULL if it outlives contexts. */
    bool managed, prefers_host;
    unsigned references;
    struct block *next;
};

/* Opens a call: takes the process's lock until the function returns, and checks the arguments. */
#define CALL_NEEDS(valid)                                              \
    __attribute__((cleanup(cuda_leave))) bool started_ = cuda_enter(); \
    if (!started_)                                                     \
        return CUDA_ERROR_NOT_INITIALIZED;                             \
    if (!(valid))                                                      \
    return CUDA_ERROR_INVALID_VALUE

#define CALL_NEEDS_CONTEXT(valid)          \
    CALL_NEEDS(valid);                     \
    CUcontext context = current_context(); \
    if (!context)                          \
    return CUDA_ERROR_INVALID_CONTEXT

#define CALL_NEEDS_DEVICE(ordinal, valid)       \
    CALL_NEEDS(valid);                          \
    struct device *device = device_at(ordinal); \
    if (!device)                                \
    return CUDA_ERROR_INVALID_DEVICE

bool cuda_enter(void);
void cuda_leave(bool *);
/* Lets other threads make their calls meanwhile. */
void cuda_sleep(uint64_t ns);

struct device *device_at(CUdevice ordinal);
CUdevice ordinal_of(struct device *);
uint64_t device_capacity(struct device *);
uint64_t context_bytes(struct device *);
bool device_hold(struct device *);
void device_drop(struct device *);

CUcontext current_context(void);

CUresult block_make(struct block wanted, CUdeviceptr *address);
struct block *block_over(CUdeviceptr address, size_t size);
CUresult block_drop(CUdeviceptr address);
void blocks_drop_all(CUcontext);
/* A kernel touches all managed memory, which moves to its card unless it prefers the host. */
void blocks_migrate(struct device *);

/* The graph that the stream is recording, if any. */
CUgraph capture_of(CUstream);
CUresult graph_add_kernel(CUgraph, uint64_t ns);
CUresult graph_add_allocation(CUgraph, size_t size, CUdeviceptr *address);
CUresult graph_add_release(CUgraph, CUdeviceptr address);

/* False if that is no launch. */
bool kernel_time(CUfunction, uint64_t blocks, void **arguments, uint64_t *ns);
void work_submit(struct device *, uint64_t ns);

/* The percentage of a card that MPS leaves this process: 100 unless it reaches a daemon. */
unsigned mps_percent(void);

#endif
