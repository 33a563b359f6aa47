"""What a program with a share must see, through NVIDIA's own bindings. It runs the same on real and simulated cards.

This is a program, given as `python -c SOURCE MIB COMMAND [ARGUMENT]...`, where MIB is the size of its share.
"""

import ctypes
import os
import signal
import sys
import time
import traceback

import pynvml
from cuda.bindings import driver as cuda

MIB = 1 << 20
OUT_OF_MEMORY = cuda.CUresult.CUDA_ERROR_OUT_OF_MEMORY
ON_CARD = cuda.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
PINNED = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
BYTE = cuda.CUarray_format.CU_AD_FORMAT_UNSIGNED_INT8

# Runs for the nanoseconds in its argument. It does not count the gaps in which another process has the card.
SPIN = b""".version 6.0
.target sm_35
.address_size 64
.visible .entry spin(.param .u64 ns) {
    .reg .s64 left, last, now, step;
    .reg .pred done, ours;
    ld.param.u64 left, [ns];
    mov.u64 last, %globaltimer;
AGAIN:
    setp.le.s64 done, left, 0;
    @done ret;
    mov.u64 now, %globaltimer;
    sub.s64 step, now, last;
    mov.s64 last, now;
    setp.lt.s64 ours, step, 100000;
    @ours sub.s64 left, left, step;
    bra AGAIN;
}
\0"""


def ok(answer):
    assert answer[0] == cuda.CUresult.CUDA_SUCCESS, answer[0]
    return answer[1] if len(answer) == 2 else answer[1:]


def start(device=0):
    ok(cuda.cuInit(0))
    ok(cuda.cuCtxSetCurrent(ok(cuda.cuDevicePrimaryCtxRetain(device))))


def free():
    return ok(cuda.cuMemGetInfo())[0]


def most():
    """More than half of what is left, so that a second such allocation cannot fit."""
    return free() * 6 // 10 // (64 * MIB) * (64 * MIB)


