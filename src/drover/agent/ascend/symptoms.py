"""What the driver says is wrong with each chip. It is polled, and its events fill the gaps between polls."""

from collections import Counter, deque
from collections.abc import Collection, Mapping
from ctypes import byref, c_int, c_uint
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from drover.agent.ascend.chips import Chip, text
from drover.agent.ascend.dcmi import NO_SUCH_DEVICE, Dcmi, DcmiError
from drover.agent.ascend.structs import Event

_ABSENT = 0xFFFFFFFF
_RECOVERED = 0
_MOST_CODES = 128
_PATIENCE = 10  # Polls that may fail in a row before the chip counts as lost.
_PORT_TROUBLES = {
    1: "its probe has no socket",
    2: "its probe timed out",
    3: "its gateway is unreachable",
    4: "its probe took too long",
    7: "its probe has stopped",
    8: "its address is being set",
}
_PORT_IS_WELL = (0, 6)  # The second is while it starts.


class Sign(NamedTuple):
    severity: int  # 0 notice, 1 minor, 2 major, 3 critical.
    name: str = ""
    passed: bool = False  # It came and went since the last poll.


@dataclass(frozen=True)
class Symptoms:
    codes: Mapping[int, Sign] = field(default_factory=dict)
    health: int = 0  # The severity of the worst.
    port_trouble: str = ""
    lost: bool = False


class Watch:
    def __init__(self, dcmi: Dcmi) -> None:
        self._dcmi = dcmi
        self._events: deque[tuple[int, int, Sign]] = deque(maxlen=4096)
        self._told: dict[int, Sign] = {}
        self._failures = Counter[int]()
        self.latest: dict[int, Symptoms] = {}
        """By physical ID."""
        dcmi.subscribe(self._note)  # An old driver cannot, and is only polled.

    def poll(self, chips: Collection[Chip]) -> dict[int, Symptoms]:
        passed: dict[int, dict[int, Sign]] = {}
        while self._events:
            logic, code, sign = self._events.popleft()
            self._told[code] = sign._replace(passed=False)
            if (physical := self._dcmi.maybe("device_phyid_from_logicid", c_uint(), logic)) is not None:
                passed.setdefault(physical.value, {})[code] = sign
        self.latest = {chip.physical: self._examine(chip) for chip in chips}
        return {
            physical: replace(symptoms, codes={**passed.get(physical, {}), **symptoms.codes})
            for physical, symptoms in self.latest.items()
        }

    def _note(self, event: Event) -> None:
        if event.assertion != _RECOVERED:
            self._events.append((event.logic_id, event.code, Sign(event.severity, text(event.name), passed=True)))

    def _examine(self, chip: Chip) -> Symptoms:
        """A chip that does not answer keeps its codes: they have not cleared."""
        before = self.latest.get(chip.physical, Symptoms())
        try:
            symptoms = self._ask(chip, before)
        except DcmiError as error:
            self._failures[chip.physical] += 1
            lost = error.status == NO_SUCH_DEVICE or self._failures[chip.physical] >= _PATIENCE
            return replace(before, lost=before.lost or lost)
        self._failures[chip.physical] = 0
        return symptoms

    def _ask(self, chip: Chip, before: Symptoms) -> Symptoms:
        health = self._dcmi.get("device_health", c_uint(), *chip.address).value
        if health == _ABSENT:
            return replace(before, lost=True)
        count, codes = c_int(), (c_uint * _MOST_CODES)()
        self._dcmi.supports("get_device_errorcode_v2", *chip.address, byref(count), codes, _MOST_CODES)
        signs = {code: self._told.get(code, Sign(health)) for code in codes[: max(count.value, 0)]}
        port = self._dcmi.maybe("device_network_health", c_int(), *chip.address) if chip.family.trains else None
        state = port.value if port else 0
        return Symptoms(signs, health, "" if state in _PORT_IS_WELL else _PORT_TROUBLES.get(state, "it has a fault"))
