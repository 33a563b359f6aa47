"""Releases gangs that stay partly bound. There is no multi-pod bind and no unbind, so their pods are deleted."""

import asyncio
import time
from typing import NamedTuple

from drover.engine.cluster import Cluster
from drover.engine.gangs import Gang, by_role
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.gangs import GangKey
from drover.model.pods import Pod
from drover.model.reasons import Code, Reason
from drover.objects.disruptions import RELEASED
from drover.objects.resources import POD_GROUPS
from drover.scheduler.evictor import Evictor
from drover.scheduler.feed import Feed, Notify
from drover.scheduler.groupstatus import records_start
from drover.scheduler.metrics import RELEASES

RECHECK_SECONDS = 0.5

log = Logger(__name__)


class Patience(NamedTuple):
    """In seconds."""

    starting: float
    mending: float


class Releaser:
    """A gang that was once whole has longer, since it has work to lose, and only while a replacement waits."""

    def __init__(
        self, evictor: Evictor, cluster: Cluster, feed: Feed, events: Recorder, notify: Notify, patience: Patience
    ) -> None:
        self._evictor = evictor
        self._cluster = cluster
        self._feed = feed
        self._events = events
        self._notify = notify
        self._patience = patience
        self._started: set[GangKey] = set()  # The PodGroup's status says so too, but later.
        self._countdowns: dict[GangKey, asyncio.Task[None]] = {}

    def review(self, key: GangKey, tasks: asyncio.TaskGroup) -> None:
        """Call after the gang's pods or PodGroup changed."""
        if self._is_partial(key):
            if key not in self._countdowns:
                self._countdowns[key] = tasks.create_task(self._release_in_time(key))
        elif countdown := self._countdowns.pop(key, None):
            countdown.cancel()

    def _is_partial(self, key: GangKey) -> bool:
        gang = self._cluster.gangs.get(key)
        if gang is None or not any(pod.counts and not pod.reserved for pod in gang.pods.values()):
            self._started.discard(key)
            return False
        if key not in self._started and (_was_bound_whole(gang) or self._records_start(gang)):
            self._started.add(key)
        stuck = key not in self._started or (gang.missing.pods and gang.waiting)
        return bool(stuck and _holding_room(gang))

    async def _release_in_time(self, key: GangKey) -> None:
        cluster, patience = self._cluster, self._patience.mending if key in self._started else self._patience.starting
        await asyncio.sleep(patience)
        while self._is_partial(key) and (cluster.gangs[key].binding or key in cluster.holds):  # noqa: ASYNC110
            await asyncio.sleep(RECHECK_SECONDS)  # It may be about to become whole.
        del self._countdowns[key]  # From here on it is not cancelled: half a release would help nobody.
        if self._is_partial(key):
            await self._release(cluster.gangs[key], patience)
        self._notify(key)

    async def _release(self, gang: Gang, patience: float) -> None:
        minimum = gang.minimum.pods
        message = (
            f"Only {minimum - gang.missing.pods} of the {minimum} pods that the gang needs could be bound "
            f"within {patience:g} s, so it gives their room back."
        )
        log.warning("releasing a partly bound gang", gang=gang.key)
        RELEASES.inc()
        if group := self._feed.groups.get(gang.key.name, gang.key.namespace):
            self._events.record(POD_GROUPS, group.metadata, RELEASED, message, "Warning")
        victims = _holding_room(gang)
        # Until the watch shows them going they count as members, and the rest could be bound beside them.
        with self._cluster.paused(gang.key, Reason(Code.INCOMPLETE, message)):
            for pod in victims:
                await self._evictor.mark(pod, RELEASED, message)
                await self._evictor.delete(pod)
            while {pod.uid for pod in victims} & {pod.uid for pod in _holding_room(gang)}:  # noqa: ASYNC110
                await asyncio.sleep(RECHECK_SECONDS)

    def _records_start(self, gang: Gang) -> bool:
        namespace, name, _ = gang.key
        if group := self._feed.groups.get(name, namespace):
            return records_start(group.status, gang)
        # With nowhere to record it, a gang that has been partial for this long must once have been whole.
        return any(pod.counts and time.time() - pod.start > 10 * self._patience.starting for pod in gang.pods.values())


def _was_bound_whole(gang: Gang) -> bool:
    """Members that have since failed show it as well as those that run."""
    bound = (pod for pod in gang.pods.values() if pod.node and not (pod.reserved or pod.terminating))
    return not gang.minimum.less(by_role(bound)).pods


def _holding_room(gang: Gang) -> list[Pod]:
    return [pod for pod in gang.pods.values() if pod.ours and pod.counts and not (pod.reserved or pod.finished)]
