"""Holds a placed gang's room while its WaitForFirstConsumer claims are bound.

Afterwards the gang is placed anew, since only then is it known from where its volumes can be reached.
"""

import asyncio
import contextlib
from collections.abc import Sequence

from drover.engine.cluster import Cluster
from drover.engine.orders import volume_orders
from drover.engine.transaction import Placement
from drover.errors import Conflict, DroverError
from drover.kube.client import Client
from drover.logs import Logger
from drover.model.gangs import GangKey
from drover.model.pods import Pod
from drover.model.reasons import Code, Reason
from drover.model.volumes import VolumeOrder
from drover.objects.meta import Json
from drover.objects.resources import CLAIMS, VOLUMES
from drover.objects.volumes import SELECTED_NODE
from drover.scheduler.feed import Feed, Notify

HOLD_SECONDS = 30.0
RECHECK_SECONDS = 0.1
RETRY_SECONDS = 2.0
_LONGEST_QUOTE = 500
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"  # Lets Kubernetes undo a binding that loses a race.

log = Logger(__name__)


class Provisioning:
    def __init__(self, client: Client, cluster: Cluster, feed: Feed, notify: Notify) -> None:
        self._client = client
        self._cluster = cluster
        self._feed = feed
        self._notify = notify

    def hold_back(self, placements: list[Placement], tasks: asyncio.TaskGroup) -> list[Placement]:
        """Returns the placements of the gangs that can be bound now."""
        unbound = self._cluster.storage.unbound
        held: dict[GangKey, list[Pod]] = {p.pod.gang: [] for p in placements if p.pod.claims and unbound(p.pod)}
        if not held:
            return placements
        for placement in placements:
            held.get(placement.pod.gang, []).append(placement.pod)
        for key, pods in held.items():
            tasks.create_task(self._hold(key, pods, volume_orders(self._cluster, pods)))
        return [placement for placement in placements if placement.pod.gang not in held]

    async def _hold(self, key: GangKey, pods: Sequence[Pod], orders: Sequence[VolumeOrder]) -> None:
        # The pause keeps a further member from being bound alone beside those that are held.
        with self._cluster.paused(key, Reason(Code.VOLUME, "Its claims are being bound.")):
            failure = await self._fulfil(orders, pods)
        for pod in pods:
            self._cluster.unreserve(pod.uid)
        if failure:
            with self._cluster.paused(key, Reason(Code.VOLUME, failure)):
                self._notify(key)
                await asyncio.sleep(RETRY_SECONDS)
        self._notify(key)

    async def _fulfil(self, orders: Sequence[VolumeOrder], pods: Sequence[Pod]) -> str | None:
        """Returns what went wrong, if the gang should wait a little before it tries again."""
        sent: dict[VolumeOrder, str] = {}
        for order in orders:
            try:
                sent[order] = await self._send(order)
            except DroverError as error:
                log.warning("cannot bind a claim", claim=f"{order.namespace}/{order.claim}", error=error.message)
                return f"The claim {order.claim} was not bound: {error.message[:_LONGEST_QUOTE].rstrip('.')}."

        with contextlib.suppress(TimeoutError):  # The claims then say that they wait, and the room serves others.
            async with asyncio.timeout(HOLD_SECONDS):
                while all(pod.uid in self._cluster.pods for pod in pods) and any(map(self._is_pending, orders)):
                    if refused := next((each for each in orders if self._is_refused(each, sent[each])), None):
                        return f"The provisioner of the claim {refused.claim} turned down node {refused.node}."
                    await asyncio.sleep(RECHECK_SECONDS)
        return None

    async def _send(self, order: VolumeOrder) -> str:
        """Returns the version that the claim had. Each write is conditional, so it overrides nobody's choice."""
        claim, volume = (
            self._feed.storage.claims.get(order.claim, order.namespace),
            self._feed.storage.volumes.get(order.volume),
        )
        if claim is None or (order.volume and not (volume and volume.read().available)):
            raise Conflict("It or its volume has just changed.")
        about = claim.metadata
        if volume:
            metadata = {
                "resourceVersion": volume.metadata.resource_version,
                "annotations": {_BOUND_BY_CONTROLLER: "yes"},
            }
            reference = {"kind": CLAIMS.kind, "namespace": about.namespace, "name": about.name, "uid": about.uid}
            await self._client.patch(VOLUMES, order.volume, {"metadata": metadata, "spec": {"claimRef": reference}})
        elif SELECTED_NODE not in about.annotations:
            body: Json = {"resourceVersion": about.resource_version, "annotations": {SELECTED_NODE: order.node}}
            await self._client.patch(CLAIMS, order.claim, {"metadata": body}, namespace=order.namespace)
        return about.resource_version

    def _is_pending(self, order: VolumeOrder) -> bool:
        claim = self._cluster.storage.claims.get((order.namespace, order.claim))
        return claim is not None and not (claim.volume or claim.terminating)

    def _is_refused(self, order: VolumeOrder, version: str) -> bool:
        """A provisioner removes the annotation to ask for another node."""
        claim = self._feed.storage.claims.get(order.claim, order.namespace)
        if order.volume or claim is None or not self._is_pending(order):
            return False
        return claim.metadata.resource_version != version and SELECTED_NODE not in claim.metadata.annotations
