"""What the cards are doing, and which containers are doing it."""

import asyncio
import math
import time
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

from drover.agent.changes import Changes
from drover.agent.inventory import Inventory
from drover.agent.processes import Owner, owner_of
from drover.agent.vendor import DriverError, Host, Reading, Vendor
from drover.logs import Logger
from drover.model.cards import Card
from drover.objects.nodecards import Activity

READ_SECONDS = 2.0
# Every scheduler and operator watches NodeCards, so use reaches it rarely, and only when it has moved.
COARSE_SECONDS = 15.0
_COARSE_COMPUTE_POINTS = 10
_COARSE_MEMORY_PART = 0.02

log = Logger(__name__)


class Usage(NamedTuple):
    memory_mib: int = 0
    compute_percent: float = 0

    def plus(self, other: "Usage") -> "Usage":
        return Usage(self.memory_mib + other.memory_mib, self.compute_percent + other.compute_percent)


class Monitor:
    def __init__(self, host: Host, inventory: Inventory, changes: Changes) -> None:
        self._host = host
        self._inventory = inventory
        self._changes = changes
        self._coarsened_at = -math.inf
        self.readings: Mapping[str, Reading] = {}
        """By card ID, as are the others."""
        self.usage: Mapping[str, Mapping[Owner, Usage]] = {}
        self.coarse: dict[str, Activity] = {}

    async def run(self) -> NoReturn:
        while True:
            await self.read()
            await asyncio.sleep(READ_SECONDS)

    async def read(self) -> None:
        readings: dict[str, Reading] = {}
        usage: dict[str, dict[Owner, Usage]] = {}
        for vendor in self._inventory.vendors:
            try:
                for card, reading, by_owner in await self._inventory.ask(vendor, self._read, vendor):
                    readings[card], usage[card] = reading, by_owner
            except DriverError as error:
                log.debug("cannot read the cards", vendor=vendor.name, why=error.message)
        self.readings, self.usage = readings, usage
        self._coarsen()

    def _read(self, vendor: Vendor) -> list[tuple[str, Reading, dict[Owner, Usage]]]:
        return [(card, reading, self._by_owner(reading)) for card, reading in vendor.read().items()]

    def _by_owner(self, reading: Reading) -> dict[Owner, Usage]:
        usage: dict[Owner, Usage] = {}
        for process in reading.processes:
            if owner := owner_of(self._host, process.pid):
                usage[owner] = usage.get(owner, Usage()).plus(Usage(process.memory_mib, process.compute_percent or 0))
        return usage

    def _coarsen(self) -> None:
        if time.monotonic() - self._coarsened_at < COARSE_SECONDS:
            return
        cards = self._inventory.cards
        now = {card.id: _activity(self.readings.get(card.id, Reading())) for card in cards}
        if any(has_moved(card, self.coarse.get(card.id, Activity()), now[card.id]) for card in cards):
            self.coarse = {card: activity for card, activity in now.items() if activity != Activity()}
            self._coarsened_at = time.monotonic()
            self._changes.announce()


def has_moved(card: Card, shown: Activity, now: Activity) -> bool:
    return (
        (shown == Activity()) != (now == Activity())
        or bool(shown.compute_percent) != bool(now.compute_percent)
        or abs(shown.compute_percent - now.compute_percent) >= _COARSE_COMPUTE_POINTS
        or abs(shown.memory_mib - now.memory_mib) >= _COARSE_MEMORY_PART * card.memory_mib
    )


def _activity(reading: Reading) -> Activity:
    return Activity(compute_percent=round(reading.compute_percent or 0), memory_mib=reading.memory_used_mib or 0)
