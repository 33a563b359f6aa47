"""Binds a pod to the node that kube-scheduler chose, with cards that no other extender has given out."""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable
from weakref import WeakValueDictionary

from drover.engine.room import Supply
from drover.errors import Conflict, DroverError, NotFound, Unreachable
from drover.kube.client import Client
from drover.model.cards import Assignment, pod_use
from drover.model.pods import Pod, Shape
from drover.objects.assignment import binding_annotations
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.resources import PODS
from drover.scheduler.extender.accounts import Accounts
from drover.scheduler.extender.advice import cards_only, has_room, supposing, why_not
from drover.scheduler.extender.bookings import Booking, Bookings
from drover.scheduler.extender.protocol import Bind

LAPSE_SECONDS = 60  # For a booking whose pod was never bound. The API server gives up on a write within that time.
_TRIES = 20
_LONGEST_PAUSE_SECONDS = 0.1


class Binder:
    def __init__(
        self, client: Client, accounts: Accounts, bookings: Bookings, clock: Callable[[], float] = time.time
    ) -> None:
        self._client = client
        self._accounts = accounts
        self._bookings = bookings
        self._clock = clock
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # Only to spare conflicts.

    async def bind(self, request: Bind) -> None:
        """Raises DroverError. kube-scheduler then tries the pod again."""
        name = f"{request.namespace[:63]}/{request.name[:253]}"
        pod = self._accounts.pods.get(request.uid)
        if pod is None or (pod.namespace, pod.name) != (request.namespace, request.name):
            pod = await self._fetch(request.namespace, request.name, request.uid)
        if pod is None:
            raise NotFound(f"There is no pod {name} with the UID {request.uid[:64]}.")
        if pod.node == request.node:
            return
        if pod.node:
            raise Conflict(f"Pod {name} is bound to {pod.node} already.")

        cards = await self._book(pod, request.node) if pod.shape.demands else None
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {
                "name": pod.name,
                "uid": pod.uid,
                "annotations": binding_annotations(cards, pod.shape.demands) if cards else {},
            },
            "target": {"kind": "Node", "name": request.node},
        }
        try:
            await self._client.post(PODS, pod.name, "binding", binding, namespace=pod.namespace)
        except (Unreachable, Conflict):
            raise  # This Binding, or another extender's for the same pod, may have landed.
        except DroverError:
            if cards:
                await self._cancel(pod.uid, request.node)
            raise

    async def _book(self, pod: Pod, node: str) -> Assignment | None:
        """None where no agent lists the node's cards."""
        async with self._turns.setdefault(node, asyncio.Lock()):
            for _ in range(_TRIES):
                sheet = await self._bookings.read(node)
                stands = await asyncio.gather(*(self._stands(*each, node) for each in sheet.bookings.items()))
                standing = {uid: each for (uid, each), kept in zip(sheet.bookings.items(), stands, strict=True) if kept}
                cards = standing[pod.uid].cards if pod.uid in standing else self._choose(pod, node, standing)
                if not cards:
                    return None
                booking = Booking(
                    pod.namespace, pod.name, dict(cards), pod_use(cards, pod.shape.demands), self._clock()
                )
                with contextlib.suppress(Conflict):
                    await self._bookings.write(sheet, standing | {pod.uid: booking}, self._accounts.node_uid(node))
                    return cards
                await asyncio.sleep(random.uniform(0, _LONGEST_PAUSE_SECONDS))
        raise Conflict(f"Other extenders booked cards on {node} first, {_TRIES} times.")

    def _choose(self, pod: Pod, node: str, bookings: dict[str, Booking]) -> Assignment | None:
        nodes, shape = self._accounts.nodes, cards_only(pod.shape)
        host = nodes.hosts.get(node)
        if host is None or host.node is None:
            raise NotFound(f"The extender knows no node {node[:253]}.")
        unseen = [
            Pod(uid=uid, namespace=each.namespace, name=each.name, shape=Shape(requests=()), node=node, cards=each.use)
            for uid, each in bookings.items()
            if uid not in host.pods
        ]
        with supposing(nodes, come=unseen):
            if not has_room(nodes, shape, node):
                raise Conflict(f"The cards of {node} have no room now. {why_not(Supply(nodes), shape, host.row)}.")
            return host.pick_cards(shape)

    async def _stands(self, uid: str, booking: Booking, node: str) -> bool:
        """A booking stays while its pod runs there, since another extender's watch may be further behind."""
        pod = self._accounts.pods.get(uid)
        if pod is None or not pod.node:
            pod = await self._fetch(booking.namespace, booking.name, uid)
        if pod is None or pod.finished:
            return False
        return pod.node == node if pod.node else self._clock() - booking.made < LAPSE_SECONDS

    async def _fetch(self, namespace: str, name: str, uid: str) -> Pod | None:
        try:
            found = await self._client.get(PODS, name, namespace=namespace, into=PodObject)
        except NotFound:
            return None
        return read_pod(found, ()) if found.metadata.uid == uid else None

    async def _cancel(self, uid: str, node: str) -> None:
        with contextlib.suppress(DroverError):  # It lapses in any case.
            sheet = await self._bookings.read(node)
            others = {other: booking for other, booking in sheet.bookings.items() if other != uid}
            await self._bookings.write(sheet, others, self._accounts.node_uid(node))
