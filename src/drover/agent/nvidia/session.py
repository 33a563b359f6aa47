"""The agent's standing connection to NVML. Xids come only to one that stays open."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import pynvml

from drover.agent.nvidia import nvml, sensors
from drover.agent.nvidia.chips import Chip, Part, read_chips
from drover.agent.nvidia.diagnosis import Symptoms
from drover.agent.nvidia.sensors import Xid, XidListener
from drover.agent.settings import Sharing
from drover.agent.vendor import Reading


class Session:
    def __init__(self, sharing: Sharing) -> None:
        self._sharing = sharing
        self._listener: XidListener | None = None
        self._is_open = self._is_whole = False
        self._unseen: set[Xid] = set()
        self._came: dict[Xid, datetime] = {}
        self._counts: Counter[Xid] = Counter()
        self._read_at = 0
        self.chips: list[Chip] = []

    def scan(self) -> None:
        """NVML looks for chips only as it starts, so it is started anew while one is missing."""
        if not self._is_whole:
            self.close()
        self._is_whole = False
        with nvml.working():
            if not self._is_open:
                pynvml.nvmlInit()
                self._is_open = True
                self._listener = nvml.if_supported(XidListener)
            found = read_chips(self._sharing)
        self.chips = [chip for chip in found if chip]
        self._is_whole = bool(found) and all(found)
        if self._listener:
            self._listener.listen_to(self.chips)

    def parts(self) -> Iterator[tuple[Chip, Part]]:
        return ((chip, part) for chip in self.chips for part in chip.parts)

    def symptoms(self, now: datetime) -> dict[str, Symptoms]:
        """By card ID, for the cards of which the driver gives a clear account."""
        self._take_xids()
        answering = {part.card.id for _, part in self.parts()}
        told = {xid.card: Symptoms(lost=True) for xid in self._unseen if xid.card not in answering}
        for chip in self.chips:
            if found := sensors.read_symptoms(chip):
                told.update((part.card.id, found) for part in chip.parts)
        self._came.update((xid, now) for xid in self._unseen if xid.card in told)
        self._unseen = {xid for xid in self._unseen if xid.card not in told}
        return {
            card: replace(found, xids={xid.number: came for xid, came in self._came.items() if xid.card == card})
            for card, found in told.items()
        }

    def readings(self) -> dict[str, Reading]:
        self._take_xids()
        since, self._read_at = self._read_at, time.time_ns() // 1000
        readings = {}
        for chip, part in self.parts():
            reading = nvml.if_answered(sensors.read_use, chip, part, since) or Reading()
            xids = {f"xid_{xid.number}": count for xid, count in self._counts.items() if xid.card == part.card.id}
            readings[part.card.id] = replace(reading, errors={**reading.errors, **xids})
        return readings

    def _take_xids(self) -> None:
        taken = list(self._listener.take()) if self._listener else []
        self._counts.update(taken)
        self._unseen.update(taken)

    def close(self) -> None:
        self._take_xids()
        if self._listener:
            self._listener.close()
        if self._is_open:
            nvml.if_answered(pynvml.nvmlShutdown)
        self._listener, self._is_open, self.chips = None, False, []
