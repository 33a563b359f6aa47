"""The node's cards, of all vendors, as last scanned."""

import asyncio
from collections.abc import Sequence
from typing import NoReturn

from msgspec.structs import replace

from drover.agent.changes import Changes
from drover.agent.vendor import DriverError, Vendor
from drover.logs import Logger
from drover.model.cards import Card
from drover.objects.meta import Meta

SCAN_SECONDS = 30.0
SEARCH_SECONDS = 5.0  # While there is no card to serve: a driver container may be about to finish.
SECOND_OPINION_SECONDS = 2.0

log = Logger(__name__)


class Inventory:
    """A card that stops answering stays listed, with a fault."""

    def __init__(self, vendors: Sequence[Vendor], changes: Changes) -> None:
        self._vendors = {vendor.name: vendor for vendor in vendors}
        self._changes = changes
        self._troubles: dict[str, str] = {}
        self.node = Meta()
        self.cards: tuple[Card, ...] = ()
        self.drivers: dict[str, str] = {}

    def vendor_of(self, card: Card) -> Vendor:
        return self._vendors[card.vendor]

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(SCAN_SECONDS if any(card.healthy for card in self.cards) else SEARCH_SECONDS)
            await self.scan()

    async def scan(self) -> None:
        drivers, well = dict(self.drivers), {card.id for card in self.cards if card.healthy}
        cards = await self._scan_all()
        if any(card.id in well and not card.healthy for card in cards):
            # A fault restarts the jobs on the card, so one bad answer from the driver is not enough.
            await asyncio.sleep(SECOND_OPINION_SECONDS)
            cards = await self._scan_all()
        if (cards, drivers) != (self.cards, self.drivers):
            self.cards = cards
            log.info("cards changed", cards=len(cards), healthy=sum(card.healthy for card in cards), **self.drivers)
            self._changes.announce()

    async def _scan_all(self) -> tuple[Card, ...]:
        return tuple([card for vendor in self._vendors.values() for card in await self._scan(vendor)])

    async def _scan(self, vendor: Vendor) -> list[Card]:
        try:
            discovery = await asyncio.to_thread(vendor.scan, self.node)
            trouble = "" if discovery else "No driver is installed."
        except DriverError as error:
            discovery, trouble = None, error.message
        except OSError as error:
            discovery, trouble = None, f"Cannot read the driver's files: {error}"
        if trouble and trouble != self._troubles.get(vendor.name):
            log.info("waiting for a driver", vendor=vendor.name, why=trouble)
        self._troubles[vendor.name] = trouble

        fault = trouble or "The driver no longer finds it."
        cards = {card.id: replace(card, fault=fault) for card in self.cards if card.vendor == vendor.name}
        if discovery:
            self.drivers[vendor.name] = discovery.driver_version
            cards.update((card.id, card) for card in discovery.cards)
        return sorted(cards.values(), key=lambda card: card.index)