def fork(work):
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def capture(record):
    stream = ok(cuda.cuStreamCreate(0))
    ok(cuda.cuStreamBeginCapture(stream, cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    record(stream)
    return ok(cuda.cuStreamEndCapture(stream))


def fill(value, **fields):
    for name, field in fields.items():
        setattr(value, name, field)
    return value


def on_card(properties):
    fill(properties.location, type=ON_CARD, id=0)
    return properties


def physical(size):
    return cuda.cuMemCreate(size, on_card(fill(cuda.CUmemAllocationProp(), type=PINNED)), 0)


def from_pool(size):
    pool = ok(cuda.cuMemPoolCreate(on_card(fill(cuda.CUmemPoolProps(), allocType=PINNED))))
    return cuda.cuMemAllocFromPoolAsync(size, pool, 0)


def free_in_order(pointer):
    ok(cuda.cuMemFreeAsync(pointer, 0))
    return cuda.cuCtxSynchronize()


def graph_with_memory(size):
    def record(stream):
        for _ in range(2):  # Never both at once, so it takes the room of one.
            ok(cuda.cuMemFreeAsync(ok(cuda.cuMemAllocAsync(size, stream)), stream))

    return cuda.cuGraphInstantiate(capture(record), 0)


def built_graph(size):
    wanted = fill(cuda.CUDA_MEM_ALLOC_NODE_PARAMS(), bytesize=size)
    on_card(fill(wanted.poolProps, allocType=PINNED))
    node = ok(cuda.cuGraphAddMemAllocNode(graph := ok(cuda.cuGraphCreate(0)), None, 0, wanted))
    ok(cuda.cuGraphAddMemFreeNode(graph, [node], 1, wanted.dptr))
    return cuda.cuGraphInstantiate(graph, 0)


def flat(size):
    return fill(cuda.CUDA_ARRAY_DESCRIPTOR(), Width=32768, Height=size // 131072, Format=BYTE, NumChannels=4)


def solid(size):
    shape = cuda.CUDA_ARRAY3D_DESCRIPTOR()
    return fill(shape, Width=1024, Height=1024, Depth=size // (4 * MIB), Format=BYTE, NumChannels=4)


ROUTES = {
    "plain": (cuda.cuMemAlloc, cuda.cuMemFree),
    "pitched": (lambda size: cuda.cuMemAllocPitch(MIB, size // MIB, 4), cuda.cuMemFree),
    "managed": (lambda size: cuda.cuMemAllocManaged(size, 1), cuda.cuMemFree),
    "in order": (lambda size: cuda.cuMemAllocAsync(size, 0), free_in_order),
    "from a pool": (from_pool, free_in_order),
    "physical": (physical, cuda.cuMemRelease),
    "array": (lambda size: cuda.cuArrayCreate(flat(size)), cuda.cuArrayDestroy),
    "3D array": (lambda size: cuda.cuArray3DCreate(solid(size)), cuda.cuArrayDestroy),
    "mipmapped array": (lambda size: cuda.cuMipmappedArrayCreate(solid(size), 1), cuda.cuMipmappedArrayDestroy),
    "captured graph": (graph_with_memory, cuda.cuGraphExecDestroy),
    "built graph": (built_graph, cuda.cuGraphExecDestroy),
}


def cuda_and_nvml_show_the_share(share):
    start()
    assert ok(cuda.cuMemGetInfo())[1] == ok(cuda.cuDeviceTotalMem(0)) == share
    assert 0 < (before := free()) < share, "the context is charged"
    pointer = ok(cuda.cuMemAlloc(63 * MIB))
    assert free() == before - 64 * MIB
    ok(cuda.cuMemcpyHtoD(pointer, b"drover", 6))
    ok(cuda.cuMemcpyDtoH(back := bytearray(6), pointer, 6))
    assert back == b"drover"
    pynvml.nvmlInit()
    for version in (None, pynvml.nvmlMemory_v2):
        memory = pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0), version)
        assert (memory.total, memory.used, memory.free) == (share, share - free(), free())


def every_route_stops_at_the_share(share):
    start()
    before, size = free(), most()
    for name, (allocate, release) in ROUTES.items():
        held = allocate(size)
        assert not held[0], (name, held[0])
        assert free() == before - size, name
        assert allocate(size)[0] == cuda.cuMemAlloc(size)[0] == OUT_OF_MEMORY, name
        ok(release(held[1]))
        assert free() == before, name


def mapped_memory_outlasts_its_handle(share):
    start()
    before = free()
    address = int(ok(cuda.cuMemAddressReserve(128 * MIB, 0, 0, 0)))
    for half in (address, address + 64 * MIB):
        handle = ok(physical(64 * MIB))
        ok(cuda.cuMemMap(half, 64 * MIB, 0, handle, 0))
        ok(cuda.cuMemRelease(handle))
    assert free() == before - 128 * MIB
    again = ok(cuda.cuMemRetainAllocationHandle(address))
    ok(cuda.cuMemUnmap(address, 128 * MIB))
    assert free() == before - 64 * MIB
    ok(cuda.cuMemRelease(again))
    assert free() == before


def a_context_takes_its_memory_along(share):
    start()
    before = free()
    other = ok(cuda.cuCtxCreate(None, 0, 0))
    assert free() < before
    ok(cuda.cuMemAlloc(most()))
    ok(cuda.cuCtxDestroy(other))
    assert free() == before
    ok(cuda.cuMemAlloc(size := most()))
    ok(cuda.cuDevicePrimaryCtxRetain(0))
    ok(cuda.cuDevicePrimaryCtxRelease(0))
    assert free() == before - size, "it is still retained once"
    ok(cuda.cuDevicePrimaryCtxReset(0))
    start()
    assert free() == before


def mistakes_get_the_drivers_answer_and_cost_nothing(share):
    invalid = cuda.CUresult.CUDA_ERROR_INVALID_VALUE
    assert cuda.cuMemAlloc(MIB)[0] == cuda.CUresult.CUDA_ERROR_NOT_INITIALIZED
    ok(cuda.cuInit(0))
    assert cuda.cuMemAlloc(MIB)[0] == cuda.CUresult.CUDA_ERROR_INVALID_CONTEXT
    start()
    before = free()
    ok(cuda.cuMemFree(pointer := ok(cuda.cuMemAlloc(64 * MIB))))
    assert cuda.cuMemFree(pointer)[0] == cuda.cuMemFree(0x1000)[0] == invalid
    assert cuda.cuMemAlloc(0)[0] == cuda.cuMemAllocManaged(64 * MIB, 99)[0] == physical(64 * MIB + 1)[0] == invalid
    assert cuda.cuMemAlloc(2**64 - 1)[0] == cuda.cuMemAllocPitch(2**40, 2**40, 4)[0] == OUT_OF_MEMORY
    assert free() == before


def racing_processes_cannot_pass_it_together_and_death_returns_all(share):
    (go, set_off), (told, tell) = os.pipe(), os.pipe()
    piece = 2 * MIB

    def race():
        start()
        os.write(tell, b"%8d" % 0)
        os.read(go, 1)
        os.write(tell, b"%8d" % sum(not cuda.cuMemAlloc(piece)[0] for _ in range(share // piece)))
        signal.pause()

    racers = [fork(race) for _ in range(2)]
    os.close(tell)
    try:
        start()
        assert [int(os.read(told, 8)) for _ in racers] == [0, 0]
        room = free()
        os.write(set_off, b"go")
        assert sum(int(os.read(told, 8)) for _ in racers) == room // piece
        assert cuda.cuMemAlloc(piece)[0] == OUT_OF_MEMORY
    finally:
        for pid in racers:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    ok(cuda.cuMemAlloc(room + piece))


def only_allocator_type_1_goes_beyond_it(share):
    def beyond(setting, allowed):
        os.environ["CGPU_MEM_ALLOCATOR_TYPE"] = setting
        start()
        before = free()
        for name in ("plain", "pitched", "managed", "in order", "from a pool"):
            allocate, release = ROUTES[name]
            held = allocate(share + 64 * MIB)
            assert held[0] == (0 if allowed else OUT_OF_MEMORY), (setting, name, held[0])
            assert free() == before
            if allowed:
                ok(cuda.cuMemsetD8(int(held[1]) + share, 7, 16))
                ok(release(held[1]))

    for case in (("1", True), ("\u201c1\u201d", True), ("0", False), ("\u201c0\u201d", False), ("10", False)):
        assert os.waitpid(fork(lambda case=case: beyond(*case)), 0)[1] == 0, case


CHECKS = (
    cuda_and_nvml_show_the_share,
    every_route_stops_at_the_share,
    mapped_memory_outlasts_its_handle,
    a_context_takes_its_memory_along,
    mistakes_get_the_drivers_answer_and_cost_nothing,
    racing_processes_cannot_pass_it_together_and_death_returns_all,
    only_allocator_type_1_goes_beyond_it,
)


def check(share):
    """Each in a process of its own, with a line for its verdict."""
    for each in CHECKS:
        failed = os.waitpid(fork(lambda each=each: each(share)), 0)[1]
        print("FAILED" if failed else "passed", each.__name__, flush=True)


def launcher(way, ns):
    """A call that queues so many nanoseconds of work."""
    spin = ok(cuda.cuModuleGetFunction(ok(cuda.cuModuleLoadData(SPIN)), b"spin"))
    arguments, tenth = (((each,), (ctypes.c_uint64,)) for each in (ns, ns // 10))
    if way == "graph":
        graph = capture(lambda on: [ok(cuda.cuLaunchKernel(spin, *[1] * 6, 0, on, tenth, 0)) for _ in range(10)])
        ok(cuda.cuGraphAddChildGraphNode(outer := ok(cuda.cuGraphCreate(0)), None, 0, graph))
        ready = ok(cuda.cuGraphInstantiate(outer, 0))
        return lambda: cuda.cuGraphLaunch(ready, 0)
    if way == "cooperative":
        return lambda: cuda.cuLaunchCooperativeKernel(spin, *[1] * 6, 0, 0, arguments)
    shape = {f"{part}Dim{axis}": 1 for part in ("grid", "block") for axis in "XYZ"}
    if way == "multi-device":
        pointers = (ctypes.c_void_p * 1)(ctypes.addressof(length := ctypes.c_uint64(ns)))
        one = fill(cuda.CUDA_LAUNCH_PARAMS(), function=spin, kernelParams=ctypes.addressof(pointers), **shape)
        one.hStream = ok(cuda.cuStreamCreate(0))
        return lambda kept=(pointers, length): cuda.cuLaunchCooperativeKernelMultiDevice([one], 1, 0)
    if way == "configured":
        config = fill(cuda.CUlaunchConfig(), **shape)
        return lambda: cuda.cuLaunchKernelEx(config, spin, arguments, 0)
    return lambda: cuda.cuLaunchKernel(spin, *[1] * 6, 0, 0, arguments, 0)


def burn(share, way, seconds, microseconds="5000", batch="20", device="0"):
    """Work as hard as it may, and print the percentage of the card's time that it got."""
    start(int(device))
    launch, done, began = launcher(way, int(microseconds) * 1000), 0, time.monotonic()
    while time.monotonic() - began < float(seconds):
        for _ in range(int(batch)):
            ok(launch())
        ok(cuda.cuCtxSynchronize())
        done += int(batch) * int(microseconds)
    print("percent", done / 1e4 / (time.monotonic() - began), flush=True)


def hold(share, mib):
    """Take memory, do all that would move it to the card, and keep it."""
    start()
    pointer = ok(cuda.cuMemAlloc(int(mib) * MIB))
    cuda.cuMemPrefetchAsync(pointer, int(mib) * MIB, fill(cuda.CUmemLocation(), type=ON_CARD, id=0), 0, 0)
    ok(launcher("kernel", 1000)())
    print("holding", flush=True)
    signal.pause()


def bypass(share, mib):
    """Take memory behind the limiter's back, through libc's own dlsym, and keep it."""
    start()
    find = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)(("dlsym", ctypes.CDLL("libc.so.6")))
    allocate = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
    address = find(ctypes.CDLL("libcuda.so.1")._handle, b"cuMemAlloc_v2")
    assert allocate(address)(ctypes.byref(ctypes.c_uint64()), int(mib) * MIB) == 0
    print("holding", flush=True)
    signal.pause()


if __name__ == "__main__":
    globals()[sys.argv[2]](int(sys.argv[1]) * MIB, *sys.argv[3:])
