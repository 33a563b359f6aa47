/* Launches, which are spaced out so that the container keeps to its part of the card's time.
 *
 * The agent sets the pace, from the time that NVML says the container has had. A launch never waits for the card, only
 * for the clock, so kernels that wait for one another cannot deadlock here.
 */
#include <time.h>

#include "holdings.h"
#include "ledger.h"

#define SECOND 1000000000ull
#define BURST (SECOND / 10)       /* What an idle container saves up. */
#define DEAREST SECOND            /* What one launch is charged at most. The agent collects the rest. */
#define LONGEST_WAIT (60 * SECOND) /* Only a damaged ledger could ask for more. */

static uint64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* Books the next place in the container's line, and returns its time. */
static uint64_t book(struct pace *pace, uint64_t kernels, uint64_t now)
{
    uint64_t cost, turn, due = pace->due, earliest = pace->held_until;
    if (__builtin_mul_overflow(pace->interval, kernels, &cost) || cost > DEAREST)
        cost = DEAREST;
    if (earliest + BURST < now)
        earliest = now - BURST;
    do
        turn = due > earliest && due < now + LONGEST_WAIT ? due : earliest;
    while (!atomic_compare_exchange_weak(&pace->due, &due, turn + cost));
    return turn < now + LONGEST_WAIT ? turn : now;
}

static void wait_turn_on(int share, uint64_t kernels)
{
    struct pace *pace = share == NO_SHARE || !limits()->shares[share].percent ? NULL : ledger_pace(share);
    if (!pace)
        return;
    uint64_t now = clock_now(), turn = book(pace, kernels, now);
    for (; now < turn; now = clock_now())
        nanosleep(&(struct timespec){(turn - now) / SECOND, (turn - now) % SECOND}, NULL);
    atomic_fetch_add_explicit(&pace->kernels, kernels, memory_order_relaxed);
}

static void wait_turn(uint64_t kernels)
{
    const struct limits *container = limits();
    if (container->paced)
        wait_turn_on(container->count == 1 ? 0 : current_share(), kernels);
}

#define SHAPE                                                                                                    \
    CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y, unsigned block_z, \
        unsigned shared, CUstream stream, void **arguments
#define SAME_SHAPE function, x, y, z, block_x, block_y, block_z, shared, stream, arguments

#define KERNEL(symbol, usual)                     \
    CUresult symbol(SHAPE, void **extra)          \
    {                                             \
        wait_turn(1);                             \
        return DRIVER(symbol, SAME_SHAPE, extra); \
    }
WITH_PER_THREAD_TWIN(KERNEL, cuLaunchKernel)

#define COOPERATIVE(symbol, usual)         \
    CUresult symbol(SHAPE)                 \
    {                                      \
        wait_turn(1);                      \
        return DRIVER(symbol, SAME_SHAPE); \
    }
WITH_PER_THREAD_TWIN(COOPERATIVE, cuLaunchCooperativeKernel)

/* It is charged to every card, since such a launch is for a program that uses them all. */
CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags)
{
    for (int share = 0; limits()->paced && share < limits()->count; share++)
        wait_turn_on(share, 1);
    return DRIVER(cuLaunchCooperativeKernelMultiDevice, launches, count, flags);
}

#define CONFIGURED(symbol, usual)                                                                       \
    CUresult symbol(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)  \
    {                                                                                                   \
        wait_turn(1);                                                                                   \
        return DRIVER(symbol, config, function, arguments, extra);                                      \
    }
WITH_PER_THREAD_TWIN(CONFIGURED, cuLaunchKernelEx)

#define WHOLE_GRAPH(symbol, usual)                             \
    CUresult symbol(CUgraphExec exec, CUstream stream)         \
    {                                                          \
        wait_turn(find(GRAPH, (uint64_t)exec).kernels ?: 1);   \
        return DRIVER(symbol, exec, stream);                   \
    }
WITH_PER_THREAD_TWIN(WHOLE_GRAPH, cuGraphLaunch)
