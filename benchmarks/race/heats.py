"""One contender binds all the pods that wait."""

import asyncio
import time
from collections import Counter
from contextlib import aclosing
from dataclasses import dataclass

from benchmarks.race import scenes
from benchmarks.race.contenders import KUBE_SCHEDULER, OURS, running
from benchmarks.race.server import Server
from drover.kube.client import Selection
from drover.objects.assignment import read_assignment
from drover.objects.meta import Json
from drover.objects.podspec import PodObject
from drover.objects.resources import PODS

WAITING = 4000
PATIENCE_SECONDS = 240


@dataclass(frozen=True)
class Heat:
    contender: str
    bound_after: list[float]  # For each pod, in seconds from when the contender was ready.
    ready_seconds: float
    cpu_seconds: float
    writes: int
    peak_mib: float

    @property
    def rate(self) -> float:
        return WAITING / self.bound_after[-1]


async def run_heat(server: Server, name: str, limits: Json = scenes.ONE_CARD, *, gang: int = 0) -> Heat:
    store, scheduler = server.store, "default-scheduler" if name == KUBE_SCHEDULER else "drover"
    await scenes.add_waiting(store, WAITING, limits, scheduler=scheduler, gang=gang)
    before, bound = await store.revision(), {}
    async with (
        running(name, server) as contender,
        asyncio.timeout(PATIENCE_SECONDS),
        aclosing(store.writes(PODS, before)) as writes,
    ):
        async for key, value in writes:
            if scenes.NODE_PREFIX.encode() in value:
                contender.note_ready()
                bound.setdefault(key, time.perf_counter() - contender.ready_at)
                if len(bound) == WAITING:
                    break
        heat = Heat(
            name,
            list(bound.values()),
            ready_seconds=contender.ready_at - contender.started,
            cpu_seconds=contender.cpu_seconds() - contender.cpu_when_ready,
            writes=await store.revision() - before,
            peak_mib=contender.peak_mib(),
        )
    if name == OURS:
        await _check_cards(server)
    await scenes.clear_waiting(store)
    return heat


async def _check_cards(server: Server) -> None:
    """Speed counts only if every pod got a card of its node, and no card is overbooked."""
    booked, placed = Counter(), 0
    for pod in await server.kube.list_quickly(PODS, Selection(fields="status.phase=Pending"), into=PodObject):
        for grant in (read_assignment(pod.metadata.annotations) or {}).get("main", ()):
            placed += grant.id.endswith(f"@{pod.spec.node_name}")
            booked[grant.id] += grant.memory_mib or scenes.CARD_MIB
    if placed != WAITING or max(booked.values()) > scenes.CARD_MIB:
        raise SystemExit(f"{placed} of {WAITING} pods have a card, and the fullest are {booked.most_common(3)}.")
