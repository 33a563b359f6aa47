/* The stand-in driver's kernels, streams and events.
 *
 * A kernel computes nothing. One named `spin` takes the nanoseconds in its first argument, and any other takes a
 * microsecond for each block of its grid.
 */
#include <stdlib.h>
#include <string.h>

#include "cuda_state.h"

#define BLOCK_NS 1000
#define LONGEST_NS 3600000000000ull

struct CUfunc_st {
    bool timed;
};

struct CUmod_st {
    struct CUfunc_st spin, other;
};

struct CUevent_st {
    struct device *device;
    uint64_t ticket, time;
};

static uint64_t last_ticket(struct device *device) { return device->tickets[device->launches % QUEUE_DEPTH]; }

static uint64_t work_before(struct device *device, uint64_t ticket)
{
    uint64_t done = ticket ? activity_done(device->activity) : 0;
    return done < ticket && ticket <= last_ticket(device) ? ticket - done : 0;
}

static CUresult wait_for(struct device *device, uint64_t ticket)
{
    for (uint64_t left; (left = work_before(device, ticket));)
        cuda_sleep(left);
    return CUDA_SUCCESS;
}

/* A launch waits while the card's queue is full. */
void work_submit(struct device *device, uint64_t ns)
{
    blocks_migrate(device);
    if (ns)
        wait_for(device, device->tickets[(device->launches + 1) % QUEUE_DEPTH]);
    if (ns && device->holds)
        device->tickets[++device->launches % QUEUE_DEPTH] = activity_submit(device->activity, ns);
}

bool kernel_time(CUfunction function, uint64_t blocks, void **arguments, uint64_t *ns)
{
    if (!function || !blocks || (function->timed && !(arguments && arguments[0])))
        return false;
    *ns = function->timed ? *(uint64_t *)arguments[0] : blocks * BLOCK_NS;
    *ns = *ns < LONGEST_NS ? *ns : LONGEST_NS;
    return true;
}

/* The default streams have small numbers for handles. */
static bool is_made(CUstream stream) { return (uintptr_t)stream > 2; }

static struct device *device_of(CUstream stream, CUcontext context)
{
    return is_made(stream) ? stream->device : context->device;
}

static CUresult launch(CUfunction function, uint64_t blocks, CUstream stream, void **arguments)
{
    uint64_t ns;
    CALL_NEEDS_CONTEXT(kernel_time(function, blocks, arguments, &ns));
    if (capture_of(stream))
        return graph_add_kernel(capture_of(stream), ns);
    work_submit(device_of(stream, context), ns);
    return CUDA_SUCCESS;
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                                   unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                                   void **arguments)
{
    (void)shared;
    return launch(function, block_x && block_y && block_z ? (uint64_t)x * y * z : 0, stream, arguments);
}
PER_THREAD(cuLaunchCooperativeKernel);

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared, CUstream stream, void **arguments, void **extra)
{
    (void)extra;
    return cuLaunchCooperativeKernel(function, x, y, z, block_x, block_y, block_z, shared, stream, arguments);
}
PER_THREAD(cuLaunchKernel);

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    (void)extra;
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t blocks = (uint64_t)config->gridDimX * config->gridDimY * config->gridDimZ;
    return launch(function, blocks, config->hStream, arguments);
}
PER_THREAD(cuLaunchKernelEx);

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags)
{
    CUresult result = launches && count && flags <= 3 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (CUDA_LAUNCH_PARAMS *each = launches; result == CUDA_SUCCESS && each < launches + count; each++)
        result = launch(each->function, (uint64_t)each->gridDimX * each->gridDimY * each->gridDimZ, each->hStream,
                        each->kernelParams);
    return result;
}

/* Modules: the image is not read, so every one has every kernel */

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    static struct CUmod_st any = {.spin.timed = true};
    CALL_NEEDS_CONTEXT(module && image);
    *module = &any;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    CALL_NEEDS_CONTEXT(function && module && name);
    *function = strcmp(name, "spin") == 0 ? &module->spin : &module->other;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    CALL_NEEDS_CONTEXT(module);
    return CUDA_SUCCESS;
}

/* Streams */

CUgraph capture_of(CUstream stream) { return is_made(stream) ? stream->capture : NULL; }

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    CALL_NEEDS_CONTEXT(stream && flags <= 1);
    if (!(*stream = malloc(sizeof **stream)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    **stream = (struct CUstream_st){.device = context->device};
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    CALL_NEEDS(is_made(stream) && !stream->capture);
    free(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream)
{
    CALL_NEEDS_CONTEXT(!capture_of(stream));
    struct device *device = device_of(stream, context);
    return work_before(device, last_ticket(device)) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    CALL_NEEDS_CONTEXT(!capture_of(stream));
    return wait_for(device_of(stream, context), last_ticket(device_of(stream, context)));
}

CUresult cuCtxSynchronize(void) { return cuStreamSynchronize(NULL); }

/* Events */

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    CALL_NEEDS_CONTEXT(event && flags <= 7);
    return (*event = calloc(1, sizeof **event)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    CALL_NEEDS(event);
    free(event);
    return CUDA_SUCCESS;
}

/* Its time is when the work before it would end on an otherwise idle card. */
CUresult cuEventRecord(CUevent event, CUstream stream)
{
    CALL_NEEDS_CONTEXT(event && !capture_of(stream));
    uint64_t ticket = last_ticket(context->device), left = work_before(context->device, ticket);
    *event = (struct CUevent_st){context->device, ticket, activity_clock() + left};
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    CALL_NEEDS(event);
    return work_before(event->device, event->ticket) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    CALL_NEEDS(event);
    return wait_for(event->device, event->ticket);
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    CALL_NEEDS(milliseconds && start && end);
    if (!start->device || !end->device)
        return CUDA_ERROR_INVALID_HANDLE;
    if (work_before(start->device, start->ticket) || work_before(end->device, end->ticket))
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(int64_t)(end->time - start->time) / 1e6f;
    return CUDA_SUCCESS;
}
extern __typeof__(cuEventElapsedTime_v2) cuEventElapsedTime __attribute__((alias("cuEventElapsedTime_v2")));
