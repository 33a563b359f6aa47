"""Tells the pods on a drained node when they will be moved: in a condition, which their job shows, and an event."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NoReturn

from drover.engine.cluster import Cluster
from drover.errors import Conflict, DroverError, NotFound
from drover.kube.client import Client, Patch
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.pods import Pod
from drover.model.reasons import Code
from drover.objects.drains import WARNING_CONDITION
from drover.objects.meta import Meta, timestamp
from drover.objects.resources import PODS
from drover.scheduler.evictor import RETRY_SECONDS
from drover.scheduler.feed import Feed

log = Logger(__name__)


class Warner:
    def __init__(self, client: Client, cluster: Cluster, feed: Feed, events: Recorder) -> None:
        self._client = client
        self._cluster = cluster
        self._feed = feed
        self._events = events
        self._told: dict[str, str] = {}  # By UID, what stands on each pod.
        self._to_tell: dict[str, str] = {}
        self._due = asyncio.Event()

    def take_over(self) -> None:
        """Call before the first cycle, which renews those warnings that still hold."""
        for pod in self._feed.pods.values():
            for condition in pod.status.conditions:
                if (condition.type, condition.status) == (WARNING_CONDITION, "True"):
                    self._told[pod.metadata.uid] = condition.message
        self.post(dict.fromkeys(self._told, ""))

    def post(self, warnings: Mapping[str, str]) -> None:
        """By UID. An empty one takes a warning back."""
        if warnings:
            self._to_tell.update(warnings)
            self._due.set()

    async def run(self) -> NoReturn:
        pods = self._cluster.pods
        while True:
            await self._due.wait()
            self._due.clear()
            while self._to_tell:
                uid, warning = self._to_tell.popitem()
                pod = pods.get(uid)
                if pod and pod.holds and not pod.terminating and warning != self._told.get(uid, ""):
                    await self._tell(pod, warning)
            self._told = {uid: warning for uid, warning in self._told.items() if warning and uid in pods}

    async def _tell(self, pod: Pod, warning: str) -> None:
        condition = {
            "type": WARNING_CONDITION,
            "status": str(bool(warning)),
            "reason": Code.MAINTENANCE,
            "message": warning,
            "lastTransitionTime": timestamp(datetime.now(UTC)),
        }
        body = {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
        try:
            await self._client.patch(
                PODS, pod.name, body, namespace=pod.namespace, subresource="status", how=Patch.STRATEGIC
            )
        except (NotFound, Conflict):
            return
        except DroverError as error:
            log.warning("cannot warn a pod", pod=f"{pod.namespace}/{pod.name}", error=error.message)
            self._to_tell = {pod.uid: warning} | self._to_tell  # After the others.
            await asyncio.sleep(RETRY_SECONDS)
            return
        self._told[pod.uid] = warning
        about = Meta(name=pod.name, namespace=pod.namespace, uid=pod.uid)
        if warning:
            self._events.record(PODS, about, Code.MAINTENANCE, warning, "Warning")
        else:
            self._events.record(PODS, about, "MaintenanceCalledOff", "It will not be moved after all.")
