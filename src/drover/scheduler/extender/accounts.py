"""The nodes' cards and the pods that hold them, from watches. kube-scheduler keeps all other accounts."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from drover.engine.drains import Drains
from drover.engine.nodes import NodeTable
from drover.errors import DroverError, Misconfigured
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.kube.errors import NotServed
from drover.logs import Logger
from drover.model.cards import ALL, Card
from drover.model.pods import Pod
from drover.objects.nodecards import NodeCards
from drover.objects.nodes import NodeObject, read_node
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.resources import NODE_CARDS, NODES, PODS
from drover.objects.spellings import NVIDIA_GPU

log = Logger(__name__)


@dataclass(frozen=True)
class Reach:
    """What the flags leave to the extender of all that the agents offer."""

    models: Sequence[str] = ()  # Of NVIDIA's cards. With none, all.
    compute: int = ALL
    memory_unit_mib: int | None = None  # Only the agent can set it. Here it is checked.

    def narrow(self, card: Card) -> Card:
        if card.resource != NVIDIA_GPU:
            return card
        if self.models and not any(map(card.is_model, self.models)):
            return replace(card, tenants=1)
        return replace(card, compute=min(card.compute, self.compute))


class Accounts:
    def __init__(self, client: Client, reach: Reach, changed: Callable[[], None]) -> None:
        self.nodes = NodeTable()
        self.drains = Drains()
        self.pods: dict[str, Pod] = {}  # Those that ask for cards.
        self._reach = reach
        self._changed = changed
        self._at_odds: set[str] = set()
        self.objects = Cache(client, PODS, into=PodObject, on_change=self._on_pod)
        self._nodes = Cache(client, NODES, into=NodeObject, on_change=self._on_node)
        self._cards = Cache(client, NODE_CARDS, into=NodeCards, on_change=self._on_cards)
        self._caches: list[Cache[Any]] = [self.objects, self._nodes, self._cards]

    @property
    def complete(self) -> bool:
        return all(cache.synced.is_set() for cache in self._caches)

    def node_uid(self, name: str) -> str:
        node = self._nodes.get(name)
        return node.metadata.uid if node else ""

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        try:
            await self._cards.refresh()
        except NotServed:
            hint = "Install Drover's chart, whose agent reports the cards."
            raise Misconfigured(f"The cluster does not serve {NODE_CARDS}.", hint) from None
        except DroverError as error:
            log.warning("cannot list cards yet", error=error.message)
        for cache in self._caches:
            tasks.create_task(cache.run())
        for cache in self._caches:
            await cache.synced.wait()

    def _on_pod(self, old: PodObject | None, new: PodObject | None) -> None:
        known = self.pods.pop(old.metadata.uid, None) if old else None
        if known and known.node:
            self.nodes.remove_pod(known)
            self._changed()
        if new and (pod := read_pod(new, ())).shape.demands:
            self.pods[pod.uid] = pod
            if pod.node:
                self.nodes.add_pod(pod)

    def _on_node(self, old: NodeObject | None, new: NodeObject | None) -> None:
        if known := new or old:
            node, host = read_node(new) if new else None, self.nodes.hosts.get(known.metadata.name)
            if host is None or host.node != node:
                self.nodes.set_node(known.metadata.name, node)
                self.drains.set(known.metadata.name, node.drain if node else None)
                self._changed()

    def _on_cards(self, old: NodeCards | None, new: NodeCards | None) -> None:
        if new:
            name, status = new.metadata.name, new.status
            cards = [self._reach.narrow(card) for card in status.cards]
            self.nodes.set_cards(name, cards, status.holders, status.shares, status.topologies)
            self._check_unit(name, cards)
        elif old:
            self.nodes.set_cards(old.metadata.name, (), {}, {}, ())
        self._changed()

    def _check_unit(self, node: str, cards: Sequence[Card]) -> None:
        unit = self._reach.memory_unit_mib
        if unit and node not in self._at_odds and any(c.tenants > 1 and c.memory_unit_mib != unit for c in cards):
            self._at_odds.add(node)
            log.warning("the node's agent has another --memory-unit, and that one holds", node=node)
