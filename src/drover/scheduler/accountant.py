"""Counts the card-hours of every pod that holds cards, and keeps them in Usage objects."""

import asyncio
import contextlib
import math
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import NoReturn

from drover.engine.cluster import Cluster
from drover.engine.holdings import Readings, holding_of
from drover.engine.meter import Meter
from drover.errors import DroverError, NotFound, Unreachable
from drover.kube.cache import LONGEST_PAUSE_SECONDS
from drover.kube.client import Client, Patch
from drover.logs import Logger
from drover.model.usage import DAY, Sheet
from drover.objects.meta import Meta
from drover.objects.nodecards import NodeCards
from drover.objects.podspec import PodObject
from drover.objects.resources import USAGES
from drover.objects.usage import Tenant, UsageObject, place_of, write_usage
from drover.scheduler.feed import Feed

WRITE_SECONDS = 60  # For a namespace whose pods run on.
SOON_SECONDS = 2  # Once a pod begins or ends: nothing else remembers one that was deleted.
_PAUSE_SECONDS = 0.1  # After each write, which leaves the API server to Bindings.
_REMEMBERED_DAYS = 10  # Turns halve what was held each day, so little is left of older ones.
_PODS_BETWEEN_BREAKS = 200

log = Logger(__name__)


@dataclass(slots=True)
class _Account:
    tenant: Tenant
    meter: Meter
    archived: bool = False  # Its namespace is being deleted, or has been.
    due: float = 0.0


