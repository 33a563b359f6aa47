"""Tells each container's limiter what it cannot see for itself: its time on the card, and memory that it did not book.

Only the agent can, since NVML names processes as the node numbers them.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pynvml

from drover.agent.nvidia.pacing import Account
from drover.agent.nvidia.sharefiles import LEDGER, Limits, ShareLedger
from drover.logs import Logger

PERIOD_SECONDS = 0.25
_LONGEST_SAMPLE_US = 1_000_000  # The driver samples at least this often.

log = Logger(__name__)


@dataclass
class _Tenant:
    """One container on one card."""

    ledger: ShareLedger
    share: int
    account: Account | None  # None unless its launches are paced.
    kernels: int
    read_at: float
    processes: dict[int, int] = field(default_factory=dict)  # By seat.
    unbooked: dict[int, int] = field(default_factory=dict)  # By process, at the last reading.

    def booked(self) -> dict[int, int]:
        return {seat: self.ledger.booked(seat, self.share) for seat in self.processes}

    def tell_memory(self, held: Mapping[int, int], booked_before: Mapping[int, int]) -> None:
        """An allocation that came and went during one reading looks unbooked, so it takes two that agree."""
        before, self.unbooked = self.unbooked, {}
        for seat, booked in self.booked().items():
            pid = self.processes[seat]
            self.unbooked[pid] = max(held.get(pid, 0) - max(booked, booked_before[seat]), 0)
            self.ledger.set_unbooked(seat, self.share, min(self.unbooked[pid], before.get(pid, 0)))

    def tell_pace(self, used: Mapping[int, float], now: float) -> None:
        if (before := self.account) is None:
            return
        kernels, own = self.ledger.kernels(self.share), sum(used.get(pid, 0.0) for pid in self.processes.values())
        account = before.after(now - self.read_at, own, max(kernels - self.kernels, 0))
        if not self.processes:  # The next program's kernels may be nothing like the last one's.
            account = Account(account.percent, debt=max(account.debt, 0.0))
        if account != before:
            self.ledger.set_pace(self.share, account.interval, now + account.hold if account.hold else 0)
        self.account, self.kernels, self.read_at = account, kernels, now


class Meter:
    """Its calls block, and are made one at a time."""

    def __init__(self) -> None:
        self._tenants: dict[str, dict[Path, _Tenant]] = {}  # By card, then by the container's folder.
        self._sampled_us: dict[str, int] = {}
        self._failing: set[str] = set()

    @property
    def idle(self) -> bool:
        return not self._tenants

    def follow(self, containers: Mapping[Path, Limits]) -> None:
        """Meter these and no others."""
        before, self._tenants = self._tenants, {}
        for folder, limits in containers.items():
            for number, share in enumerate(limits.shares):
                if tenant := before.get(share.card, {}).pop(folder, None) or _open(folder, limits, number):
                    self._tenants.setdefault(share.card, {})[folder] = tenant
        for tenants in before.values():
            for tenant in tenants.values():
                tenant.ledger.close()

    def measure(self) -> None:
        for card, tenants in self._tenants.items():
            try:
                self._measure(card, list(tenants.values()))
                self._failing.discard(card)
            except (pynvml.NVMLError, OSError) as error:
                if card not in self._failing:
                    log.warning("cannot measure a card's tenants", card=card, error=error)
                self._failing.add(card)

    def _measure(self, card: str, tenants: Sequence[_Tenant]) -> None:
        for tenant in tenants:
            tenant.processes = tenant.ledger.processes()
        used: Mapping[int, float] = {}
        since = self._sampled_us.pop(card, None)
        if active := [tenant for tenant in tenants if tenant.processes]:
            pynvml.nvmlInit()
            try:
                handle = pynvml.nvmlDeviceGetHandleByUUID(card)
                _measure_memory(handle, active)
                if paced := [tenant for tenant in active if tenant.account]:
                    used, self._sampled_us[card] = _measure_time(handle, since, paced)
            finally:
                pynvml.nvmlShutdown()
        now = time.monotonic()
        for tenant in tenants:
            tenant.tell_pace(used, now)


def time_by_process(samples: Iterable[tuple[int, int, int]], since_us: int) -> dict[int, float]:
    """A sample is a time, a process, and its percentage of the card since the sample before."""
    used: dict[int, float] = defaultdict(float)
    last: dict[int, int] = {}
    for stamp, pid, percent in sorted(samples):
        used[pid] += max(stamp - last.get(pid, since_us), 0) / 1e6 * min(percent, 100) / 100
        last[pid] = stamp
    return used


def _open(folder: Path, limits: Limits, share: int) -> _Tenant | None:
    try:
        ledger = ShareLedger(folder / LEDGER)
    except OSError:
        return None  # Its pod has just ended.
    percent = 0 if limits.mps_folder else limits.shares[share].compute  # MPS caps its clients itself.
    return _Tenant(ledger, share, Account(percent) if percent else None, ledger.kernels(share), time.monotonic())


def _measure_memory(handle: Any, tenants: Sequence[_Tenant]) -> None:
    booked = [tenant.booked() for tenant in tenants]
    held = {each.pid: each.usedGpuMemory or 0 for each in pynvml.nvmlDeviceGetComputeRunningProcesses(handle)}
    for tenant, before in zip(tenants, booked, strict=True):
        tenant.tell_memory(held, before)


def _measure_time(handle: Any, since_us: int | None, tenants: Sequence[_Tenant]) -> tuple[dict[int, float], int]:
    """Seconds by process, and the time up to which they are counted."""
    earliest = time.time_ns() // 1000 - _LONGEST_SAMPLE_US
    since_us = since_us or earliest
    try:
        found = pynvml.nvmlDeviceGetProcessUtilization(handle, since_us)
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_NOT_FOUND:
            return {}, max(since_us, earliest)
        if error.value == pynvml.NVML_ERROR_NOT_SUPPORTED:  # Before Maxwell. The cautious first pace must not stand.
            for tenant in tenants:
                tenant.ledger.set_pace(tenant.share, 0, 0)
        raise
    samples = [(each.timeStamp, each.pid, each.smUtil) for each in found]
    return time_by_process(samples, since_us), max((stamp for stamp, _, _ in samples), default=since_us)
