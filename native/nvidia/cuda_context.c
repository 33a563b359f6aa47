/* The stand-in driver's contexts. Each takes some of its card's memory, and takes its allocations with it. */
#include <stdlib.h>

#include "cuda_state.h"

#define DEEPEST 32

static CUcontext contexts; /* A dead one stays, since other threads may still name it. */
static __thread CUcontext stack[DEEPEST + 1];
static __thread unsigned depth;

CUcontext current_context(void) { return stack[depth] && stack[depth]->alive ? stack[depth] : NULL; }

static bool is_alive(CUcontext wanted)
{
    CUcontext context = contexts;
    while (context && context != wanted)
        context = context->next;
    return context && context->alive;
}

/* Makes the context if there is none yet. */
static CUresult revive(CUcontext *context, struct device *device)
{
    if (!*context && (*context = malloc(sizeof **context))) {
        **context = (struct CUctx_st){.device = device, .next = contexts};
        contexts = *context;
    }
    if (!*context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUdeviceptr address;
    struct block own = {.size = context_bytes(device), .device = device, .context = *context};
    CUresult result = (*context)->alive ? CUDA_SUCCESS : block_make(own, &address);
    (*context)->alive = result == CUDA_SUCCESS;
    return result;
}

static void destroy(CUcontext context)
{
    blocks_drop_all(context);
    context->alive = false;
}

CUresult cuCtxCreate_v2(CUcontext *made, unsigned flags, CUdevice ordinal)
{
    (void)flags;
    CALL_NEEDS_DEVICE(ordinal, made && depth < DEEPEST);
    CUcontext context = NULL;
    CUresult result = revive(&context, device);
    if (result == CUDA_SUCCESS)
        *made = stack[++depth] = context;
    return result;
}

CUresult cuCtxCreate_v3(CUcontext *made, CUexecAffinityParam *affinity, int count, unsigned flags, CUdevice ordinal)
{
    return affinity && count ? CUDA_ERROR_NOT_SUPPORTED : cuCtxCreate_v2(made, flags, ordinal);
}

CUresult cuCtxCreate_v4(CUcontext *made, CUctxCreateParams *parameters, unsigned flags, CUdevice ordinal)
{
    (void)parameters;
    return cuCtxCreate_v2(made, flags, ordinal);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    CALL_NEEDS(context);
    if (!is_alive(context) || context == context->device->primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    destroy(context);
    depth -= stack[depth] == context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, context);
    CUresult result = revive(&device->primary, device);
    if (result == CUDA_SUCCESS) {
        device->retained++;
        *context = device->primary;
    }
    return result;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, true);
    if (!device->retained)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--device->retained == 0)
        destroy(device->primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice ordinal)
{
    CALL_NEEDS_DEVICE(ordinal, true);
    if (device->primary)
        destroy(device->primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) { return cuDevicePrimaryCtxRelease_v2(ordinal); }
CUresult cuDevicePrimaryCtxReset(CUdevice ordinal) { return cuDevicePrimaryCtxReset_v2(ordinal); }

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned *flags, int *active)
{
    CALL_NEEDS_DEVICE(ordinal, flags && active);
    *flags = 0;
    *active = device->primary && device->primary->alive;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    CALL_NEEDS(depth < DEEPEST);
    if (!is_alive(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    stack[++depth] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    CALL_NEEDS(true);
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = stack[depth];
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    CALL_NEEDS(true);
    if (context && !is_alive(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    depth -= depth > 0;
    if (context)
        stack[++depth] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    CALL_NEEDS(context);
    *context = stack[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *ordinal)
{
    CALL_NEEDS_CONTEXT(ordinal);
    *ordinal = ordinal_of(context->device);
    return CUDA_SUCCESS;
}