class Accountant:
    """It is the only writer, and writes whole totals. So a write whose fate is unknown is safe to repeat."""

    def __init__(self, client: Client, cluster: Cluster, feed: Feed, retention_days: int) -> None:
        self._client, self._cluster, self._feed = client, cluster, feed
        self._retention_days = retention_days
        self._archive = client.config.namespace
        self._accounts: dict[str, _Account] = {}  # By the namespace's UID.
        self._unreadable: set[str] = set()  # Namespaces.
        self._readings: dict[str, Readings] = {}  # By node.
        self._has_restored = False

    async def run(self) -> NoReturn:
        """Once the feed has started. Scheduling never waits for this."""
        self._feed.listener, self._accounts = None, {}  # After a fault it begins afresh, as a new leader would.
        self._open(await self._stored())
        await self._catch_up()
        if not self._has_restored:
            self._has_restored = True
            await self._restore_turns()
        while True:
            for account in list(self._accounts.values()):
                if account.due <= time.monotonic():
                    await self._settle(account)
            await asyncio.sleep(SOON_SECONDS / 2)

    def on_pod(self, old: PodObject | None, new: PodObject | None) -> None:
        known = new or old
        if not (known and known.spec.node_name):
            return
        if new:
            account = self._put(new)
            if old and old.spec.node_name and old.status.phase == new.status.phase:
                return
        elif account := self._account_of(known.metadata.namespace):
            account.meter.remove(known.metadata.uid, int(time.time()))
        if account:
            account.due = min(account.due, time.monotonic() + SOON_SECONDS)

    def on_cards(self, node: str, cards: NodeCards | None) -> None:
        self._note_readings(node, cards)
        host = self._cluster.nodes.hosts.get(node)
        for pod in host.pods.values() if host else ():
            if pod.shape.demands and (stored := self._feed.pods.get(pod.name, pod.namespace)):
                self._put(stored)

    def on_namespace(self, old: Meta | None, new: Meta | None) -> None:
        """Kubernetes deletes a namespace's Usage with it, so its days are written again in Drover's own."""
        known = new or old
        account = self._accounts.get(known.uid) if known else None
        if account and not account.archived and (new is None or new.deletion_timestamp):
            account.archived, account.due = True, 0.0
            account.meter.unsaved.update(account.meter.sheets)
        if account and new is None:
            account.meter.remove_all(int(time.time()))  # The watch of pods may lag that of namespaces.

    async def _stored(self) -> list[UsageObject]:
        while True:
            try:
                return await self._client.list(USAGES, into=UsageObject)
            except DroverError as error:
                log.warning("not counting card-hours", why=error.message, remedy="Apply the chart's CRDs.")
                await asyncio.sleep(LONGEST_PAUSE_SECONDS if isinstance(error, Unreachable) else WRITE_SECONDS)

    def _open(self, stored: list[UsageObject]) -> None:
        sheets: dict[Tenant, list[Sheet]] = defaultdict(list)
        archived: dict[Tenant, set[int]] = defaultdict(set)
        for each in stored:
            meta, record = each.metadata, each.read()
            if record is None:
                log.warning("not counting a namespace whose Usage is newer or damaged", name="/".join(meta.key))
                self._unreadable.add(meta.namespace)
                continue
            tenant, sheet = Tenant(record.namespace, record.namespace_uid), record.sheet()
            if meta.key == place_of(tenant, sheet.day, self._archive):
                archived[tenant].add(sheet.day)
            elif namespace := self._feed.namespaces.get(meta.namespace):
                tenant = Tenant(meta.namespace, namespace.metadata.uid)  # A restore from a backup changes it.
            sheets[tenant].append(sheet)
        for tenant, days in sheets.items():
            account = self._accounts[tenant.uid] = _Account(tenant, Meter(days, self._first_day() * DAY))
            namespace = self._feed.namespaces.get(tenant.name)
            if not namespace or namespace.metadata.uid != tenant.uid or namespace.metadata.deletion_timestamp:
                account.archived = True
                account.meter.unsaved.update(account.meter.sheets.keys() - archived[tenant])

    async def _catch_up(self) -> None:
        """Every pod must be known before a watermark moves."""
        for cards in self._feed.cards.values():
            self._note_readings(cards.metadata.name, cards)
        self._feed.listener = self
        for count, (namespace, name) in enumerate([pod.metadata.key for pod in self._feed.pods.values()], 1):
            if pod := self._feed.pods.get(name, namespace):
                self._put(pod)
            if not count % _PODS_BETWEEN_BREAKS:
                await asyncio.sleep(0)

    async def _restore_turns(self) -> None:
        """The engine learns of running work from its pods, and of ended work from this."""
        for account in [each for each in self._accounts.values() if not each.archived]:
            now, meter = int(time.time()), account.meter
            meter.unsaved.update([sheet.day for sheet in meter.close(now)])
            for line, held, sheet in meter.ended_work(now // DAY - _REMEMBERED_DAYS):
                spender = line.queue, account.tenant.name, line.user
                self._cluster.books.history.restore(spender, held, sheet.day * DAY, sheet.through, now)
            await asyncio.sleep(0)

    def _put(self, stored: PodObject) -> _Account | None:
        pod = self._cluster.pods.get(stored.metadata.uid)
        if not (pod and pod.shape.demands and stored.spec.node_name):
            return None
        if (account := self._account_of(pod.namespace, create=True)) is None:
            return None
        since = int(stored.status.bound_at or pod.created)
        # One that ended with no word of when was refused by its kubelet, or went with its node.
        until = int(stored.status.ended_at or (time.time() if pod.uid in account.meter else since))
        readings = self._readings.get(pod.node, Readings())
        if holding := holding_of(self._cluster, pod, readings, since, until if pod.finished else None):
            account.meter.put(pod.uid, holding, int(time.time()))
        return account

    def _account_of(self, name: str, *, create: bool = False) -> _Account | None:
        if (namespace := self._feed.namespaces.get(name)) is None or name in self._unreadable:
            return None
        meta = namespace.metadata
        if create and meta.uid not in self._accounts:
            meter = Meter((), self._first_day() * DAY)
            self._accounts[meta.uid] = _Account(Tenant(name, meta.uid), meter, meta.deletion_timestamp is not None)
        return self._accounts.get(meta.uid)

    def _note_readings(self, node: str, cards: NodeCards | None) -> None:
        if cards is None or (measured := cards.status.measured) is None:
            self._readings.pop(node, None)
            return
        use, read = cards.status.use, (card.id for card in cards.status.cards if card.id not in measured.unread)
        busy = {card: use[card].compute_percent if card in use else 0 for card in read}
        self._readings[node] = Readings(busy, measured.idle_since, math.floor(measured.good_until.timestamp()))

    def _first_day(self) -> int:
        return int(time.time()) // DAY - self._retention_days

    async def _settle(self, account: _Account) -> None:
        account.due = time.monotonic() + WRITE_SECONDS
        tenant, meter, archive = account.tenant, account.meter, self._archive if account.archived else None
        sheets = meter.close(int(time.time()))
        try:
            while sheets:
                body = write_usage(tenant, sheets[0], archive)
                namespace, name = place_of(tenant, sheets[0].day, archive)
                await self._client.patch(USAGES, name, body, namespace=namespace, how=Patch.APPLY)
                del sheets[0]
                await asyncio.sleep(_PAUSE_SECONDS)
            for day in [day for day in meter.sheets if day < self._first_day()]:
                namespace, name = place_of(tenant, day, archive)
                with contextlib.suppress(NotFound):
                    await self._client.delete(USAGES, name, namespace=namespace)
                del meter.sheets[day]
        except DroverError as error:
            log.warning("cannot store card-hours", namespace=tenant.name, error=error.message)
            meter.unsaved.update(sheet.day for sheet in sheets)
            if isinstance(error, Unreachable):
                account.due = min(account.due, time.monotonic() + SOON_SECONDS)
        if meter.is_empty:
            del self._accounts[tenant.uid]
