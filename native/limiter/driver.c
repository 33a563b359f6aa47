#include "driver.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#include "limits_file.h"
#include "loader.h"

#define SYMBOL(symbol, name, since, parameters) #symbol,
static const char *const SYMBOLS[] = {ALL_CALLS(SYMBOL)};
static void *_Atomic functions[CALL_COUNT];

/* A library that the program has loaded comes first, wherever it is from. It is never unloaded. */
static void *open_library(const char *soname, bool load)
{
    void *library = system_dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    if (!library && load && *limits()->driver_folder) {
        char path[sizeof limits()->driver_folder + NAME_MAX];
        snprintf(path, sizeof path, "%s/%s", limits()->driver_folder, soname);
        library = system_dlopen(path, RTLD_LAZY);
    }
    return library || !load ? library : system_dlopen(soname, RTLD_LAZY);
}

static void *find(enum call call, bool load)
{
    void *function = functions[call];
    if (function)
        return function;
    void *library = open_library(starts_with(SYMBOLS[call], "nvml") ? "libnvidia-ml.so.1" : "libcuda.so.1", load);
    return library ? functions[call] = system_dlsym()(library, SYMBOLS[call]) : NULL;
}

void *loaded_function(enum call call) { return find(call, false); }
void *driver_function(enum call call) { return find(call, true); }
