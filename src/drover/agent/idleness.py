"""Notices cards that are held but idle, and vouches for the use that NodeCards shows."""

import asyncio
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import NamedTuple, NoReturn

from drover.agent.changes import Changes
from drover.agent.inventory import Inventory
from drover.agent.ledger import Ledger
from drover.agent.monitor import READ_SECONDS, Monitor
from drover.agent.settings import IdleRule
from drover.objects.nodecards import MEASURED_EVERY, Measured


class Spell(NamedTuple):
    since: datetime
    holders: frozenset[str]


def idle_spells(
    before: Mapping[str, Spell],
    busy: Mapping[str, float],
    holders: Mapping[str, Collection[str]],
    rule: IdleRule,
    now: datetime,
) -> dict[str, Spell]:
    """By card ID. Work ends a spell, and so do a new holder and a reading that is missing."""
    spells = {}
    for card, uids in holders.items():
        if card in busy and busy[card] < rule.percent:
            spell = before.get(card)
            spells[card] = Spell(spell.since if spell and spell.holders.issuperset(uids) else now, frozenset(uids))
    return spells


class Idleness:
    def __init__(
        self, rule: IdleRule, inventory: Inventory, monitor: Monitor, ledger: Ledger, changes: Changes
    ) -> None:
        self._rule, self._inventory, self._monitor = rule, inventory, monitor
        self._ledger, self._changes = ledger, changes
        self._spells: dict[str, Spell] = {}
        self._measured: Measured | None = None

    @property
    def measured(self) -> Measured | None:
        """None while no card is held, so that a node at rest writes nothing."""
        return self._measured if self._ledger.pods else None

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(READ_SECONDS)
            self._look(datetime.now(UTC).replace(microsecond=0))

    def _look(self, now: datetime) -> None:
        readings, last = self._monitor.readings, self._measured
        busy = {card: each.compute_percent for card, each in readings.items() if each.compute_percent is not None}
        self._spells = idle_spells(self._spells, busy, self._ledger.holders(), self._rule, now)
        shown = self.measured
        self._measured = Measured(
            at=last.at if last and abs(now - last.at) < MEASURED_EVERY else now,
            unread=[card.id for card in self._inventory.cards if card.id not in busy],
            idle_since={
                card: spell.since for card, spell in self._spells.items() if now - spell.since >= self._rule.after
            },
        )
        if self.measured != shown:
            self._changes.announce()
