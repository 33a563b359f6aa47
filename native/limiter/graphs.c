/* Graphs. An instantiated one is charged the most that its nodes hold at once, and its kernels are counted. */
#include <stdlib.h>

#include "holdings.h"

struct survey {
    uint64_t kernels, held, peak;
};

/* What the node allocates on a card, if that is at `address` or none is given. */
static uint64_t allocated_by(CUgraphNode node, CUdeviceptr address)
{
    CUDA_MEM_ALLOC_NODE_PARAMS allocation;
    bool counts = DRIVER(cuGraphMemAllocNodeGetParams, node, &allocation) == CUDA_SUCCESS &&
                  share_at(allocation.poolProps.location) != NO_SHARE && (!address || allocation.dptr == address);
    return counts ? footprint(allocation.bytesize) : 0;
}

static uint64_t freed_by(CUgraphNode node, const CUgraphNode *allocations, size_t count)
{
    CUdeviceptr address;
    uint64_t bytes = 0;
    if (DRIVER(cuGraphMemFreeNodeGetParams, node, &address) == CUDA_SUCCESS)
        while (count && !bytes)
            bytes = allocated_by(allocations[--count], address);
    return bytes;
}

/* Nodes are listed in the order in which they were added, which is one in which they can run. */
static bool survey_graph(CUgraph graph, struct survey *survey)
{
    size_t count = 0, allocations = 0;
    if (DRIVER(cuGraphGetNodes, graph, NULL, &count) != CUDA_SUCCESS || !count)
        return true; /* If it is no graph, the driver will say so. */
    CUgraphNode *nodes = calloc(count, sizeof *nodes);
    bool done = nodes && DRIVER(cuGraphGetNodes, graph, nodes, &count) == CUDA_SUCCESS;
    for (size_t i = 0; done && i < count; i++) {
        CUgraphNodeType type;
        CUgraph child;
        if (DRIVER(cuGraphNodeGetType, nodes[i], &type) != CUDA_SUCCESS)
            continue;
        survey->kernels += type == CU_GRAPH_NODE_TYPE_KERNEL;
        if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            survey->held += allocated_by(nodes[allocations++] = nodes[i], 0);
        if (type == CU_GRAPH_NODE_TYPE_MEM_FREE)
            survey->held -= freed_by(nodes[i], nodes, allocations);
        if (type == CU_GRAPH_NODE_TYPE_GRAPH && DRIVER(cuGraphChildGraphNodeGetGraph, nodes[i], &child) == CUDA_SUCCESS)
            done = survey_graph(child, survey);
        survey->peak = survey->held > survey->peak ? survey->held : survey->peak;
    }
    free(nodes);
    return done;
}

static bool charge_graph(CUgraph graph, struct holding *holding)
{
    struct survey survey = {0};
    bool surveyed = survey_graph(graph, &survey);
    *holding = in_current_context(GRAPH, survey.peak);
    holding->kernels = survey.kernels;
    return surveyed && charge(holding);
}

#define INSTANTIATE(symbol, exec, graph, ...)    \
    struct holding holding;                      \
    if (!charge_graph(graph, &holding))          \
        return CUDA_ERROR_OUT_OF_MEMORY;         \
    return SETTLE(&holding, DRIVER(symbol, exec, graph, __VA_ARGS__), *exec)

CUresult cuGraphInstantiate(CUgraphExec *exec, CUgraph graph, CUgraphNode *culprit, char *log, size_t size)
{
    INSTANTIATE(cuGraphInstantiate, exec, graph, culprit, log, size);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *culprit, char *log, size_t size)
{
    INSTANTIATE(cuGraphInstantiate_v2, exec, graph, culprit, log, size);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    INSTANTIATE(cuGraphInstantiateWithFlags, exec, graph, flags);
}

#define WITH_PARAMETERS(symbol, usual)                                                           \
    CUresult symbol(CUgraphExec *exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) \
    {                                                                                            \
        INSTANTIATE(symbol, exec, graph, parameters);                                            \
    }
WITH_PER_THREAD_TWIN(WITH_PARAMETERS, cuGraphInstantiateWithParams)

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    struct holding holding = withdraw(GRAPH, (uint64_t)exec);
    return conclude(&holding, DRIVER(cuGraphExecDestroy, exec));
}
