"""The scheduler: watches feed the engine, and its plans become bindings, evictions and reasons."""

import asyncio
import gc
import time
from collections.abc import Collection, Sequence

from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.engine.plan import Plan
from drover.kube.client import Client
from drover.kube.events import WRITES_PER_SECOND, Recorder
from drover.kube.vitals import listing, persist
from drover.logs import Logger
from drover.metrics import offer
from drover.model.gangs import GangKey
from drover.scheduler import metrics
from drover.scheduler.accountant import Accountant
from drover.scheduler.binder import Binder
from drover.scheduler.culprits import Culprits
from drover.scheduler.evictor import Evictor
from drover.scheduler.feed import Confinement, Feed
from drover.scheduler.policies import Policies
from drover.scheduler.provisioning import Provisioning
from drover.scheduler.queries import Queries
from drover.scheduler.queuestatus import QueueReporter
from drover.scheduler.release import Patience, Releaser
from drover.scheduler.reporter import Reporter
from drover.scheduler.warner import Warner

COMPONENT = "drover-scheduler"
_WRITES_PER_SECOND_IN_A_RUSH = 5
OBJECTS_BETWEEN_COLLECTIONS = 50_000

log = Logger(__name__)


class Scheduler:
    """Serves one term as leader. It keeps nothing that it cannot learn again by listing."""

    def __init__(
        self,
        client: Client,
        names: Collection[str],
        *,
        patience: Patience,
        culprits: Culprits,
        usage_days: int,
        confinement: Confinement,
        network_labels: Sequence[str] = (),
        defragment: bool = False,
    ) -> None:
        self._cluster = cluster = Cluster(defragment=defragment)
        cluster.berths.seconds = patience.mending
        cluster.nodes.network.set_labels(network_labels)
        self._events = events = Recorder(client, COMPONENT, self._budget)
        self._feed = feed = Feed(client, cluster, frozenset(names), self._notify, confinement)
        self._policies = Policies(client, cluster, self._notify)
        self._evictor = Evictor(client, cluster, feed, events)
        self._warner = Warner(client, cluster, feed, events)
        self._binder = Binder(client, cluster, events, self._notify)
        self._provisioning = Provisioning(client, cluster, feed, self._notify)
        self._reporter = Reporter(client, cluster, feed, events, self._budget)
        self._queue_reporter = QueueReporter(client, cluster, feed, self._policies.queues)
        self._queries = Queries(client, cluster, frozenset(names))
        self._releaser = Releaser(self._evictor, cluster, feed, events, self._notify, patience)
        self._culprits = culprits
        self._confinement = confinement
        self._accountant = Accountant(client, cluster, feed, usage_days)
        self._due = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None
        self._changed: set[GangKey] = set()

    async def run(self) -> None:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # Little is ever cyclic, and each full collection is a stall.
        async with asyncio.TaskGroup() as tasks:
            with listing():
                await self._feed.check_installed()
                await self._policies.start(tasks)
                await self._feed.start(tasks)
            self._evictor.take_over(tasks, time.time())
            self._warner.take_over()
            log.info("scheduling", nodes=int(self._cluster.nodes.present.sum()), pods=len(self._cluster.pods))
            for worker in (self._binder, self._queries):
                tasks.create_task(worker.run())
            for teller in (self._reporter, self._warner, self._events, self._accountant):
                tasks.create_task(persist(teller.run))
            if not self._confinement.leaves_queues:
                tasks.create_task(persist(self._queue_reporter.run))
            tasks.create_task(offer(lambda: metrics.collect(self._cluster)))
            while True:
                await self._due.wait()
                self._due.clear()
                with metrics.CYCLE_SECONDS.time():
                    self._cycle(tasks)

    def _budget(self) -> float:
        """For events, and again for statuses. Both give way to Bindings."""
        return _WRITES_PER_SECOND_IN_A_RUSH if self._binder.behind else WRITES_PER_SECOND

    def _notify(self, gang: GangKey | None) -> None:
        if gang is not None:
            self._changed.add(gang)
        self._due.set()

    def _cycle(self, tasks: asyncio.TaskGroup) -> None:
        """It never awaits, so no event can come between a decision and its reservation."""
        self._culprits.keep_aside(self._cluster, self._changed, self._due)
        with self._culprits.watching():
            plan = schedule(self._cluster, round(time.time(), 3))
        self._binder.submit(self._provisioning.hold_back(plan.placements, tasks))
        for preemption in plan.preemptions:
            tasks.create_task(self._evictor.carry_out(preemption))
            metrics.count_evictions(preemption.evictions)
        metrics.count_evictions(plan.moves)
        for move in plan.moves:
            tasks.create_task(self._evictor.move(move))
        self._warner.post(plan.warnings)
        for pod in plan.expired:
            tasks.create_task(self._evictor.expire(pod))
        if self._alarm:
            self._alarm.cancel()
        if plan.wake_at is not None:
            self._alarm = asyncio.get_running_loop().call_later(max(0.001, plan.wake_at - time.time()), self._due.set)
        self._report(plan, tasks)

    def _report(self, plan: Plan, tasks: asyncio.TaskGroup) -> None:
        changed, self._changed = self._changed, set()
        changed.update(placement.pod.gang for placement in plan.placements)
        for key in changed:
            self._reporter.review(key, objects_changed=True)
            if not key.lone:
                self._releaser.review(key, tasks)
        for key, reason in plan.reasons.items():
            log.debug("waiting", gang=key, code=reason.code, reason=reason)
        for key in (plan.retried | plan.reasons.keys()) - changed:
            self._reporter.review(key, objects_changed=False)
        self._queue_reporter.due.set()
