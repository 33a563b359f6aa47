"""Puts the agent's parts together and runs them."""

import asyncio
from contextlib import aclosing
from functools import partial
from typing import NoReturn

from drover.agent.admission import Admission
from drover.agent.changes import Changes
from drover.agent.clearance import Clearance
from drover.agent.equipment import Equipment
from drover.agent.inventory import Inventory
from drover.agent.kubelet.api import KubeletApi, locate_kubelet
from drover.agent.kubelet.checkpoint import read_checkpoint
from drover.agent.kubelet.plugin import Calls, Plugin
from drover.agent.ledger import Ledger, open_ledger
from drover.agent.nodepods import NodePods, on_node
from drover.agent.pods import Pod
from drover.agent.publisher import Publisher
from drover.agent.settings import PLUGIN_FOLDER, STATE_FOLDER, Settings
from drover.agent.stamp import recover
from drover.agent.tenure import Tenure
from drover.agent.vendors import vendors
from drover.errors import DroverError
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.kube.credentials import Credentials
from drover.kube.events import Recorder
from drover.kube.readiness import serve_readiness
from drover.logs import Logger
from drover.objects.resources import PODS

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10.0

log = Logger(__name__)


async def run_agent(client: Client, settings: Settings) -> None:
    changes = Changes()
    inventory = Inventory(vendors(settings), changes)
    await inventory.scan()
    locate = partial(locate_kubelet, client, settings.node)
    kubelet = KubeletApi(locate, Credentials(client.config), settings.host.path(settings.kubelet_certificate))
    async with aclosing(kubelet), open_ledger(STATE_FOLDER, changes) as ledger:
        agent = _Agent(client, settings, inventory, ledger, kubelet, changes)
        async with serve_readiness(settings.port, agent.is_ready):
            try:
                await agent.run()
            except ExceptionGroup as group:
                raise _sole_error(group) from None


class _Agent:
    def __init__(
        self,
        client: Client,
        settings: Settings,
        inventory: Inventory,
        ledger: Ledger,
        kubelet: KubeletApi,
        changes: Changes,
    ) -> None:
        self._inventory, self._ledger, self._kubelet, self._changes = inventory, ledger, kubelet, changes
        self._pods = pods = NodePods(client, settings.node)
        self._events = events = Recorder(client, "drover-agent")
        self._tenure = tenure = Tenure(ledger, pods, kubelet, changes)
        self._watch = Cache(client, PODS, on_node(settings.node), into=Pod, on_change=tenure.on_pod_change)
        self._publisher = Publisher(client, settings.node, inventory, ledger, changes)
        equipment = Equipment(inventory, STATE_FOLDER / "pods")
        self._calls = Calls(
            Admission(inventory, equipment, ledger, pods, kubelet, PLUGIN_FOLDER, events).allocate,
            Clearance(
                settings.host, inventory, equipment, ledger, tenure, pods, PLUGIN_FOLDER, events, changes
            ).pre_start,
        )
        self._plugins: dict[str, Plugin] = {}

    def is_ready(self) -> bool:
        """A node without cards is ready too, or it would hold up the DaemonSet's rollout."""
        serving = {resource for resource, plugin in self._plugins.items() if plugin.serving}
        return self._publisher.cards_are_published and all(card.resource in serving for card in self._inventory.cards)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for part in (self._inventory, self._publisher, self._events):
                tasks.create_task(part.run())
            await self._serve_cards(tasks)

    async def _serve_cards(self, tasks: asyncio.TaskGroup) -> NoReturn:
        """Until there are cards, nothing watches pods or talks to the kubelet."""
        known: set[str] = set()
        while True:
            change = self._changes.next()
            cards = self._inventory.cards
            if not known.issuperset(card.id for card in cards):
                await self._prepare()
                if not known:
                    tasks.create_task(self._watch.run())
                    tasks.create_task(self._tenure.run())
                known.update(card.id for card in cards)
                for resource in {card.resource for card in cards} - self._plugins.keys():
                    plugin = Plugin(resource, PLUGIN_FOLDER, self._inventory, self._changes, self._calls)
                    self._plugins[resource] = plugin
                    tasks.create_task(plugin.run())
            await change.wait()

    async def _prepare(self) -> None:
        """Offer no card until all that `Allocate` needs has worked once: each pod sent here would fail."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            try:
                await self._kubelet.known_pods()
                await self._complete_ledger()
                return
            except DroverError as error:
                log.warning("cannot serve cards yet", why=error.message, remedy=error.hint)
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    async def _complete_ledger(self) -> None:
        """Add what the kubelet has handed out: all of it to a ledger that was lost, else what live pods hold."""
        live = {uid for uid, pod in (await self._pods.fresh()).items() if pod.live}
        ledger = self._ledger
        recovered = recover(read_checkpoint(PLUGIN_FOLDER), self._inventory.cards)
        missing = {
            uid: {**containers, **ledger.pods.get(uid, {})}
            for uid, containers in recovered.items()
            if uid in live or not ledger.intact
        }
        if added := missing.keys() - ledger.pods.keys():
            log.info("ledger completed from the kubelet's checkpoint", pods=len(added))
        ledger.record(missing)


def _sole_error(group: ExceptionGroup[Exception]) -> Exception:
    """Task groups wrap what their tasks raise, but the command line prints a DroverError only when it is bare."""
    error: Exception = group
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
