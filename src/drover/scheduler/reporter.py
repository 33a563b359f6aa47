"""Tells users what gangs are doing, on a budget of writes apart from binds.

What is queued is a gang or a pod, never a text. So changes merge, and each write is worked out from the latest
state, or skipped if the object already says it.
"""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime
from enum import IntEnum, auto
from typing import NoReturn

from drover.engine.cluster import Cluster
from drover.engine.gangs import Gang
from drover.errors import Conflict, DroverError, NotFound
from drover.kube.client import Client, Patch
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.gangs import GangKey
from drover.model.pods import Pod
from drover.model.reasons import Code
from drover.objects.meta import timestamp
from drover.objects.podgroups import UNSCHEDULABLE
from drover.objects.resources import PLUGIN_GROUPS, POD_GROUPS, PODS
from drover.scheduler.bulletin import Bulletin, News
from drover.scheduler.feed import Feed
from drover.scheduler.groupstatus import group_status, plugin_status

RETRY_SECONDS = 5.0
MOST_RENEWED = 1000
TRICKLE_SECONDS = 0.2
# Autoscalers add nodes for pods that are Unschedulable, which would not help these.
_NOT_FOR_NODES = (Code.QUOTA, Code.TURN, Code.DELAYED, Code.QUEUE_CLOSED, Code.QUEUE_RULE)

log = Logger(__name__)

_Subject = GangKey | str  # A PodGroup, or a pod by its UID.


class _Lane(IntEnum):
    """In order of urgency."""

    GROUPS = auto()
    PODS = auto()
    NUMBERS = auto()


class Reporter:
    def __init__(
        self, client: Client, cluster: Cluster, feed: Feed, events: Recorder, budget: Callable[[], float]
    ) -> None:
        self._client = client
        self._cluster = cluster
        self._feed = feed
        self._events = events
        self._budget = budget
        self._bulletin = Bulletin()
        self._lanes: dict[_Lane, dict[_Subject, None]] = {lane: {} for lane in _Lane}
        self._reminders: dict[GangKey, asyncio.TimerHandle] = {}
        self._queued = asyncio.Event()

    def review(self, key: GangKey, *, objects_changed: bool) -> None:
        """Call after the gang had a turn, or its pods or PodGroup changed."""
        gang = self._cluster.gangs.get(key)
        if gang is not None and gang.binding:
            return  # The outcome is a moment away, and brings another review.
        if reminder := self._reminders.pop(key, None):
            reminder.cancel()
        news = self._bulletin.offer(key, gang.reason if gang else None, time.monotonic())
        if not isinstance(news, News):
            loop = asyncio.get_running_loop()
            self._reminders[key] = loop.call_later(news, lambda: self.review(key, objects_changed=False))
            news = News.NONE
        if gang is None or (news is News.NONE and not objects_changed):
            return

        if not key.lone:
            self._queue(_Lane.NUMBERS if news is News.NUMBERS and not objects_changed else _Lane.GROUPS, key)
        if self._bulletin.shown(key):
            for pod in gang.waiting:
                untold = news is News.CODE or self._told(pod) is None
                self._queue(_Lane.PODS if untold else _Lane.NUMBERS, pod.uid)

    async def run(self) -> NoReturn:
        while True:
            await self._queued.wait()
            lane = next((lane for lane in _Lane if self._lanes[lane]), None)
            if lane is None:
                self._queued.clear()
                continue
            subject = next(iter(self._lanes[lane]))
            del self._lanes[lane][subject]
            await asyncio.sleep(self._pause(lane) if await self._report(lane, subject) else 0)

    def _pause(self, lane: _Lane) -> float:
        """With a long line the numbers would be out of date again before all were written, so they only trickle."""
        if lane is _Lane.NUMBERS and len(self._lanes[lane]) > MOST_RENEWED:
            return TRICKLE_SECONDS
        return 1 / self._budget()

    def _queue(self, lane: _Lane, subject: _Subject) -> None:
        self._lanes[lane][subject] = None
        self._queued.set()

    async def _report(self, lane: _Lane, subject: _Subject) -> bool:
        """Whether it took a write."""
        try:
            if isinstance(subject, GangKey):
                return await self._report_group(subject)
            return await self._report_pod(subject, with_event=lane is _Lane.PODS)
        except (Conflict, NotFound):
            pass  # The object has changed, and its event brings another review.
        except DroverError as error:
            log.warning("cannot write a status", subject=subject, error=error.message)
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self._queue, _Lane.NUMBERS, subject)
        return True

    async def _report_group(self, key: GangKey) -> bool:
        gang, group = self._cluster.gangs.get(key), self._feed.groups.get(key.name, key.namespace)
        if gang is None or gang.binding:
            return False
        if not self._feed.serves(key.namespace) or (gang.pods and not any(pod.ours for pod in gang.pods.values())):
            return False  # Another scheduler's.
        if group is None:
            return await self._report_plugin_group(gang)
        reason = self._bulletin.shown(key)
        if gang.reason and not reason:
            return False  # Its pods are still being created.
        status = group_status(gang, reason, group.status, datetime.now(UTC).replace(microsecond=0))
        if status == group.status:
            return False

        body = {"metadata": {"resourceVersion": group.metadata.resource_version}, "status": status}
        await self._client.patch(POD_GROUPS, key.name, body, namespace=key.namespace)
        before = group.status.holding(UNSCHEDULABLE)
        if reason and (before is None or before.reason != reason.code):
            self._events.record(POD_GROUPS, group.metadata, reason.code, str(reason), "Warning")
        return True

    async def _report_plugin_group(self, gang: Gang) -> bool:
        namespace, name, _ = gang.key
        group = self._feed.plugin_groups.get(name, namespace)
        if group is None or (status := plugin_status(gang, group.status)) == group.status:
            return False
        await self._client.patch(PLUGIN_GROUPS, name, {"status": status}, namespace=namespace, subresource="status")
        return True

    async def _report_pod(self, uid: str, *, with_event: bool) -> bool:
        pod = self._cluster.pods.get(uid)
        if pod is None or not pod.waits or (pod.obstacle and pod.obstacle.code is Code.GATED):
            return False  # The API server gives a gated pod a condition of its own.
        reason, found = self._bulletin.shown(pod.gang), self._feed.pods.get(pod.name, pod.namespace)
        told = self._told(pod)
        lapsed = bool(pod.nominated) and pod.gang not in self._cluster.holds
        if reason is None or found is None or (told == str(reason) and not lapsed):
            return False

        word = reason.code.value if reason.code in _NOT_FOR_NODES else "Unschedulable"
        condition = {"type": "PodScheduled", "status": "False", "reason": word, "message": str(reason)}
        if told is None:
            condition["lastTransitionTime"] = timestamp(datetime.now(UTC))
        # Conditional, so that it cannot land after a Binding.
        body = {
            "metadata": {"resourceVersion": found.metadata.resource_version},
            "status": {"conditions": [condition]} | ({"nominatedNodeName": None} if lapsed else {}),
        }
        await self._client.patch(
            PODS, pod.name, body, namespace=pod.namespace, subresource="status", how=Patch.STRATEGIC
        )
        if with_event:
            self._events.record(PODS, found.metadata, "FailedScheduling", str(reason), "Warning")
        return True

    def _told(self, pod: Pod) -> str | None:
        """The sentence on the pod now."""
        found = self._feed.pods.get(pod.name, pod.namespace)
        conditions = found.status.conditions if found else ()
        return next((c.message for c in conditions if c.type == "PodScheduled" and c.reason != "SchedulingGated"), None)
