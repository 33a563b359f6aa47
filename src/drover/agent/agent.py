"""Puts the agent's parts together and runs them."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import aclosing
from datetime import UTC, datetime
from functools import partial
from typing import NoReturn, Protocol

from prometheus_client import Metric

from drover import metrics
from drover.agent.admission import Admission
from drover.agent.adoption import adopt
from drover.agent.advertiser import Advertiser
from drover.agent.changes import Changes
from drover.agent.clearance import Clearance
from drover.agent.equipment import Equipment
from drover.agent.health import Health
from drover.agent.idleness import Idleness
from drover.agent.inventory import Inventory
from drover.agent.kubelet.api import KubeletApi, locate_kubelet
from drover.agent.kubelet.checkpoint import read_checkpoint
from drover.agent.kubelet.folder import Folder
from drover.agent.kubelet.plugin import Calls
from drover.agent.ledger import Ledger, open_ledger
from drover.agent.metrics import Scrape
from drover.agent.monitor import Monitor
from drover.agent.neighbours import Neighbours
from drover.agent.nodepods import NodePods, on_node
from drover.agent.pods import Pod
from drover.agent.publisher import Publisher
from drover.agent.settings import PLUGIN_FOLDER, STATE_FOLDER, Settings
from drover.agent.supply import Plugins
from drover.agent.tenure import Tenure
from drover.agent.vendor import Surroundings, Vendor, View
from drover.agent.vendors import vendors
from drover.agent.warden import Warden
from drover.errors import DroverError
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.kube.credentials import Credentials
from drover.kube.events import Recorder
from drover.kube.readiness import serve_readiness
from drover.kube.scraping import Access
from drover.kube.vitals import sole_error
from drover.logs import Logger
from drover.model.cards import card_ids, total_use
from drover.objects import nodecards
from drover.objects.resources import PODS

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10.0

log = Logger(__name__)


async def run_agent(client: Client, settings: Settings, access: Access) -> None:
    changes = Changes()
    locate = partial(locate_kubelet, client, settings.node)
    kubelet = KubeletApi(locate, Credentials(client.config), settings.host.path(settings.kubelet_certificate))
    async with aclosing(kubelet), open_ledger(STATE_FOLDER, changes) as ledger:
        agent = _Agent(client, settings, ledger, kubelet, changes)
        async with serve_readiness(settings.port, agent.is_ready, access):
            try:
                with metrics.collecting(agent.metrics):
                    await agent.run()
            except ExceptionGroup as group:
                raise sole_error(group) from None


class _Part(Protocol):
    async def run(self) -> None: ...


class _Agent:
    def __init__(
        self, client: Client, settings: Settings, ledger: Ledger, kubelet: KubeletApi, changes: Changes
    ) -> None:
        self._client, self._ledger, self._kubelet, self._changes = client, ledger, kubelet, changes
        host, sharing = settings.host, settings.sharing
        self._inventory = inventory = Inventory(vendors(settings), changes)
        self._pods = pods = NodePods(client, settings.node)
        self._events = events = Recorder(client, "drover-agent")
        self._folder = folder = Folder(PLUGIN_FOLDER)
        equipment = Equipment(inventory, STATE_FOLDER / "pods")
        self._tenure = tenure = Tenure(ledger, pods, kubelet, equipment, changes)
        self._watch = Cache(client, PODS, on_node(settings.node), into=Pod, on_change=tenure.on_pod_change)
        self._health = Health(inventory, STATE_FOLDER, events, ask_vendors=settings.health_check)
        self._monitor = monitor = Monitor(host, inventory, changes)
        self._idleness = Idleness(settings.idle, inventory, monitor, ledger, changes)
        self._warden = Warden(inventory, ledger, tenure, monitor, pods, events, changes, sharing.patience_seconds)
        self._neighbours = Neighbours(inventory, folder, events)
        self._advertiser = Advertiser(client, settings.node, inventory, changes, sharing.resources)
        self._publisher = Publisher(client, settings.node, self._status, changes)
        calls = Calls(
            Admission(inventory, equipment, ledger, pods, kubelet, PLUGIN_FOLDER, events).allocate,
            Clearance(host, inventory, equipment, ledger, tenure, pods, PLUGIN_FOLDER, events, changes).pre_start,
        )
        self._plugins = Plugins(inventory, folder, calls, changes, sharing.resources)

    def is_ready(self) -> bool:
        """A node without cards is ready too, or it would hold up the DaemonSet's rollout."""
        return self._publisher.cards_are_published and self._advertiser.is_current and self._plugins.serving

    async def metrics(self) -> Iterable[Metric]:
        views = {vendor: self._view(vendor) for vendor in self._inventory.vendors}
        return Scrape(views, total_use(self._ledger.uses.values()), self._monitor.usage).collect()

    async def run(self) -> None:
        inventory = self._inventory
        async with asyncio.TaskGroup() as tasks:

            def start(*parts: _Part) -> None:
                for part in parts:
                    tasks.create_task(part.run())

            start(self._advertiser.watch, self._events)
            await self._advertiser.watch.synced.wait()
            await inventory.scan()
            if inventory.found:
                await self._prepare()  # Before anything is published: the cards may be another plugin's, or faulty.
            start(inventory, self._publisher, self._advertiser)
            if not inventory.found:  # Until there are cards, nothing watches pods or talks to the kubelet.
                while (change := self._changes.next()) and not inventory.found:
                    await change.wait()
                await self._prepare()
            start(self._folder, self._plugins, self._watch, self._tenure)
            start(self._health, self._monitor, self._idleness, self._warden)
            tasks.create_task(self._neighbours.run(lambda: self._tenure.pods))
            tasks.create_task(self._follow_other_plugins())
            await self._run_vendors(tasks)

    async def _run_vendors(self, tasks: asyncio.TaskGroup) -> NoReturn:
        await self._watch.synced.wait()  # So that the first view has its holders.
        working: set[Vendor] = set()
        while True:
            change = self._changes.next()
            for vendor in set(self._inventory.vendors) - working:
                working.add(vendor)
                tasks.create_task(vendor.run(Surroundings(self._client, partial(self._view, vendor), self._changes)))
            await change.wait()

    async def _prepare(self) -> None:
        """Offer no card until all that `Allocate` needs has worked once: each pod sent here would fail."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            try:
                self._neighbours.look(time.monotonic(), await self._pods.fresh(), starting=True)
                await self._kubelet.known_pods()
                await self._adopt()
                await self._health.examine(datetime.now(UTC))
                return
            except DroverError as error:
                log.warning("cannot serve cards yet", why=error.message, remedy=error.hint)
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    async def _follow_other_plugins(self) -> NoReturn:
        while True:
            change = self._folder.files.next()
            try:
                if self._inventory.yielded:
                    await self._adopt()
                await change.wait()
            except DroverError as error:
                log.warning("cannot see what the vendor's plugin has handed out", error=error.message)
                await change.wait(_LONGEST_PAUSE_SECONDS)

    async def _adopt(self) -> None:
        pods = await self._pods.fresh()
        adopt(read_checkpoint(PLUGIN_FOLDER), pods, self._inventory, self._ledger)

    def _view(self, vendor: Vendor) -> View:
        cards = tuple(card for card in self._inventory.cards if card.vendor == vendor.name)
        ids = {card.id for card in cards}
        return View(
            node=self._inventory.node,
            cards=cards,
            faults=tuple(fault for fault in self._inventory.faults if fault.card in ids),
            readings={card: reading for card, reading in self._monitor.readings.items() if card in ids},
            holders=[(pod, assignment) for pod, assignment in self._tenure.holders() if ids & card_ids(assignment)],
        )

    def _status(self) -> nodecards.Inventory:
        inventory = self._inventory
        discoveries, ids = inventory.discoveries, {card.id for card in inventory.cards}
        return nodecards.Inventory(
            cards=list(inventory.cards),
            drivers={name: found.driver_version for name, found in discoveries.items()},
            holders=self._ledger.holders(),
            shares=self._ledger.shares(),
            use=self._monitor.coarse,
            measured=self._idleness.measured,
            faults=[fault for fault in (*inventory.faults, *self._health.latest_past()) if fault.card in ids],
            notes=[*self._neighbours.notes, *(note for found in discoveries.values() for note in found.notes)],
            topologies=inventory.topologies,
            details={key: value for found in discoveries.values() for key, value in found.details.items()},
        )
