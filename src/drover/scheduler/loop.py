"""The scheduler: watches feed the engine, and its plans become bindings and reasons."""

import asyncio
from collections.abc import Collection, Sequence
from typing import NoReturn

from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.kube.client import Client
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.gangs import GangKey
from drover.scheduler.binder import Binder
from drover.scheduler.bulletin import REFRESH_SECONDS
from drover.scheduler.feed import Feed
from drover.scheduler.provisioning import Provisioning
from drover.scheduler.release import Releaser
from drover.scheduler.reporter import Reporter

COMPONENT = "drover-scheduler"

log = Logger(__name__)


class Scheduler:
    """Serves one term as leader. It keeps nothing that it cannot learn again by listing."""

    def __init__(
        self, client: Client, names: Collection[str], *, release_after: float, network_labels: Sequence[str] = ()
    ) -> None:
        self._cluster = cluster = Cluster()
        cluster.nodes.network.set_labels(network_labels)
        self._events = events = Recorder(client, COMPONENT)
        self._feed = feed = Feed(client, cluster, frozenset(names), self._notify)
        self._binder = Binder(client, cluster, events, self._notify)
        self._provisioning = Provisioning(client, cluster, feed, self._notify)
        self._reporter = Reporter(client, cluster, feed, events)
        self._releaser = Releaser(client, cluster, feed, events, self._notify, release_after)
        self._due = asyncio.Event()
        self._outdated = asyncio.Event()
        self._changed: set[GangKey] = set()

    async def run(self) -> None:
        await self._feed.check_installed()
        async with asyncio.TaskGroup() as tasks:
            await self._feed.start(tasks)
            log.info("scheduling", nodes=int(self._cluster.nodes.present.sum()), pods=len(self._cluster.pods))
            for work in (self._binder.run(), self._reporter.run(), self._events.run(), self._refresh_reasons()):
                tasks.create_task(work)
            while True:
                await self._due.wait()
                self._due.clear()
                self._cycle(tasks)

    def _notify(self, gang: GangKey | None) -> None:
        if gang is not None:
            self._changed.add(gang)
        self._due.set()

    def _cycle(self, tasks: asyncio.TaskGroup) -> None:
        """It never awaits, so no event can come between a decision and its reservation."""
        plan = schedule(self._cluster)
        self._binder.submit(self._provisioning.hold_back(plan.placements, tasks))

        changed, self._changed = self._changed, set()
        changed.update(placement.pod.gang for placement in plan.placements)
        for key in changed:
            self._reporter.review(key, objects_changed=True)
            if not key.lone:
                self._releaser.review(key, tasks)
        for key, reason in plan.reasons.items():
            log.debug("waiting", gang=key, code=reason.code, reason=reason)
            if key not in changed:
                self._reporter.review(key, objects_changed=False)
        if self._cluster.line.outdated:
            self._outdated.set()

    async def _refresh_reasons(self) -> NoReturn:
        """Parked gangs get no turn from changes that cannot help them, so their numbers age. At rest, this sleeps."""
        while True:
            await self._outdated.wait()
            await asyncio.sleep(REFRESH_SECONDS)
            self._outdated.clear()
            self._cluster.line.wake_all()
            self._due.set()
