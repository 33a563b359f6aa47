"""Keeps each Queue's status true: its work by phase, what it holds, and whether it has finished closing."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NoReturn

import msgspec

from drover.engine.accounts import Account
from drover.engine.cluster import Cluster
from drover.errors import Conflict, DroverError, NotFound
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.logs import Logger
from drover.model.gangs import GangKey
from drover.model.queues import Amounts
from drover.objects.queues import CLOSED, CLOSING, OPEN, QueueObject, QueueStatus, write_amounts
from drover.objects.resources import QUEUES
from drover.scheduler.feed import Feed

PAUSE_SECONDS = 1.0
_GANGS_A_SECOND = 1000  # Nothing is bound during a count, so a long line is counted less often.

log = Logger(__name__)


def queue_status(old: QueueStatus, phases: Mapping[str, int], held: Amounts) -> QueueStatus:
    closed = old.state in (CLOSING, CLOSED)
    return QueueStatus(
        state=(CLOSING if held else CLOSED) if closed else OPEN,
        pending=phases.get("Pending", 0),
        inqueue=phases.get("Inqueue", 0),
        running=phases.get("Running", 0),
        unknown=phases.get("Unknown", 0),
        completed=phases.get("Completed", 0),
        allocated=dict(write_amounts(held)),
    )


def count_work(cluster: Cluster, stated: Mapping[GangKey, str]) -> dict[str, Counter[str]]:
    """By queue and phase, with its descendants'. `stated` has the PodGroups' phases; a lone pod counts as one too."""
    books = cluster.books
    own = Counter({(queue, "Running"): count for queue, count in books.lone.items()})
    for key, gang in cluster.gangs.items():
        if gang.group and key in stated:
            own[books.queue_of(key.namespace, gang.group.terms), stated[key] or "Pending"] += 1
        elif charge := next(filter(None, map(books.charges.get, gang.pods)), None):
            own[charge.payer.queue, "Running"] += 1
        elif waiting := gang.waiting:
            terms = gang.group.terms.over(waiting[0].terms) if gang.group else waiting[0].terms
            own[books.queue_of(key.namespace, terms), "Pending"] += 1
    phases: dict[str, Counter[str]] = defaultdict(Counter)
    for (name, phase), count in own.items():
        for queue in books.tree.chain(name):
            phases[queue.name][phase] += count
    return phases


class QueueReporter:
    def __init__(self, client: Client, cluster: Cluster, feed: Feed, queues: Cache[QueueObject]) -> None:
        self._client = client
        self._cluster = cluster
        self._feed = feed
        self._queues = queues
        self.due = asyncio.Event()

    async def run(self) -> NoReturn:
        while True:
            await self.due.wait()
            self.due.clear()
            stated = {GangKey(*found.metadata.key): found.status.phase for found in self._feed.groups.values()}
            phases = count_work(self._cluster, stated)
            for queue in list(self._queues.values()):
                name = queue.metadata.name
                await self._write(
                    queue, queue_status(queue.status, phases[name], self._cluster.books.accounts.held(Account(name)))
                )
            await asyncio.sleep(max(PAUSE_SECONDS, len(self._cluster.gangs) / _GANGS_A_SECOND))

    async def _write(self, queue: QueueObject, status: QueueStatus) -> None:
        if status == queue.status:
            return
        fields = msgspec.to_builtins(status)
        fields["allocated"] = dict.fromkeys(queue.status.allocated) | fields["allocated"]
        # Conditional, so that it cannot undo an administrator's closing of the queue.
        body = {"metadata": {"resourceVersion": queue.metadata.resource_version}, "status": fields}
        try:
            await self._client.patch(QUEUES, queue.metadata.name, body, subresource="status")
        except (Conflict, NotFound):
            pass  # Its event brings another round.
        except DroverError as error:
            log.warning("cannot write a queue's status", queue=queue.metadata.name, error=error.message)
            self.due.set()
