/* The calls that the stand-in driver has beyond those that the limiter knows. cuda_calls.h explains the rows. */
#ifndef DROVER_CUDA_MORE_CALLS_H
#define DROVER_CUDA_MORE_CALLS_H

#include "cuda_calls.h"

#define NEW_NODE CUgraphNode *, CUgraph, const CUgraphNode *, size_t

#define CUDA_MORE_CALLS(CALL) \
    CALL(cuDriverGetVersion, cuDriverGetVersion, 2020, (int *)) \
    CALL(cuGetErrorName, cuGetErrorName, 6000, (CUresult, const char **)) \
    CALL(cuGetErrorString, cuGetErrorString, 6000, (CUresult, const char **)) \
    CALL(cuDeviceGet, cuDeviceGet, 2000, (CUdevice *, int)) \
    CALL(cuDeviceGetCount, cuDeviceGetCount, 2000, (int *)) \
    CALL(cuDeviceGetName, cuDeviceGetName, 2000, (char *, int, CUdevice)) \
    CALL(cuDeviceGetUuid_v2, cuDeviceGetUuid, 11040, (CUuuid *, CUdevice)) \
    CALL(cuDeviceGetPCIBusId, cuDeviceGetPCIBusId, 4010, (char *, int, CUdevice)) \
    CALL(cuDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool, 11020, (CUmemoryPool *, CUdevice)) \
    CALL(cuDeviceGetMemPool, cuDeviceGetMemPool, 11020, (CUmemoryPool *, CUdevice)) \
    CALL(cuCtxSetCurrent, cuCtxSetCurrent, 4000, (CUcontext)) \
    CALL(cuCtxPushCurrent_v2, cuCtxPushCurrent, 4000, (CUcontext)) \
    CALL(cuCtxPopCurrent_v2, cuCtxPopCurrent, 4000, (CUcontext *)) \
    CALL(cuCtxSynchronize, cuCtxSynchronize, 2000, (void)) \
    CALL(cuMemAdvise_v2, cuMemAdvise, 12020, (CUdeviceptr, size_t, CUmem_advise, CUmemLocation)) \
    CALL(cuMemcpyHtoD_v2, cuMemcpyHtoD, 3020, (CUdeviceptr, const void *, size_t)) \
    CALL(cuMemcpyDtoH_v2, cuMemcpyDtoH, 3020, (void *, CUdeviceptr, size_t)) \
    CALL(cuMemcpyDtoD_v2, cuMemcpyDtoD, 3020, (CUdeviceptr, CUdeviceptr, size_t)) \
    CALL(cuMemAllocHost_v2, cuMemAllocHost, 3020, (void **, size_t)) \
    CALL(cuMemFreeHost, cuMemFreeHost, 2000, (void *)) \
    CALL(cuMemPoolTrimTo, cuMemPoolTrimTo, 11020, (CUmemoryPool, size_t)) \
    CALL(cuMemsetD8_v2, cuMemsetD8, 3020, (CUdeviceptr, unsigned char, size_t)) \
    CALL(cuMemGetAllocationGranularity, cuMemGetAllocationGranularity, 10020, \
         (size_t *, const CUmemAllocationProp *, CUmemAllocationGranularity_flags)) \
    CALL(cuMemAddressReserve, cuMemAddressReserve, 10020, \
         (CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long)) \
    CALL(cuMemAddressFree, cuMemAddressFree, 10020, (CUdeviceptr, size_t)) \
    CALL(cuMemSetAccess, cuMemSetAccess, 10020, (CUdeviceptr, size_t, const CUmemAccessDesc *, size_t)) \
    CALL(cuModuleLoadData, cuModuleLoadData, 2000, (CUmodule *, const void *)) \
    CALL(cuModuleGetFunction, cuModuleGetFunction, 2000, (CUfunction *, CUmodule, const char *)) \
    CALL(cuModuleUnload, cuModuleUnload, 2000, (CUmodule)) \
    CALL(cuStreamCreate, cuStreamCreate, 2000, (CUstream *, unsigned)) \
    CALL(cuStreamDestroy_v2, cuStreamDestroy, 4000, (CUstream)) \
    CALL(cuStreamQuery, cuStreamQuery, 2000, (CUstream)) \
    CALL(cuStreamBeginCapture_v2, cuStreamBeginCapture, 10010, (CUstream, CUstreamCaptureMode)) \
    CALL(cuStreamEndCapture, cuStreamEndCapture, 10000, (CUstream, CUgraph *)) \
    CALL(cuEventCreate, cuEventCreate, 2000, (CUevent *, unsigned)) \
    CALL(cuEventDestroy_v2, cuEventDestroy, 4000, (CUevent)) \
    CALL(cuEventRecord, cuEventRecord, 2000, (CUevent, CUstream)) \
    CALL(cuEventQuery, cuEventQuery, 2000, (CUevent)) \
    CALL(cuEventSynchronize, cuEventSynchronize, 2000, (CUevent)) \
    CALL(cuEventElapsedTime_v2, cuEventElapsedTime, 12080, (float *, CUevent, CUevent)) \
    CALL(cuEventElapsedTime, cuEventElapsedTime, 2000, (float *, CUevent, CUevent)) \
    CALL(cuGraphCreate, cuGraphCreate, 10000, (CUgraph *, unsigned)) \
    CALL(cuGraphAddKernelNode_v2, cuGraphAddKernelNode, 12000, (NEW_NODE, const CUDA_KERNEL_NODE_PARAMS *)) \
    CALL(cuGraphAddChildGraphNode, cuGraphAddChildGraphNode, 10000, (NEW_NODE, CUgraph)) \
    CALL(cuGraphAddMemAllocNode, cuGraphAddMemAllocNode, 11040, (NEW_NODE, CUDA_MEM_ALLOC_NODE_PARAMS *)) \
    CALL(cuGraphAddMemFreeNode, cuGraphAddMemFreeNode, 11040, (NEW_NODE, CUdeviceptr)) \
    CALL(cuGraphDestroy, cuGraphDestroy, 10000, (CUgraph))

CUDA_MORE_CALLS(CUDA_DECLARE)

#endif
