"""Keeps the record of the cards' faults: those that vendors find, cards that went missing, and cordons."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from drover.agent.inventory import Inventory
from drover.agent.state import Versioned, read_state, write_state
from drover.agent.vendor import DriverError, Record, Vendor
from drover.errors import DroverError
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.cards import Card
from drover.model.faults import Fault, Level
from drover.objects.cordons import CORDONED, CORDONS_ANNOTATION, Order, read_orders
from drover.objects.resources import NODES

EXAMINE_SECONDS = 1.0
MEMORY = timedelta(days=3)
_MOST_PAST = 500
_SHOWN_PAST = 16
_VERSION = 1
_WHAT = "record of faults"
_OWN = "drover"  # Stands for a vendor's name, for the faults that the agent itself finds.

log = Logger(__name__)


class _File(Versioned):
    records: dict[str, Record]
    cards: list[Card]  # Those with a fault, which may not answer when the agent next starts.
    orders: dict[str, Order]  # As last obeyed.


def advance(record: Record, found: Iterable[Fault], now: datetime) -> Record:
    """The record once just these faults stand."""
    before = {fault.key: fault for fault in record.standing}
    standing = {fault.key: replace(fault, since=before.get(fault.key, fault).since) for fault in found}
    ended = (replace(fault, ended=now) for key, fault in before.items() if key not in standing)
    past = [fault for fault in (*record.past, *ended) if fault.ended and now - fault.ended < MEMORY]
    while len(past) > _MOST_PAST:  # An application that keeps crashing must not crowd out the card's own faults.
        past.remove(min(past, key=lambda fault: fault.level is not Level.NOTICE))
    return Record(tuple(standing.values()), tuple(past))


class Health:
    def __init__(self, inventory: Inventory, folder: Path, events: Recorder, *, ask_vendors: bool = True) -> None:
        self._inventory = inventory
        self._path = folder / "faults.json"
        self._events = events
        self._ask_vendors = ask_vendors
        self._stored = read_state(self._path, _WHAT, _File, _VERSION) or _File(_VERSION, {}, [], {})
        self._records, self._orders = dict(self._stored.records), self._stored.orders
        self._complaints: dict[str, str] = {}
        inventory.remember(self._stored.cards)
        inventory.mark(self._standing())

    def latest_past(self) -> list[Fault]:
        """A few of each level. The operator reads from them what struck a job while it was not looking."""
        faults = [fault for record in self._records.values() for fault in record.past]
        faults.sort(key=lambda fault: fault.ended or fault.since)
        return [fault for level in Level for fault in [each for each in faults if each.level is level][-_SHOWN_PAST:]]

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(EXAMINE_SECONDS)
            await self.examine(datetime.now(UTC))

    async def examine(self, now: datetime) -> None:
        self._obey()
        for vendor in self._inventory.vendors:
            await self._examine(vendor, now)
        self._records[_OWN] = advance(self._records.get(_OWN, Record()), self._own_faults(now), now)
        standing = self._standing()
        self._report(self._inventory.faults, standing)
        self._store(standing)
        self._inventory.mark(standing)

    def _obey(self) -> None:
        orders = read_orders(self._inventory.node.annotations)
        self._complain("cordons", "" if orders is not None else f"The annotation {CORDONS_ANNOTATION} is unreadable.")
        if orders is None:
            return
        pardoned = {card for card, order in orders.items() if not order.cordoned and order != self._orders.get(card)}
        self._orders = orders
        for name, record in self._records.items() if pardoned else ():
            self._records[name] = Record(_without(record.standing, pardoned), _without(record.past, pardoned))

    async def _examine(self, vendor: Vendor, now: datetime) -> None:
        """While a driver does not answer, its faults stay as they were."""
        record = self._records.get(vendor.name, Record())
        try:
            found = (
                await self._inventory.ask(vendor, lambda: [*vendor.examine(record, now)]) if self._ask_vendors else []
            )
        except DriverError as error:
            self._complain(vendor.name, error.message)
        else:
            self._complain(vendor.name, "")
            known = {card.id for card in self._inventory.found}
            self._records[vendor.name] = advance(record, (fault for fault in found if fault.card in known), now)

    def _own_faults(self, now: datetime) -> Iterator[Fault]:
        for card in self._inventory.found:
            if card.fault:
                code = "Lost" if card.id in self._inventory.missing else "Unusable"
                yield Fault(card=card.id, code=code, level=Level.FATAL, message=card.fault, since=now)
            if (order := self._orders.get(card.id)) and order.cordoned:
                message = f"It is cordoned: {order.reason.rstrip('.')}." if order.reason else "It is cordoned."
                yield Fault(card=card.id, code=CORDONED, level=Level.DRAIN, message=message, since=order.at)

    def _standing(self) -> list[Fault]:
        """A vendor's account of a fault comes before the agent's own."""
        records = sorted(self._records.items(), key=lambda named: named[0] != _OWN)
        known = {card.id for card in self._inventory.found}
        faults = {fault.key: fault for _, record in records for fault in record.standing if fault.card in known}
        return [faults[key] for key in sorted(faults)]

    def _report(self, before: Iterable[Fault], now: Iterable[Fault]) -> None:
        old, new = ({(fault.key, fault.level): fault for fault in faults} for faults in (before, now))
        indices: Mapping[str, int] = {card.id: card.index for card in self._inventory.found}
        for fault in (new[key] for key in new.keys() - old.keys()):
            log.warning("a card has a fault", card=indices[fault.card], code=fault.code, level=fault.level)
            message = f"Card {indices[fault.card]} ({fault.level}): {fault.message}"
            self._events.record(NODES, self._inventory.node, "CardFault", message, "Warning")
        withheld = {fault.card for fault in old.values() if fault.withholds} & indices.keys()
        for card in withheld - {fault.card for fault in new.values() if fault.withholds}:
            log.info("a card is back in service", card=indices[card])
            self._events.record(
                NODES, self._inventory.node, "CardRecovered", f"Card {indices[card]} is back in service."
            )
        if any(fault.withholds for key, fault in old.items() if key not in new):
            self._inventory.scan_soon()

    def _store(self, standing: Iterable[Fault]) -> None:
        faulty = {fault.card for fault in standing if fault.withholds}
        records = {name: record for name, record in self._records.items() if record != Record()}
        content = _File(_VERSION, records, [card for card in self._inventory.found if card.id in faulty], self._orders)
        try:
            if content != self._stored:
                write_state(self._path, _WHAT, content)
                self._stored = content
            self._complain("file", "")
        except DroverError as error:
            self._complain("file", error.message)

    def _complain(self, subject: str, trouble: str) -> None:
        if trouble and trouble != self._complaints.get(subject):
            log.warning("cannot keep the cards' health up to date", why=trouble)
        self._complaints[subject] = trouble


def _without(faults: Iterable[Fault], cards: set[str]) -> tuple[Fault, ...]:
    return tuple(fault for fault in faults if fault.card not in cards)
