"""From a chip's symptoms and its past to the faults that stand. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from drover.agent.ascend.rules import (
    CHIP_LEVELS,
    ISOLATED,
    LINK_DOWN,
    NOT_HANDLED,
    PRE_SEPARATE,
    SEPARATE,
    Frequency,
    Rules,
)
from drover.agent.ascend.symptoms import Sign, Symptoms
from drover.model.faults import Fault, Level, Scope

REPEATED = "Repeated"  # Before a code, for the fault of having it too often.
HELD_OUT = "HeldOut"
_MAJOR = 2
_NETWORK_CODES = (LINK_DOWN, 0x81078607)
_MEANINGS = {
    LINK_DOWN: "its network link is down",
    0x40F84E00: "it has dropped off the bus",
    0x80E01801: "a multi-bit error in its HBM",
}


@dataclass(frozen=True)
class Case:
    """All that is known of one card at one moment."""

    card: str
    now: datetime
    rules: Rules
    symptoms: Symptoms
    standing: Mapping[str, Fault]  # By code.
    past: Sequence[Fault]
    last_seen: Mapping[int, datetime]  # When the driver last showed each code, if this agent saw it.
    isolate: bool | None = None  # An administrator has just held it out, or released it.

    def faults(self) -> list[Fault]:
        shown = [self._shown(code, sign) for code, sign in self.symptoms.codes.items()]
        coded = [*shown, *self._recovering()]
        return [*coded, *self._uncoded(), *self._escalations(coded)]

    def _shown(self, code: int, sign: Sign) -> Fault:
        name = f"{code:08X}"
        level = self.rules.levels.get(code) or (SEPARATE if sign.severity >= _MAJOR else NOT_HANDLED)
        if duration := self.rules.durations.get(code):
            level = duration.level if self.now - self._since(name) >= duration.timeout else NOT_HANDLED
        meaning = _MEANINGS.get(code) or sign.name
        message = f"It reports {name} ({level}){f': {meaning}' if meaning else ''}."
        return self._fault(name, level, message, network=code in _NETWORK_CODES, passed=sign.passed)

    def _recovering(self) -> Iterator[Fault]:
        """A fault that outlasted its timeout must stay away for a while, or a flapping link would take new jobs."""
        for code, duration in self.rules.durations.items():
            fault = self.standing.get(f"{code:08X}")
            held = fault and fault.vendor_level == duration.level and code not in self.symptoms.codes
            if fault and held and self.now - self.last_seen.get(code, self.now) < duration.recovery:
                yield fault

    def _uncoded(self) -> Iterator[Fault]:
        symptoms = self.symptoms
        if symptoms.lost:
            yield self._fault("Lost", SEPARATE, "It no longer answers the driver.")
        elif symptoms.health >= _MAJOR and not symptoms.codes:
            yield self._fault("Alarm", SEPARATE, "The driver says that it is unwell, but gives no code.")
        if symptoms.port_trouble and LINK_DOWN not in symptoms.codes:  # That code has its own time of grace.
            message = f"Its network port is unhealthy: {symptoms.port_trouble}."
            yield self._fault("PortUnhealthy", PRE_SEPARATE, message, network=True)

    def _escalations(self, coded: Sequence[Fault]) -> Iterator[Fault]:
        if self.isolate is False:
            return
        if self.isolate or HELD_OUT in self.standing:
            yield self._fault(HELD_OUT, ISOLATED, "Huawei's device plugin had isolated it. Uncordon it to release it.")
        names = {fault.code for fault in coded} | {
            code.removeprefix(REPEATED) for code in self.standing if code.startswith(REPEATED)
        }
        for name in sorted(names):
            if fault := self._escalation(name, coded):
                yield fault

    def _escalation(self, name: str, coded: Sequence[Fault]) -> Fault | None:
        code, held = int(name, 16), self.standing.get(REPEATED + name)
        rule = self.rules.frequencies.get(code)
        if rule is None:
            return held if held and held.vendor_level == ISOLATED else None
        occurrences = self._occurrences(code, coded)
        if held and rule.release:
            latest = max([held.since, *(each.ended or self.now for each in occurrences)])
            return held if self.now - latest < rule.release else None
        if held and held.vendor_level == ISOLATED:
            return held
        if sum(self.now - each.since < rule.window for each in occurrences) < rule.times:
            return None
        remedy = " Uncordon it to release it." if rule.level == ISOLATED else ""
        message = f"It has reported {name} {_how_often(rule)}.{remedy}"
        return self._fault(REPEATED + name, rule.level, message, network=code in _NETWORK_CODES and not remedy)

    def _occurrences(self, code: int, coded: Sequence[Fault]) -> list[Fault]:
        """Those since the last release. A code that has a timeout counts only when it has outlasted that."""
        name, duration = f"{code:08X}", self.rules.durations.get(code)
        releases = [each.ended for each in self.past if each.code == REPEATED + name and each.vendor_level == ISOLATED]
        latest = {**self.standing, **{fault.code: fault for fault in coded}}  # One that ends now is not past yet.
        return [
            each
            for each in (*self.past, *latest.values())
            if each.code == name
            and (duration is None or each.vendor_level == duration.level)
            and not any(release and each.since < release for release in releases)
        ]

    def _fault(self, code: str, level: str, message: str, *, network: bool = False, passed: bool = False) -> Fault:
        ours = CHIP_LEVELS[level]
        if ours is Level.RESTART and not passed:
            ours = Level.FATAL  # While the code stands, a job that restarted on this chip would fail again.
        scope = Scope.NETWORK if network else Scope.CARD
        since = self._since(code)
        return Fault(
            card=self.card, code=code, level=ours, message=message, since=since, scope=scope, vendor_level=level
        )

    def _since(self, code: str) -> datetime:
        return self.standing[code].since if code in self.standing else self.now


def _how_often(rule: Frequency) -> str:
    seconds = round(rule.window.total_seconds())
    window = f"{seconds} s" if seconds % 3600 else f"{seconds // 3600} h"
    return "once" if rule.times == 1 else f"{rule.times} times in {window}"
