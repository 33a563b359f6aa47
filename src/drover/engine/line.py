"""Which gangs are worth another try. The rest are parked, and cost nothing until something can help them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from drover.engine.accounts import Account
from drover.engine.alarms import Alarms
from drover.engine.nodes import NodeTable
from drover.engine.room import fits
from drover.model.gangs import GangKey
from drover.model.neighbours import Selector
from drover.model.pods import Shape

REFRESH_SECONDS = 10.0
"""All are woken this long after room has changed hands, since their reasons and forecasts age. At rest, none is."""
UNEXPLAINED_REFRESH_SECONDS = 600.0
"""Where nobody reads reasons, only a rare change of entitlements is left for that to catch."""


class Change(Enum):
    STORAGE = auto()  # Of any claim or volume.
    FREED = auto()  # Any room, however little.
    TAKEN = auto()
    UNRESERVED = auto()  # Room that was reserved no longer is.
    EXPOSED = auto()  # Preemptable work has started in reserved room, or at a lower priority than any before it.


@dataclass(frozen=True, slots=True)
class File:
    """The gangs of a strict queue, which all wake when one does."""

    queue: str


@dataclass(frozen=True, slots=True)
class Victims:
    """There is more under that queue that may be preempted."""

    queue: str


@dataclass(frozen=True, slots=True)
class Departure:
    """That pod gives its room up."""

    uid: str


Awaited = Shape | Selector | Account | File | Victims | Departure | Change
"""Room for a pod of that shape, a selected pod's coming or going, or a fall in that account."""


class Line:
    def __init__(self, nodes: NodeTable, refresh_seconds: float) -> None:
        self._refresh_seconds = refresh_seconds
        self._nodes = nodes
        self._awake: set[GangKey] = set()
        self._parked: dict[GangKey, frozenset[Awaited]] = {}
        self._awaiting: dict[Awaited, set[GangKey]] = {}
        self._eased: set[int] = set()
        self._alarms: Alarms[GangKey] = Alarms()
        self.refreshing = False
        """All have been woken, so each waiting gang is to be told its reason anew."""
        self._outdated = False
        self._refresh_at: float | None = None

    @property
    def stirring(self) -> bool:
        return bool(self._awake or self._eased)

    def next_due(self, now: float) -> float | None:
        """When someone is next to be woken, though nothing more happens."""
        if self._outdated and self._refresh_at is None:
            self._refresh_at = now + self._refresh_seconds
        return min((time for time in (self._alarms.earliest(), self._refresh_at) if time is not None), default=None)

    def take_awake(self, now: float) -> set[GangKey]:
        if self._refresh_at is not None and now >= self._refresh_at:
            self.wake_all()
        for key in self._alarms.take_due(now):
            self.wake(key)
        if self._eased:
            rows = np.fromiter(self._eased, np.intp)
            self._eased.clear()
            for awaited in list(self._awaiting):
                if isinstance(awaited, Shape) and fits(self._nodes, awaited, rows).any():
                    self.wake_awaiting(awaited)
        awake, self._awake = self._awake, set()
        return awake

    def park(self, key: GangKey, awaited: Iterable[Awaited], until: float | None = None) -> None:
        self._parked[key] = frozenset(awaited)
        for cause in self._parked[key]:
            self._awaiting.setdefault(cause, set()).add(key)
        self._alarms.set(key, until)

    def wake(self, key: GangKey) -> None:
        self._awake.add(key)
        for cause in self._unpark(key):
            if isinstance(cause, File):
                self.wake_awaiting(cause)

    def drop(self, key: GangKey) -> None:
        self.wake(key)
        self._awake.remove(key)

    def wake_awaiting(self, awaited: Awaited) -> None:
        for key in self._awaiting.pop(awaited, ()):
            self.wake(key)

    def wake_all(self) -> None:
        self._awake.update(self._parked)
        self._parked.clear()
        self._awaiting.clear()
        self._alarms = Alarms()
        self.refreshing, self._outdated, self._refresh_at = True, False, None

    def room_taken(self) -> None:
        if self._parked:
            self._outdated = True
            self.wake_awaiting(Change.TAKEN)

    def room_freed(self, row: int) -> None:
        if self._parked:
            self._eased.add(row)
            self._outdated = True
            self.wake_awaiting(Change.FREED)

    def _unpark(self, key: GangKey) -> frozenset[Awaited]:
        causes = self._parked.pop(key, frozenset())
        self._alarms.set(key, None)
        for cause in causes:
            if (keys := self._awaiting.get(cause)) is not None:
                keys.remove(key)
                if not keys:
                    del self._awaiting[cause]
        return causes
