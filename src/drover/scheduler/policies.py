"""Keeps the engine's queues, priorities and disruption budgets current."""

import asyncio

from drover.engine.cluster import Cluster
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.objects.preemption import BudgetObject, PriorityClassObject
from drover.objects.queues import QueueObject, read_queue
from drover.objects.resources import BUDGETS, PRIORITY_CLASSES, QUEUES
from drover.scheduler.feed import Notify
from drover.scheduler.optional import start_optional


class Policies:
    def __init__(self, client: Client, cluster: Cluster, notify: Notify) -> None:
        self._cluster = cluster
        self._notify = notify
        self.queues = Cache(client, QUEUES, into=QueueObject, on_change=self._on_queue)
        self._classes = Cache(client, PRIORITY_CLASSES, into=PriorityClassObject, on_change=self._on_class)
        self._budgets = Cache(client, BUDGETS, into=BudgetObject, on_change=self._on_budget)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Return once all have been listed. Helm adds no CRD in an upgrade, so a cluster may lack Queues."""
        for cache in (self._classes, self._budgets):
            tasks.create_task(cache.run())
        await start_optional(self.queues, "queues", tasks)
        await self._classes.synced.wait()
        await self._budgets.synced.wait()

    def _on_queue(self, old: QueueObject | None, new: QueueObject | None) -> None:
        if known := new or old:
            self._cluster.put_queue(known.metadata.name, read_queue(new) if new else None)
        self._notify(None)

    def _on_class(self, old: PriorityClassObject | None, new: PriorityClassObject | None) -> None:
        if known := new or old:
            self._cluster.put_priority(known.metadata.name, new.read() if new else None)
        self._notify(None)

    def _on_budget(self, old: BudgetObject | None, new: BudgetObject | None) -> None:
        if known := new or old:
            self._cluster.put_budget(*known.metadata.key, new.read() if new else None)
        self._notify(None)
