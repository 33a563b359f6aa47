"""Keeps a device plugin running for each resource that the node serves."""

import asyncio
from collections.abc import Set
from typing import NoReturn

from drover.agent.changes import Changes
from drover.agent.inventory import Inventory
from drover.agent.kubelet.folder import Folder
from drover.agent.kubelet.plugin import Calls, Plugin, Supply
from drover.logs import Logger
from drover.model.cards import Card
from drover.objects.offers import Offer, offers
from drover.objects.spellings import CARD_COUNTS, is_pool

log = Logger(__name__)


def offered(cards: tuple[Card, ...], yielded: Set[str], managed: Set[str] | None) -> dict[str, Offer]:
    """A share under a name that the extender does not manage would be placed by counts alone."""
    return {
        name: offer
        for name, offer in offers(cards).items()
        if name not in yielded and (managed is None or name in managed or is_pool(name) or name in CARD_COUNTS)
    }


def supplies(cards: tuple[Card, ...], yielded: Set[str], managed: Set[str] | None) -> dict[str, Supply]:
    healthy = {card.id for card in cards if card.healthy}
    return {
        name: Supply(offer.total, sum(amount for card, amount in offer.amounts.items() if card in healthy))
        for name, offer in offered(cards, yielded, managed).items()
        if offer.served
    }


class Plugins:
    def __init__(
        self, inventory: Inventory, folder: Folder, calls: Calls, changes: Changes, managed: Set[str] | None
    ) -> None:
        self._inventory = inventory
        self._folder = folder
        self._calls = calls
        self._changes = changes
        self._managed = managed
        self._running: dict[str, tuple[Plugin, asyncio.Task[NoReturn]]] = {}
        self._basis: object = ((), frozenset())

    @property
    def serving(self) -> bool:
        return self._is_current() and all(plugin.serving for plugin, _ in self._running.values())

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                change = self._changes.next()
                if not self._is_current():
                    self._adjust(tasks)
                await change.wait()

    def _is_current(self) -> bool:
        return self._basis == (self._inventory.cards, self._inventory.yielded)

    def _adjust(self, tasks: asyncio.TaskGroup) -> None:
        self._basis = self._inventory.cards, self._inventory.yielded
        wanted = supplies(self._inventory.cards, self._inventory.yielded, self._managed)
        if wanted.keys() != self._running.keys():
            log.info("serving the kubelet", resources=",".join(wanted))
        for name in self._running.keys() - wanted.keys():
            self._running.pop(name)[1].cancel()
        for name, supply in wanted.items():
            if name in self._running:
                self._running[name][0].offer(supply)
            else:
                plugin = Plugin(name, supply, self._folder, self._calls)
                self._running[name] = plugin, tasks.create_task(plugin.run())
