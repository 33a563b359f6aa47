"""Measures each container's time on its cards, and tells its limiter how fast it may launch.

Only the agent can, since NVML names processes as the node numbers them.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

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
    account: Account
    kernels: int
    read_at: float
    processes: set[int] = field(default_factory=set)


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
        """Meter these and no others. MPS caps its clients itself."""
        before, self._tenants = self._tenants, {}
        for folder, limits in containers.items():
            for number, share in enumerate(limits.shares):
                if share.compute and not limits.mps_folder:
                    tenant = before.get(share.card, {}).pop(folder, None) or _open(folder, number, share.compute)
                    if tenant:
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
                    log.warning("cannot measure the time of a card's tenants", card=card, error=error)
                self._failing.add(card)

    def _measure(self, card: str, tenants: list[_Tenant]) -> None:
        for tenant in tenants:
            tenant.processes = tenant.ledger.processes()
        if not (busy := any(tenant.processes for tenant in tenants)):
            self._sampled_us.pop(card, None)
        try:
            used = self._time_used(card) if busy else {}
        except pynvml.NVMLError as error:
            if error.value == pynvml.NVML_ERROR_NOT_SUPPORTED:  # Before Maxwell. The first guess must not stand.
                for tenant in tenants:
                    tenant.ledger.set_pace(tenant.share, 0, 0)
            raise
        now = time.monotonic()
        for tenant in tenants:
            _charge(tenant, sum(used.get(pid, 0.0) for pid in tenant.processes), now)

    def _time_used(self, card: str) -> dict[int, float]:
        """Seconds since the last reading, by process."""
        earliest = time.time_ns() // 1000 - _LONGEST_SAMPLE_US
        since = self._sampled_us.get(card, earliest)
        samples = _samples(card, since)
        self._sampled_us[card] = max((stamp for stamp, _, _ in samples), default=max(since, earliest))
        return time_by_process(samples, since)


def time_by_process(samples: Iterable[tuple[int, int, int]], since_us: int) -> dict[int, float]:
    """A sample is a time, a process, and its percentage of the card since the sample before."""
    used: dict[int, float] = defaultdict(float)
    last: dict[int, int] = {}
    for stamp, pid, percent in sorted(samples):
        used[pid] += max(stamp - last.get(pid, since_us), 0) / 1e6 * min(percent, 100) / 100
        last[pid] = stamp
    return used


def _samples(card: str, since_us: int) -> list[tuple[int, int, int]]:
    pynvml.nvmlInit()
    try:
        samples = pynvml.nvmlDeviceGetProcessUtilization(pynvml.nvmlDeviceGetHandleByUUID(card), since_us)
    except pynvml.NVMLError as error:
        if error.value != pynvml.NVML_ERROR_NOT_FOUND:
            raise
        return []
    finally:
        pynvml.nvmlShutdown()
    return [(sample.timeStamp, sample.pid, sample.smUtil) for sample in samples]


def _open(folder: Path, share: int, percent: int) -> _Tenant | None:
    try:
        ledger = ShareLedger(folder / LEDGER)
    except OSError:
        return None  # Its pod has just ended.
    return _Tenant(ledger, share, Account(percent), ledger.kernels(share), time.monotonic())


def _charge(tenant: _Tenant, used: float, now: float) -> None:
    kernels, before = tenant.ledger.kernels(tenant.share), tenant.account
    account = before.after(now - tenant.read_at, used, max(kernels - tenant.kernels, 0))
    if not tenant.processes:  # The next program's kernels may be nothing like the last one's.
        account = Account(account.percent, debt=max(account.debt, 0.0))
    if account != before:
        tenant.ledger.set_pace(tenant.share, account.interval, now + account.hold if account.hold else 0)
    tenant.account, tenant.kernels, tenant.read_at = account, kernels, now
