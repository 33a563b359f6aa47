"""A scheduler with 10,000 two-pod jobs that cannot start: what it uses at rest, and how soon it binds one that can."""

import asyncio
import time
from contextlib import aclosing
from typing import NamedTuple

from benchmarks.race import scenes
from benchmarks.race.contenders import OURS, Contender, running
from benchmarks.race.heats import PATIENCE_SECONDS
from benchmarks.race.server import Server
from benchmarks.race.store import NAMESPACE, Store
from drover.engine.line import REFRESH_SECONDS
from drover.objects.resources import POD_GROUPS, PODS
from drover.objects.spellings import NVIDIA_GPU

JOBS = 10_000
REST_SECONDS = 8
ARRIVALS = 10
FEW = 20
_SIZE = 2


class Load(NamedTuple):
    core_percent: float
    writes_a_second: float


class Backlog(NamedTuple):
    at_rest: Load
    renewing: Load  # New jobs have taken cards, so the numbers in every reason are out of date.
    seconds_to_bind: list[float]
    seconds_with_few: list[float]
    peak_mib: float


async def run_backlog(server: Server, nodes: int) -> Backlog:
    """With a few jobs as the baseline, and then with all. A card of each node is taken, and each pod wants eight."""
    store, group, pod = server.store, scenes.group_name(FEW - 1), scenes.pod_name(FEW * _SIZE - 1)
    await scenes.add_running(store, nodes, with_a_card=1, without=0)
    await scenes.add_waiting(store, FEW * _SIZE, {NVIDIA_GPU: scenes.CARDS}, gang=_SIZE)
    async with running(OURS, server) as drover, asyncio.timeout(PATIENCE_SECONDS):
        await _until_calm(drover, store)
        told_group, told_pod = await store.read(POD_GROUPS, group), await store.read(PODS, pod)
        with_few = [await _time_arrival(server, f"new-early-{number}") for number in range(ARRIVALS)]
    for resource in (PODS, POD_GROUPS):
        await store.clear(resource, "new-")

    # Writing every job's reason would take ten minutes, so the rest are copies of a job that has one.
    numbers = range(FEW * _SIZE, JOBS * _SIZE)
    copies = [{pod: scenes.pod_name(number), group: scenes.group_name(number // _SIZE)} for number in numbers]
    await store.copy(told_group, copies[::_SIZE])
    await store.copy(told_pod, copies)
    await store.settle(POD_GROUPS, copies[-1][group])
    await store.settle(PODS, copies[-1][pod])
    async with running(OURS, server) as drover, asyncio.timeout(PATIENCE_SECONDS):
        await _until_calm(drover, store)
        at_rest = await _load(drover, store, REST_SECONDS)
        waits = [await _time_arrival(server, f"new-late-{number}") for number in range(ARRIVALS)]
        await asyncio.sleep(REFRESH_SECONDS - 2)
        backlog = Backlog(at_rest, await _load(drover, store, REST_SECONDS), waits, with_few, drover.peak_mib())
    await scenes.clear_waiting(store)
    await store.clear(PODS)
    return backlog


async def _until_calm(drover: Contender, store: Store) -> None:
    """Until it has gone through them all and writes only its lease, or has had its chance to."""
    await drover.ready.wait()
    for _ in range(15):
        load = await _load(drover, store, 2)
        if load.core_percent < 2 and load.writes_a_second <= 1:
            return


async def _load(drover: Contender, store: Store, seconds: float) -> Load:
    cpu, revision = drover.cpu_seconds(), await store.revision()
    await asyncio.sleep(seconds)
    return Load(100 * (drover.cpu_seconds() - cpu) / seconds, (await store.revision() - revision) / seconds)


async def _time_arrival(server: Server, name: str) -> float:
    """From the first write of its PodGroup and pods until both are bound."""
    binding = asyncio.create_task(_until_bound(server.store, name))
    await asyncio.sleep(0.3)  # etcd takes up to 0.1 s to bring a new watch up to date.
    began = time.perf_counter()
    await server.kube.create(POD_GROUPS, scenes.group(name, _SIZE), namespace=NAMESPACE)
    for member in range(_SIZE):
        body = scenes.pod(f"{name}-{member}", scenes.ONE_CARD, group=name)
        await server.kube.create(PODS, body, namespace=NAMESPACE)
    await binding
    return time.perf_counter() - began


async def _until_bound(store: Store, name: str) -> None:
    bound = set()
    async with aclosing(store.writes(PODS, await store.revision())) as writes:
        async for key, value in writes:
            if f"/{name}-".encode() in key and scenes.NODE_PREFIX.encode() in value:
                bound.add(key)
                if len(bound) == _SIZE:
                    return
