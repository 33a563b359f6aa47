"""Carries placements out, one write a pod.

A pod's room stays reserved until the watch shows it bound, or a fresh read shows that it is not.
"""

import asyncio
import time
from collections.abc import Iterable
from typing import NoReturn

from drover.engine.cluster import Cluster
from drover.engine.transaction import Placement
from drover.errors import DroverError, NotFound, Unreachable
from drover.kube.client import Client
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.cards import Assignment
from drover.model.pods import Pod
from drover.model.reasons import Code, Reason
from drover.objects.assignment import binding_annotations
from drover.objects.meta import Json, Meta
from drover.objects.podspec import PodObject
from drover.objects.resources import PODS
from drover.objects.terms import TICKET_ANNOTATION, write_ticket
from drover.scheduler.feed import Notify
from drover.scheduler.metrics import BIND_FAILURES, BIND_SECONDS

IN_FLIGHT = 32
RESEND_PAUSES = (0.05, 0.25, 1.0)
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 10.0
_LONGEST_QUOTE = 500

log = Logger(__name__)


class Binder:
    def __init__(self, client: Client, cluster: Cluster, events: Recorder, notify: Notify) -> None:
        self._client = client
        self._cluster = cluster
        self._events = events
        self._notify = notify
        self._queue: asyncio.Queue[tuple[Placement, float]] = asyncio.Queue()  # Each with when it was made.
        self._backoffs: dict[str, float] = {}  # By UID, for pods whose last Binding failed.

    def submit(self, placements: Iterable[Placement]) -> None:
        now = time.monotonic()
        for placement in placements:
            self._queue.put_nowait((placement, now))

    @property
    def behind(self) -> bool:
        """More pods are placed than can be bound at once."""
        return self._queue.qsize() > IN_FLIGHT

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(IN_FLIGHT):
                tasks.create_task(self._work(tasks))

    async def _work(self, tasks: asyncio.TaskGroup) -> NoReturn:
        while True:
            placement, made = await self._queue.get()
            if error := await self._bind(placement, made):
                tasks.create_task(self._recover(placement, made, error))  # Apart, so that it holds up no other pod.

    async def _bind(self, placement: Placement, made: float) -> DroverError | None:
        pod = placement.pod
        if not self._is_reserved(pod):
            return None
        try:
            await self._client.post(PODS, pod.name, "binding", _binding(placement), namespace=pod.namespace)
        except DroverError as error:
            return error
        BIND_SECONDS.observe(time.monotonic() - made)
        self._backoffs.pop(pod.uid, None)
        log.debug("bound", pod=f"{pod.namespace}/{pod.name}", node=pod.node)
        about = Meta(name=pod.name, namespace=pod.namespace, uid=pod.uid)
        self._events.record(PODS, about, "Scheduled", f"Placed on {pod.node}{_with_cards(placement.cards)}.")
        return None

    async def _recover(self, placement: Placement, made: float, error: DroverError) -> None:
        pod = placement.pod
        # With no clear answer the write may have landed, or may yet. Sending the same one again is harmless.
        for pause in RESEND_PAUSES:
            if not isinstance(error, Unreachable):
                break
            await asyncio.sleep(pause)
            again = await self._bind(placement, made)
            if again is None:
                return
            error = again
        if await self._is_unbound(pod):
            log.warning("bind failed", pod=f"{pod.namespace}/{pod.name}", node=pod.node, error=error.message)
            BIND_FAILURES.inc()
            await self._back_off(pod, error)

    async def _is_unbound(self, pod: Pod) -> bool:
        """False if the pod is bound, replaced or going: the watch then ends the reservation."""
        while self._is_reserved(pod):
            try:
                found = await self._client.get(PODS, pod.name, namespace=pod.namespace, into=PodObject)
            except NotFound:
                return False
            except DroverError:
                await asyncio.sleep(RESEND_PAUSES[-1])
                continue
            metadata = found.metadata
            return metadata.uid == pod.uid and not (found.spec.node_name or metadata.deletion_timestamp)
        return False

    async def _back_off(self, pod: Pod, error: DroverError) -> None:
        """Give the room back meanwhile, so that a pod which is always refused keeps it from nobody."""
        self._backoffs = {uid: pause for uid, pause in self._backoffs.items() if uid in self._cluster.pods}
        pause = self._backoffs.get(pod.uid, FIRST_BACKOFF_SECONDS)
        self._backoffs[pod.uid] = min(2 * pause, LONGEST_BACKOFF_SECONDS)
        why = error.message[:_LONGEST_QUOTE].rstrip(".")
        self._cluster.unreserve(pod.uid)
        with self._cluster.paused(pod.gang, Reason(Code.BIND_FAILED, f"Pod {pod.name} was not bound: {why}.")):
            self._notify(pod.gang)
            await asyncio.sleep(pause)
        self._notify(pod.gang)

    def _is_reserved(self, pod: Pod) -> bool:
        known = self._cluster.pods.get(pod.uid)
        return known is not None and known.reserved


def _binding(placement: Placement) -> Json:
    pod = placement.pod
    annotations = binding_annotations(placement.cards, pod.shape.demands) if placement.cards else {}
    if pod.ticket:
        annotations[TICKET_ANNOTATION] = write_ticket(pod.ticket)
    return {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "uid": pod.uid, "annotations": annotations},
        "target": {"kind": "Node", "name": pod.node},
    }


def _with_cards(cards: Assignment | None) -> str:
    indices = sorted({grant.index for grants in (cards or {}).values() for grant in grants})
    if not indices:
        return ""
    return f" with {'card' if len(indices) == 1 else 'cards'} {', '.join(map(str, indices))}"
