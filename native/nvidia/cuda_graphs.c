/* The stand-in driver's graphs. Their nodes run in the order in which they were added. */
#include <stdlib.h>

#include "cuda_state.h"

struct CUgraph_st {
    CUgraphNode first, last;
};

struct CUgraphExec_st {
    uint64_t ns, bytes;
    CUdeviceptr memory; /* Taken at its first launch. */
};

static CUresult add(CUgraph graph, struct CUgraphNode_st wanted)
{
    CUgraphNode node = malloc(sizeof *node);
    if (!node)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *node = wanted;
    node->next = NULL;
    *(graph->last ? &graph->last->next : &graph->first) = node;
    graph->last = node;
    return CUDA_SUCCESS;
}

CUresult graph_add_kernel(CUgraph graph, uint64_t ns)
{
    return add(graph, (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_KERNEL, .amount = ns});
}

CUresult graph_add_allocation(CUgraph graph, size_t size, CUdeviceptr *address)
{
    static CUdeviceptr last = 1ull << 60; /* A graph's addresses are backed by nothing. */
    *address = last += PAGE;
    return add(graph, (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .amount = size, .address = last});
}

CUresult graph_add_release(CUgraph graph, CUdeviceptr address)
{
    return add(graph, (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .address = address});
}

static void destroy(CUgraph graph)
{
    for (CUgraphNode node = graph ? graph->first : NULL, next; node; node = next) {
        next = node->next;
        destroy(node->child);
        free(node);
    }
    free(graph);
}

/* The parent gets a copy, whose time is the node's. */
static CUresult add_child(CUgraph graph, CUgraph child)
{
    struct CUgraphNode_st copy = {.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = calloc(1, sizeof *child)};
    CUresult result = copy.child ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    for (CUgraphNode node = child->first; node && result == CUDA_SUCCESS; node = node->next) {
        result = node->address ? CUDA_ERROR_NOT_SUPPORTED
                 : node->child ? add_child(copy.child, node->child)
                               : add(copy.child, *node);
        copy.amount += node->amount;
    }
    if (result != CUDA_SUCCESS || (result = add(graph, copy)) != CUDA_SUCCESS)
        destroy(copy.child);
    return result;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    CALL_NEEDS(graph && !flags);
    return (*graph = calloc(1, sizeof **graph)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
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
    destroy(graph);
    return CUDA_SUCCESS;
}

/* Nodes */

#define ADDS(call, parameter, valid, adding)                                                         \
    CUresult call(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, parameter) \
    {                                                                                                \
        CALL_NEEDS(node && graph && (after || !count) && (valid));                                   \
        CUresult result = adding;                                                                    \
        *node = result == CUDA_SUCCESS ? graph->last : NULL;                                         \
        return result;                                                                               \
    }

static CUresult add_launch(CUgraph graph, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    uint64_t ns, blocks = (uint64_t)launch->gridDimX * launch->gridDimY * launch->gridDimZ;
    bool valid = kernel_time(launch->func, blocks, launch->kernelParams, &ns);
    return valid ? graph_add_kernel(graph, ns) : CUDA_ERROR_INVALID_VALUE;
}

ADDS(cuGraphAddKernelNode_v2, const CUDA_KERNEL_NODE_PARAMS *launch, launch, add_launch(graph, launch))
ADDS(cuGraphAddChildGraphNode, CUgraph child, child, add_child(graph, child))
ADDS(cuGraphAddMemAllocNode, CUDA_MEM_ALLOC_NODE_PARAMS *wanted, wanted && wanted->bytesize,
     graph_add_allocation(graph, wanted->bytesize, &wanted->dptr))
ADDS(cuGraphAddMemFreeNode, CUdeviceptr address, address, graph_add_release(graph, address))

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    CALL_NEEDS(graph && count);
    size_t room = nodes ? *count : SIZE_MAX;
    *count = 0;
    for (CUgraphNode node = graph->first; node && *count < room; node = node->next, ++*count)
        if (nodes)
            nodes[*count] = node;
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
    CALL_NEEDS(node && graph && node->child);
    *graph = node->child;
    return CUDA_SUCCESS;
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
    for (CUgraphNode node = graph->first; exec && node; node = node->next) {
        exec->ns += node->address ? 0 : node->amount;
        held += node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? node->amount : 0;
        bool frees = node->type == CU_GRAPH_NODE_TYPE_MEM_FREE;
        for (CUgraphNode other = graph->first; frees && other != node; other = other->next)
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
