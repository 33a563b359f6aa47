"""Stops running pods: victims of preemption, those on drained nodes, and those past their time limits.

A pod is marked before it is deleted, so that its job knows why, and a new leader can finish what an old one began.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.engine.quantities import span
from drover.errors import Conflict, DroverError, NotFound
from drover.kube.client import Client, Patch
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.disruption import Eviction, Preemption
from drover.model.pods import Pod
from drover.objects import disruptions
from drover.objects.disruptions import CONDITION, DRAINED, OUT_OF_TIME, PREEMPTED
from drover.objects.meta import Json, Meta
from drover.objects.resources import PODS
from drover.scheduler.feed import Feed

IN_FLIGHT = 16
RETRY_SECONDS = 2.0

log = Logger(__name__)


class Evictor:
    def __init__(self, client: Client, cluster: Cluster, feed: Feed, events: Recorder) -> None:
        self._client = client
        self._cluster = cluster
        self._feed = feed
        self._events = events
        self._slots = asyncio.Semaphore(IN_FLIGHT)

    async def carry_out(self, preemption: Preemption) -> None:
        victims = [(pod, eviction) for eviction in preemption.evictions for pod in eviction.pods]
        for eviction in preemption.evictions:
            log.info(
                "preempting",
                victim=eviction.gang,
                pods=len(eviction.pods),
                gang=preemption.gang,
                ground=eviction.ground,
            )
        await _all(self._nominate(seat) for seat in preemption.seats)
        await _all(self.mark(pod, PREEMPTED, eviction.message) for pod, eviction in victims)
        await _all(self.delete(pod, eviction.least_grace) for pod, eviction in victims)

    async def move(self, move: Eviction) -> None:
        log.info("moving off a drained node", gang=move.gang, pods=len(move.pods))
        await _all(self.mark(pod, DRAINED, move.message) for pod in move.pods)
        await _all(self.delete(pod, move.least_grace) for pod in move.pods)

    def take_over(self, tasks: asyncio.TaskGroup, now: float) -> None:
        """Call before the first cycle. A gang of which too many were marked to go on is taken whole."""
        cluster, doomed = self._cluster, {}
        for found in self._feed.pods.values():
            if (pod := cluster.pods.get(found.metadata.uid)) is None:
                continue
            reasons = (DRAINED, PREEMPTED) if pod.ticket and pod.ticket.preemptable else (DRAINED,)
            for condition in found.status.conditions if pod.ours and pod.holds else ():
                if (condition.type, condition.status) == (CONDITION, "True") and condition.reason in reasons:
                    doomed[pod.uid] = pod, (condition.reason, condition.message)
        for pod, _ in doomed.values():
            self._count_as_exiting(pod, now)
        for pod, why in list(doomed.values()):
            gang = cluster.gangs.get(pod.gang) if pod.group else None
            # Members made since are a new attempt's.
            rest = (
                [each for each in gang.pods.values() if each.counts and each.start == pod.start]
                if gang and gang.missing.pods
                else []
            )
            for member in (each for each in rest if each.holds):
                doomed[member.uid] = member, why
                self._count_as_exiting(member, now)
        for pod, why in doomed.values():
            if not pod.terminating:
                tasks.create_task(self._finish(pod, *why))

    async def expire(self, pod: Pod) -> None:
        """A pod that is stopped keeps its logs. One that would be restarted for ever is deleted."""
        limit = span((pod.ticket.end or 0) - pod.ticket.start) if pod.ticket else ""
        await self.mark(pod, OUT_OF_TIME, f"It reached its time limit of {limit}.")
        if pod.life.endless and pod.life.replaced:
            await self.delete(pod)
        else:
            body = {"metadata": {"uid": pod.uid}, "spec": {"activeDeadlineSeconds": 1}}
            await self._insist(pod, lambda: self._client.patch(PODS, pod.name, body, namespace=pod.namespace))

    async def mark(self, pod: Pod, reason: str, message: str) -> None:
        condition = disruptions.condition(reason, message, datetime.now(UTC))
        await self._patch_status(pod, {"conditions": [condition]})
        about = Meta(name=pod.name, namespace=pod.namespace, uid=pod.uid)
        self._events.record(PODS, about, "Preempted" if reason == PREEMPTED else reason, message, "Warning")

    async def delete(self, pod: Pod, least_grace: float = 0) -> None:
        grace = math.ceil(least_grace) if least_grace > pod.life.grace else None
        client = self._client
        await self._insist(
            pod, lambda: client.delete(PODS, pod.name, namespace=pod.namespace, uid=pod.uid, grace_seconds=grace)
        )

    def _count_as_exiting(self, pod: Pod, now: float) -> None:
        if not pod.terminating:
            self._cluster.put_pod(replace(pod, terminating=True, gone_by=now + max(pod.life.grace, self._grace(pod))))

    def _grace(self, pod: Pod) -> float:
        return self._cluster.books.tree.chain(pod.ticket.queue)[0].checkpoint_grace if pod.ticket else 0

    async def _finish(self, pod: Pod, reason: str, message: str) -> None:
        await self.mark(pod, reason, message)
        await self.delete(pod, self._grace(pod))

    async def _nominate(self, seat: Pod) -> None:
        await self._patch_status(seat, {"nominatedNodeName": seat.node}, tries=1)

    async def _patch_status(self, pod: Pod, status: Json, tries: int = 5) -> None:
        """It gives up in the end: a pod that will not be told must still go."""
        body = {"metadata": {"uid": pod.uid}, "status": status}
        client, namespace = self._client, pod.namespace
        await self._insist(
            pod,
            lambda: client.patch(PODS, pod.name, body, namespace=namespace, subresource="status", how=Patch.STRATEGIC),
            tries,
        )

    async def _insist(self, pod: Pod, write: Callable[[], Awaitable[object]], tries: float = math.inf) -> None:
        while tries and (known := self._cluster.pods.get(pod.uid)) and not known.finished:
            try:
                async with self._slots:
                    await write()
            except (NotFound, Conflict):
                return  # It has gone, or been replaced.
            except DroverError as error:
                log.warning("cannot write to a pod", pod=f"{pod.namespace}/{pod.name}", error=error.message)
                tries -= 1
                await asyncio.sleep(RETRY_SECONDS)
            else:
                return


async def _all(writes: Iterable[Awaitable[None]]) -> None:
    await asyncio.gather(*writes)
