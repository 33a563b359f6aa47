"""The node's cards, of all vendors, as last scanned and examined."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn, TypeVar, TypeVarTuple

from msgspec.structs import replace

from drover.agent.changes import Changes
from drover.agent.vendor import Discovery, DriverError, Vendor
from drover.logs import Logger
from drover.model.cards import Card
from drover.model.faults import Fault, Level, Scope
from drover.model.topology import Topology
from drover.objects.meta import Meta

SCAN_SECONDS = 30.0
SEARCH_SECONDS = 5.0  # While a card is missing, or there is none: a driver container may be about to finish.
SECOND_OPINION_SECONDS = 2.0
HUNG_SECONDS = 90.0  # A driver that is well can take half a minute to wake eight cards.

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

log = Logger(__name__)


class Inventory:
    """A card that stops answering stays listed, with a fault."""

    def __init__(self, vendors: Sequence[Vendor], changes: Changes) -> None:
        self._vendors = {vendor.name: vendor for vendor in vendors}
        self._threads = {vendor.name: ThreadPoolExecutor(1, vendor.name) for vendor in vendors}
        self._changes = changes
        self._due = asyncio.Event()
        self._troubles: dict[str, str] = {}
        self._discoveries: dict[str, Discovery] = {}
        self._aside: frozenset[str] = frozenset()
        self.node = Meta()
        self.address = ""
        self.found: tuple[Card, ...] = ()
        """As the scans left them."""
        self.missing: frozenset[str] = frozenset()
        """The IDs of those that the last scan did not find."""
        self.faults: tuple[Fault, ...] = ()
        self.cards: tuple[Card, ...] = ()
        """Those that the agent serves, marked with their faults."""
        self.yielded: frozenset[str] = frozenset()
        """The pools whose whole cards the vendor's own plugin hands out."""
        self.requests: dict[str, str] = {}
        """Labels for the Node, which it may need even with no driver."""

    @property
    def vendors(self) -> list[Vendor]:
        """Those with cards that the agent serves."""
        return [vendor for name, vendor in self._vendors.items() if any(card.vendor == name for card in self.cards)]

    @property
    def discoveries(self) -> dict[str, Discovery]:
        return {name: found for name, found in self._discoveries.items() if name not in self._aside}

    @property
    def topologies(self) -> list[Topology]:
        return [topology for found in self.discoveries.values() for topology in found.topologies]

    def vendor_of(self, card: Card) -> Vendor:
        return self._vendors[card.vendor]

    def by_device_id(self) -> dict[str, Card]:
        return {self.vendor_of(card).device_id(card): card for card in self.found}

    async def ask(self, vendor: Vendor, call: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """In the vendor's own thread, so that its calls never overlap and a driver that hangs stops no other."""
        try:
            async with asyncio.timeout(HUNG_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads[vendor.name], call, *arguments)
        except TimeoutError:
            raise DriverError(f"The driver has not answered for {HUNG_SECONDS:g} s.") from None
        except OSError as error:
            raise DriverError(f"Cannot read the driver's files: {error}") from None

    def remember(self, cards: Iterable[Card]) -> None:
        """Before the first scan: cards that an earlier agent knew, and that may not answer now."""
        self.found = tuple(
            replace(card, fault="It has not answered.") for card in cards if card.vendor in self._vendors
        )

    def mark(self, faults: Iterable[Fault]) -> None:
        if (faults := tuple(faults)) != self.faults:
            self.faults = faults
            self._update()

    def leave_to_others(self, vendors: frozenset[str], pools: frozenset[str]) -> None:
        self._aside, self.yielded = vendors, pools
        self._update()

    def scan_soon(self) -> None:
        self._due.set()

    async def run(self) -> NoReturn:
        while True:
            pause = SCAN_SECONDS if self.found and not self.missing else SEARCH_SECONDS
            timer = asyncio.get_running_loop().call_later(pause, self._due.set)
            await self._due.wait()
            timer.cancel()
            self._due.clear()
            await self.scan()

    async def scan(self) -> None:
        await self._note_requests()
        before, well = dict(self._discoveries), {card.id for card in self.found if card.healthy}
        cards, missing = await self._scan_all()
        if any(card.id in well and not card.healthy for card in cards):
            # A fault restarts the jobs on the card, so one bad answer from the driver is not enough.
            await asyncio.sleep(SECOND_OPINION_SECONDS)
            cards, missing = await self._scan_all()
        if (cards, missing, before) != (self.found, self.missing, self._discoveries):
            self.found, self.missing = cards, missing
            drivers = {name: found.driver_version for name, found in self._discoveries.items()}
            log.info("cards changed", cards=len(cards), answering=len(cards) - len(missing), **drivers)
            self._update()

    async def _note_requests(self) -> None:
        requests: dict[str, str] = {}
        try:
            for vendor in self._vendors.values():
                requests |= await asyncio.to_thread(vendor.requests, self.node)
        except OSError:  # A driver's root went in the middle of the look.
            return
        if requests != self.requests:
            log.info("the node's requests changed", labels=requests)
            self.requests = requests
            self._changes.announce()

    def _update(self) -> None:
        self.cards = tuple(_marked(card, self.faults) for card in self.found if card.vendor not in self._aside)
        self._changes.announce()

    async def _scan_all(self) -> tuple[tuple[Card, ...], frozenset[str]]:
        cards: list[Card] = []
        missing: set[str] = set()
        for vendor in self._vendors.values():
            answering = await self._scan(vendor)
            # One whose place another has taken was replaced, or sliced anew.
            ids, places = {card.id for card in answering}, {(card.index, card.bus_id) for card in answering}
            lost = [
                replace(card, fault=self._troubles[vendor.name] or "The driver no longer finds it.")
                for card in self.found
                if card.vendor == vendor.name and card.id not in ids and (card.index, card.bus_id) not in places
            ]
            cards += sorted((*answering, *lost), key=lambda card: card.index)
            missing.update(card.id for card in lost)
        return tuple(cards), frozenset(missing)

    async def _scan(self, vendor: Vendor) -> tuple[Card, ...]:
        try:
            discovery = await self.ask(vendor, vendor.scan, self.node)
            trouble = "" if discovery else "No driver is installed."
        except DriverError as error:
            discovery, trouble = None, error.message
        if trouble and trouble != self._troubles.get(vendor.name):
            log.info("waiting for a driver", vendor=vendor.name, why=trouble)
        self._troubles[vendor.name] = trouble
        if discovery is None:
            return ()
        self._discoveries[vendor.name] = discovery
        return discovery.cards


def _marked(card: Card, faults: Iterable[Fault]) -> Card:
    own = sorted((fault for fault in faults if fault.card == card.id), key=lambda fault: -fault.level.gravity)
    cut_off = (fault for fault in own if fault.scope is Scope.NETWORK and fault.level.withholds)
    return replace(
        card,
        fault=next((fault.message for fault in own if fault.withholds), card.fault),
        network_fault=next((fault.message for fault in cut_off), card.network_fault),
        degraded=next((fault.message for fault in own if fault.level is Level.DEGRADED), card.degraded),
    )
