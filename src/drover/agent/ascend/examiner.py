"""Keeps what judging a node's chips needs from one second to the next."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from drover.agent.ascend.alarms import Alarm
from drover.agent.ascend.faults import Case
from drover.agent.ascend.rules import DEFAULT_RULES, NODE_LEVELS, NOT_HANDLED, Rules
from drover.agent.ascend.symptoms import Symptoms
from drover.agent.vendor import Record
from drover.model.cards import vendors_name
from drover.model.faults import Fault, Scope

_WAIT_FOR_RULES = timedelta(seconds=15)


class Examiner:
    """The event loop sets the public attributes, and the vendor's thread reads them."""

    def __init__(self) -> None:
        self.rules: Rules | None = None
        """None until the ConfigMaps have been read."""
        self.alarms: Sequence[Alarm] | None = None
        """None until the management controller has been asked."""
        self.orders: dict[str, bool] = {}
        """By Huawei's name for a card, whether to isolate it or release it. Each is obeyed once."""
        self._began: datetime | None = None
        self._last_seen: dict[str, dict[int, datetime]] = {}

    def examine(self, symptoms: Mapping[str, Symptoms], record: Record, now: datetime) -> list[Fault]:
        """`symptoms` is by card ID."""
        self._began = self._began or now
        if self.rules is None and now - self._began < _WAIT_FOR_RULES:
            return list(record.standing)  # The defaults might restart jobs over a code that was made harmless.
        rules = self.rules or DEFAULT_RULES
        # A chip that has been dead since before this agent began must not lose its isolation.
        faults = [fault for fault in record.standing if fault.card not in symptoms]
        for card, shown in symptoms.items():
            own = [fault for fault in record.standing if fault.card == card]
            last_seen = self._last_seen.setdefault(card, {})
            for code in rules.durations:
                if code in shown.codes or code not in last_seen:
                    last_seen[code] = now
            standing = {fault.code: fault for fault in own}
            past = [fault for fault in record.past if fault.card == card]
            order = self.orders.pop(vendors_name(card), None)
            faults += Case(card, now, rules, shown, standing, past, last_seen, order).faults()
            if self.alarms is None:
                faults += (fault for fault in own if fault.scope is Scope.NODE)
            else:
                faults += _node_faults(card, self.alarms, rules, now)
        return faults


def _node_faults(card: str, alarms: Sequence[Alarm], rules: Rules, now: datetime) -> Iterator[Fault]:
    for code, alarm in {alarm.code: alarm for alarm in alarms}.items():
        level = rules.node_levels.get(code, NOT_HANDLED)
        yield Fault(
            card=card,
            code=f"Node{code:08X}",
            level=NODE_LEVELS[level],
            message=f"The server reports {code:08X} ({level}) for {alarm.part} {alarm.number}.",
            since=now,
            scope=Scope.NODE,
            vendor_level=level,
        )
