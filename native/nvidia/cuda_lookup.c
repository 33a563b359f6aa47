/* The stand-in driver's names: of its calls, and of its errors. */
#include <string.h>

#include "cuda_state.h"

#define ROW(symbol, name, since, parameters) {#symbol, #name, since, (void *)symbol},
static const struct call {
    const char *symbol, *name;
    int since;
    void *address;
} CALLS[] = {CUDA_HOOKED_CALLS(ROW) CUDA_USED_CALLS(ROW) CUDA_MORE_CALLS(ROW)};

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    if (!name || !address)
        return CUDA_ERROR_INVALID_VALUE;
    CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const struct call *best = NULL;
    for (const struct call *call = CALLS; call < CALLS + sizeof CALLS / sizeof *CALLS; call++) {
        if (strcmp(call->name, name) != 0)
            continue;
        outcome = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        bool wanted = !strstr(call->symbol, "_ptsz") || flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
        if (wanted && call->since <= version && (!best || call->since >= best->since))
            best = call;
    }
    *address = best ? best->address : NULL;
    if (status)
        *status = best ? CU_GET_PROC_ADDRESS_SUCCESS : outcome;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **address, int version, uint64_t flags)
{
    CUresult result = cuGetProcAddress_v2(name, address, version, flags, NULL);
    return result || *address ? result : CUDA_ERROR_NOT_FOUND;
}

#define ERROR(name, text) {name, #name, text}
static const struct error {
    CUresult code;
    const char *name, *text;
} ERRORS[] = {
    ERROR(CUDA_SUCCESS, "no error"),
    ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    ERROR(CUDA_ERROR_OPERATING_SYSTEM, "a call to the operating system failed"),
    ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    ERROR(CUDA_ERROR_ILLEGAL_STATE, "not possible in the present state"),
    ERROR(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    ERROR(CUDA_ERROR_NOT_READY, "device not ready"),
    ERROR(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
    ERROR(CUDA_ERROR_MPS_CONNECTION_FAILED, "cannot reach the MPS daemon"),
};

static CUresult describe(CUresult code, const char **words, bool by_name)
{
    if (!words)
        return CUDA_ERROR_INVALID_VALUE;
    *words = NULL;
    for (const struct error *error = ERRORS; error < ERRORS + sizeof ERRORS / sizeof *ERRORS; error++)
        if (error->code == code)
            *words = by_name ? error->name : error->text;
    return *words ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name) { return describe(code, name, true); }
CUresult cuGetErrorString(CUresult code, const char **text) { return describe(code, text, false); }
