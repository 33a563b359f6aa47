/* The calls of the CUDA driver that are used here, as tables.
 *
 * A row is CALL(symbol, name, since, parameters). cuGetProcAddress gives the symbol to a caller who asks for the name
 * with a CUDA version of `since` or later. One that ends in _ptsz is for callers with a default stream for each thread.
 */
#ifndef DROVER_CUDA_CALLS_H
#define DROVER_CUDA_CALLS_H

#define CUDA_LAUNCH_SHAPE \
    CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void **

/* Those that the limiter takes over. */
#define CUDA_HOOKED_CALLS(CALL) \
    CALL(cuInit, cuInit, 2000, (unsigned)) \
    CALL(cuGetProcAddress, cuGetProcAddress, 11030, (const char *, void **, int, uint64_t)) \
    CALL(cuGetProcAddress_v2, cuGetProcAddress, 12000, \
         (const char *, void **, int, uint64_t, CUdriverProcAddressQueryResult *)) \
    CALL(cuDeviceTotalMem_v2, cuDeviceTotalMem, 3020, (size_t *, CUdevice)) \
    CALL(cuMemGetInfo_v2, cuMemGetInfo, 3020, (size_t *, size_t *)) \
    CALL(cuCtxCreate_v2, cuCtxCreate, 3020, (CUcontext *, unsigned, CUdevice)) \
    CALL(cuCtxCreate_v3, cuCtxCreate, 11040, (CUcontext *, CUexecAffinityParam *, int, unsigned, CUdevice)) \
    CALL(cuCtxCreate_v4, cuCtxCreate, 12050, (CUcontext *, CUctxCreateParams *, unsigned, CUdevice)) \
    CALL(cuCtxDestroy_v2, cuCtxDestroy, 4000, (CUcontext)) \
    CALL(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, 7000, (CUcontext *, CUdevice)) \
    CALL(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease, 7000, (CUdevice)) \
    CALL(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease, 11000, (CUdevice)) \
    CALL(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset, 7000, (CUdevice)) \
    CALL(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset, 11000, (CUdevice)) \
    CALL(cuMemAlloc_v2, cuMemAlloc, 3020, (CUdeviceptr *, size_t)) \
    CALL(cuMemAllocPitch_v2, cuMemAllocPitch, 3020, (CUdeviceptr *, size_t *, size_t, size_t, unsigned)) \
    CALL(cuMemAllocManaged, cuMemAllocManaged, 6000, (CUdeviceptr *, size_t, unsigned)) \
    CALL(cuMemFree_v2, cuMemFree, 3020, (CUdeviceptr)) \
    CALL(cuMemPrefetchAsync, cuMemPrefetchAsync, 8000, (CUdeviceptr, size_t, CUdevice, CUstream)) \
    CALL(cuMemPrefetchAsync_ptsz, cuMemPrefetchAsync, 8000, (CUdeviceptr, size_t, CUdevice, CUstream)) \
    CALL(cuMemPrefetchAsync_v2, cuMemPrefetchAsync, 12020, (CUdeviceptr, size_t, CUmemLocation, unsigned, CUstream)) \
    CALL(cuMemPrefetchAsync_v2_ptsz, cuMemPrefetchAsync, 12020, \
         (CUdeviceptr, size_t, CUmemLocation, unsigned, CUstream)) \
    CALL(cuMemAllocAsync, cuMemAllocAsync, 11020, (CUdeviceptr *, size_t, CUstream)) \
    CALL(cuMemAllocAsync_ptsz, cuMemAllocAsync, 11020, (CUdeviceptr *, size_t, CUstream)) \
    CALL(cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync, 11020, (CUdeviceptr *, size_t, CUmemoryPool, CUstream)) \
    CALL(cuMemAllocFromPoolAsync_ptsz, cuMemAllocFromPoolAsync, 11020, \
         (CUdeviceptr *, size_t, CUmemoryPool, CUstream)) \
    CALL(cuMemFreeAsync, cuMemFreeAsync, 11020, (CUdeviceptr, CUstream)) \
    CALL(cuMemFreeAsync_ptsz, cuMemFreeAsync, 11020, (CUdeviceptr, CUstream)) \
    CALL(cuMemPoolCreate, cuMemPoolCreate, 11020, (CUmemoryPool *, const CUmemPoolProps *)) \
    CALL(cuMemPoolDestroy, cuMemPoolDestroy, 11020, (CUmemoryPool)) \
    CALL(cuMemCreate, cuMemCreate, 10020, \
         (CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, unsigned long long)) \
    CALL(cuMemRetainAllocationHandle, cuMemRetainAllocationHandle, 11000, (CUmemGenericAllocationHandle *, void *)) \
    CALL(cuMemRelease, cuMemRelease, 10020, (CUmemGenericAllocationHandle)) \
    CALL(cuMemMap, cuMemMap, 10020, (CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long)) \
    CALL(cuMemUnmap, cuMemUnmap, 10020, (CUdeviceptr, size_t)) \
    CALL(cuArrayCreate_v2, cuArrayCreate, 3020, (CUarray *, const CUDA_ARRAY_DESCRIPTOR *)) \
    CALL(cuArray3DCreate_v2, cuArray3DCreate, 3020, (CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *)) \
    CALL(cuArrayDestroy, cuArrayDestroy, 2000, (CUarray)) \
    CALL(cuMipmappedArrayCreate, cuMipmappedArrayCreate, 5000, \
         (CUmipmappedArray *, const CUDA_ARRAY3D_DESCRIPTOR *, unsigned)) \
    CALL(cuMipmappedArrayDestroy, cuMipmappedArrayDestroy, 5000, (CUmipmappedArray)) \
    CALL(cuGraphInstantiate, cuGraphInstantiate, 10000, (CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t)) \
    CALL(cuGraphInstantiate_v2, cuGraphInstantiate, 11000, (CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t)) \
    CALL(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040, \
         (CUgraphExec *, CUgraph, unsigned long long)) \
    CALL(cuGraphInstantiateWithParams, cuGraphInstantiateWithParams, 12000, \
         (CUgraphExec *, CUgraph, CUDA_GRAPH_INSTANTIATE_PARAMS *)) \
    CALL(cuGraphInstantiateWithParams_ptsz, cuGraphInstantiateWithParams, 12000, \
         (CUgraphExec *, CUgraph, CUDA_GRAPH_INSTANTIATE_PARAMS *)) \
    CALL(cuGraphExecDestroy, cuGraphExecDestroy, 10000, (CUgraphExec)) \
    CALL(cuGraphLaunch, cuGraphLaunch, 10000, (CUgraphExec, CUstream)) \
    CALL(cuGraphLaunch_ptsz, cuGraphLaunch, 10000, (CUgraphExec, CUstream)) \
    CALL(cuLaunchKernel, cuLaunchKernel, 4000, (CUDA_LAUNCH_SHAPE, void **)) \
    CALL(cuLaunchKernel_ptsz, cuLaunchKernel, 7000, (CUDA_LAUNCH_SHAPE, void **)) \
    CALL(cuLaunchKernelEx, cuLaunchKernelEx, 11060, (const CUlaunchConfig *, CUfunction, void **, void **)) \
    CALL(cuLaunchKernelEx_ptsz, cuLaunchKernelEx, 11060, (const CUlaunchConfig *, CUfunction, void **, void **)) \
    CALL(cuLaunchCooperativeKernelMultiDevice, cuLaunchCooperativeKernelMultiDevice, 9000, \
         (CUDA_LAUNCH_PARAMS *, unsigned, unsigned)) \
    CALL(cuLaunchCooperativeKernel, cuLaunchCooperativeKernel, 9000, (CUDA_LAUNCH_SHAPE)) \
    CALL(cuLaunchCooperativeKernel_ptsz, cuLaunchCooperativeKernel, 9000, (CUDA_LAUNCH_SHAPE))

