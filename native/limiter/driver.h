/* The driver's own functions, behind those that the limiter takes over. */
#ifndef DROVER_DRIVER_H
#define DROVER_DRIVER_H

#include "cuda_types.h"

#include "cuda_calls.h"
#include "nvml_calls.h"

#define HOOKED_CALLS(CALL) CUDA_HOOKED_CALLS(CALL) NVML_HOOKED_CALLS(CALL)
#define ALL_CALLS(CALL) HOOKED_CALLS(CALL) CUDA_USED_CALLS(CALL) NVML_USED_CALLS(CALL)

#define CALL_NUMBER(symbol, name, since, parameters) CALL_##symbol,
enum call { ALL_CALLS(CALL_NUMBER) CALL_COUNT };

/* NULL if the driver lacks it, or the program has not loaded the driver. */
void *loaded_function(enum call);
/* Loads the driver if need be. NULL if there is none, or it lacks the function. */
void *driver_function(enum call);

#define CALL_OR(missing, symbol, ...)                                           \
    ({                                                                          \
        __typeof__(symbol) *function_ = driver_function(CALL_##symbol);         \
        function_ ? function_(__VA_ARGS__) : (missing);                         \
    })
#define DRIVER(symbol, ...) CALL_OR(CUDA_ERROR_NOT_FOUND, symbol, __VA_ARGS__)
#define NVML(symbol, ...) CALL_OR(NVML_ERROR_LIBRARY_NOT_FOUND, symbol, __VA_ARGS__)

/* Defines a call, and its twin for programs with a default stream for each thread. */
#define WITH_PER_THREAD_TWIN(DEFINE, symbol) DEFINE(symbol, 0) DEFINE(symbol##_ptsz, 2)
/* For the limiter's own calls: the handle of a stream, when the caller's default stream is `usual`. */
#define NAMED(stream, usual) ((stream) ? (stream) : (CUstream)(usual))

#endif
