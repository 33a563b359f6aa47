"""Tells each container's limiter what it cannot see for itself: its time on the card, and memory that it did not book.

Only the agent can, since NVML names processes as the node numbers them.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pynvml

from drover.agent.nvidia.nvml import Handle
from drover.agent.nvidia.pacing import Account
from drover.agent.nvidia.sensors import read_processes
from drover.agent.nvidia.sharefiles import LEDGER, Limits, ShareLedger
from drover.agent.processes import as_node_numbers
from drover.agent.vendor import Host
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

    def __init__(self, host: Host) -> None:
        self._host = host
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
                _measure_memory(self._host, handle, active)
                if paced := [tenant for tenant in active if tenant.account]:
                    used, self._sampled_us[card] = _measure_time(self._host, handle, since, paced)
            finally:
                pynvml.nvmlShutdown()
        now = time.monotonic()
        for tenant in tenants:
            tenant.tell_pace(used, now)


def time_by_process(
    samples: Iterable[tuple[int, int, int]], since_us: int, now_us: int
) -> tuple[dict[int, float], int]:
    """Seconds by process, and the time up to which they are counted.

    A sample is when a process was last seen, its PID, and its average percentage from `since_us` to the newest of all
    the samples. Drivers also return entries that were never filled in.
    """
    sound = sorted(each for each in samples if since_us < each[0] <= now_us + _LONGEST_SAMPLE_US and each[2] <= 100)
    until_us = sound[-1][0] if sound else max(since_us, now_us - _LONGEST_SAMPLE_US)
    return {pid: (until_us - since_us) / 1e6 * percent / 100 for _, pid, percent in sound}, until_us


def _open(folder: Path, limits: Limits, share: int) -> _Tenant | None:
    try:
        ledger = ShareLedger(folder / LEDGER)
    except OSError:
        return None  # Its pod has just ended.
    percent = 0 if limits.mps_folder else limits.shares[share].compute  # MPS caps its clients itself.
    return _Tenant(ledger, share, Account(percent) if percent else None, ledger.kernels(share), time.monotonic())


def _measure_memory(host: Host, handle: Handle, tenants: Sequence[_Tenant]) -> None:
    booked = [tenant.booked() for tenant in tenants]
    held = {as_node_numbers(host, each.pid): each.memory_mib << 20 for each in read_processes(handle)}
    for tenant, before in zip(tenants, booked, strict=True):
        tenant.tell_memory(held, before)


def _measure_time(
    host: Host, handle: Handle, since_us: int | None, tenants: Sequence[_Tenant]
) -> tuple[dict[int, float], int]:
    earliest = time.time_ns() // 1000 - _LONGEST_SAMPLE_US
    since_us = since_us if since_us and since_us <= earliest + _LONGEST_SAMPLE_US else earliest  # Clocks get set back.
    try:
        found = pynvml.nvmlDeviceGetProcessUtilization(handle, since_us)
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_NOT_SUPPORTED:  # Before Maxwell. The cautious first pace must not stand.
            for tenant in tenants:
                tenant.ledger.set_pace(tenant.share, 0, 0)
        if error.value != pynvml.NVML_ERROR_NOT_FOUND:
            raise
        found = []
    samples = [(each.timeStamp, as_node_numbers(host, each.pid), each.smUtil) for each in found]
    return time_by_process(samples, since_us, time.time_ns() // 1000)
