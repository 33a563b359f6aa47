/* The stand-in driver's graphs, which are made by capturing a stream. */
#include <stdlib.h>

#include "cuda_state.h"

struct CUgraph_st {
    struct CUgraphNode_st *nodes;
    size_t count;
};

struct CUgraphExec_st {
    uint64_t ns, bytes;
    CUdeviceptr memory; /* Taken at its first launch. */
};

CUresult graph_add(CUgraph graph, struct CUgraphNode_st node)
{
    struct CUgraphNode_st *nodes = realloc(graph->nodes, (graph->count + 1) * sizeof node);
    if (!nodes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    graph->nodes = nodes;
    graph->nodes[graph->count++] = node;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    (void)mode;
    CALL_NEEDS_CONTEXT((uintptr_t)stream > 2);
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    return (stream->capture = calloc(1, sizeof *stream->capture)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    CALL_NEEDS(graph);
    if (!(*graph = capture_of(stream)))
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    CALL_NEEDS(status);
    *status = capture_of(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    CALL_NEEDS(graph);
    free(graph->nodes);
    free(graph);
    return CUDA_SUCCESS;
}

/* Nodes */

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    CALL_NEEDS(graph && count);
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->count ? &graph->nodes[i] : NULL;
    *count = nodes && *count < graph->count ? *count : graph->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    CALL_NEEDS(node && type);
    *type = node->type;
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *graph)
{
    (void)node, (void)graph;
    return CUDA_ERROR_INVALID_VALUE; /* No captured node is of that type. */
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    CALL_NEEDS_CONTEXT(node && parameters && node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    *parameters = (CUDA_MEM_ALLOC_NODE_PARAMS){.bytesize = node->amount, .dptr = node->address};
    parameters->poolProps.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, ordinal_of(context->device)};
    return CUDA_SUCCESS;
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr *address)
{
    CALL_NEEDS(node && address && node->type == CU_GRAPH_NODE_TYPE_MEM_FREE);
    *address = node->address;
    return CUDA_SUCCESS;
}

/* Running one */

CUresult cuGraphInstantiateWithFlags(CUgraphExec *made, CUgraph graph, unsigned long long flags)
{
    (void)flags;
    CALL_NEEDS_CONTEXT(made && graph);
    CUgraphExec exec = *made = calloc(1, sizeof *exec);
    uint64_t held = 0;
    for (CUgraphNode node = graph->nodes; exec && node < graph->nodes + graph->count; node++) {
        exec->ns += node->type == CU_GRAPH_NODE_TYPE_KERNEL ? node->amount : 0;
        held += node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? node->amount : 0;
        for (CUgraphNode other = graph->nodes; node->type == CU_GRAPH_NODE_TYPE_MEM_FREE && other < node; other++)
            held -= other->address == node->address ? other->amount : 0;
        exec->bytes = held > exec->bytes ? held : exec->bytes;
    }
    return exec ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *made, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    return parameters ? cuGraphInstantiateWithFlags(made, graph, 0) : CUDA_ERROR_INVALID_VALUE;
}
PER_THREAD(cuGraphInstantiateWithParams);

CUresult cuGraphInstantiate_v2(CUgraphExec *made, CUgraph graph, CUgraphNode *culprit, char *log, size_t size)
{
    (void)culprit, (void)log, (void)size;
    return cuGraphInstantiateWithFlags(made, graph, 0);
}
extern __typeof__(cuGraphInstantiate_v2) cuGraphInstantiate __attribute__((alias("cuGraphInstantiate_v2")));

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    CALL_NEEDS_CONTEXT(exec && !capture_of(stream));
    if (exec->bytes && !exec->memory &&
        block_make((struct block){.size = exec->bytes, .device = context->device}, &exec->memory) != CUDA_SUCCESS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    work_submit(context->device, exec->ns);
    return CUDA_SUCCESS;
}
PER_THREAD(cuGraphLaunch);

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    CALL_NEEDS(exec);
    if (exec->memory)
        block_drop(exec->memory);
    free(exec);
    return CUDA_SUCCESS;
}
