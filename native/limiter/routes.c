/* The two ways in which a program finds the driver's functions by name. One that links to them gets ours by preload. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "driver.h"
#include "loader.h"

/* A later CUDA may give a name a new signature, which only the function's address would then reveal. */
#define FIRST_UNKNOWN_VERSION 14000

#define HOOK(symbol, name, since, parameters) {#symbol, #name, since, CALL_##symbol, (void *)symbol},
static const struct hook {
    const char *symbol, *name;
    int since;
    enum call call;
    void *ours;
} HOOKS[] = {HOOKED_CALLS(HOOK)};

#define EACH_HOOK(hook) for (const struct hook *hook = HOOKS; hook < HOOKS + sizeof HOOKS / sizeof *HOOKS; hook++)

EARLY static const struct hook *hook_of(const char *symbol)
{
    if (starts_with(symbol, "cu") || starts_with(symbol, "nvml"))
        EACH_HOOK(hook)
            if (same_text(hook->symbol, symbol))
                return hook;
    return NULL;
}

static void *hooked_dlsym(void *library, const char *symbol)
{
    const struct hook *hook = hook_of(symbol);
    void *theirs = loaded_function(hook->call), *found = system_dlsym()(library, symbol);
    if (found == hook->ours && !theirs)
        return system_dlsym()(RTLD_NEXT, symbol); /* A program that probes for CUDA must not find it in us. */
    return found && found == theirs ? hook->ours : found;
}

static void *nothing(void *library, const char *symbol)
{
    (void)library, (void)symbol;
    return NULL;
}

/* glibc tells from its return address who is asking, so this must end in a jump. A library that asks for the next
 * definition is a wrapper itself, and has been called by us. */
EXPORTED EARLY __attribute__((optimize("O2"))) void *dlsym(void *library, const char *symbol)
{
    dlsym_t next = system_dlsym();
    if (next && library != RTLD_NEXT && hook_of(symbol))
        next = hooked_dlsym;
    return (next ? next : nothing)(library, symbol);
}

static void *substitute(const char *name, void *theirs, int version, uint64_t flags)
{
    const struct hook *best = NULL;
    EACH_HOOK(hook) {
        bool wanted = !strstr(hook->symbol, "_ptsz") || flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
        if (!wanted || !same_text(hook->name, name) || !loaded_function(hook->call))
            continue;
        bool by_version = hook->since <= version && version < FIRST_UNKNOWN_VERSION;
        if (best && loaded_function(best->call) == theirs && loaded_function(hook->call) != theirs)
            continue;
        if (loaded_function(hook->call) == theirs || by_version)
            best = hook;
    }
    return best ? best->ours : theirs;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    CUresult result = DRIVER(cuGetProcAddress_v2, name, function, version, flags, status);
    if (result == CUDA_SUCCESS && *function)
        *function = substitute(name, *function, version, flags);
    return result;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    CUresult result = DRIVER(cuGetProcAddress, name, function, version, flags);
    if (result == CUDA_SUCCESS && *function)
        *function = substitute(name, *function, version, flags);
    return result;
}

/* A program built with the address sanitizer would otherwise refuse to start behind a preloaded library. */
EXPORTED EARLY const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