/* Those that it only makes. */
#define CUDA_USED_CALLS(CALL) \
    CALL(cuDeviceGetUuid, cuDeviceGetUuid, 9020, (CUuuid *, CUdevice)) \
    CALL(cuDeviceGetAttribute, cuDeviceGetAttribute, 2000, (int *, CUdevice_attribute, CUdevice)) \
    CALL(cuDevicePrimaryCtxGetState, cuDevicePrimaryCtxGetState, 7000, (CUdevice, unsigned *, int *)) \
    CALL(cuCtxGetCurrent, cuCtxGetCurrent, 4000, (CUcontext *)) \
    CALL(cuCtxGetDevice, cuCtxGetDevice, 2000, (CUdevice *)) \
    CALL(cuMemAdvise, cuMemAdvise, 8000, (CUdeviceptr, size_t, CUmem_advise, CUdevice)) \
    CALL(cuStreamSynchronize, cuStreamSynchronize, 2000, (CUstream)) \
    CALL(cuStreamIsCapturing, cuStreamIsCapturing, 10000, (CUstream, CUstreamCaptureStatus *)) \
    CALL(cuGraphGetNodes, cuGraphGetNodes, 10000, (CUgraph, CUgraphNode *, size_t *)) \
    CALL(cuGraphNodeGetType, cuGraphNodeGetType, 10000, (CUgraphNode, CUgraphNodeType *)) \
    CALL(cuGraphChildGraphNodeGetGraph, cuGraphChildGraphNodeGetGraph, 10000, (CUgraphNode, CUgraph *)) \
    CALL(cuGraphMemAllocNodeGetParams, cuGraphMemAllocNodeGetParams, 11040, \
         (CUgraphNode, CUDA_MEM_ALLOC_NODE_PARAMS *)) \
    CALL(cuGraphMemFreeNodeGetParams, cuGraphMemFreeNodeGetParams, 11040, (CUgraphNode, CUdeviceptr *))

#define CUDA_DECLARE(symbol, name, since, parameters) \
    __attribute__((visibility("default"))) CUresult symbol parameters;
CUDA_HOOKED_CALLS(CUDA_DECLARE)
CUDA_USED_CALLS(CUDA_DECLARE)

#endif
