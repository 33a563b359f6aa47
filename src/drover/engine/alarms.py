"""Things that fall due at a time."""

import heapq
from collections.abc import Hashable
from itertools import count
from typing import Generic, TypeVar

_Thing = TypeVar("_Thing", bound=Hashable)


class Alarms(Generic[_Thing]):
    """At most one for each thing."""

    def __init__(self) -> None:
        self._times: dict[_Thing, float] = {}
        self._heap: list[tuple[float, int, _Thing]] = []  # It keeps cancelled ones until they surface.
        self._serial = count()

    def set(self, thing: _Thing, time: float | None) -> None:
        if time is None:
            self._times.pop(thing, None)
        elif self._times.get(thing) != time:
            self._times[thing] = time
            heapq.heappush(self._heap, (time, next(self._serial), thing))
            if len(self._heap) > 2 * len(self._times) + 64:
                self._heap = sorted((at, next(self._serial), each) for each, at in self._times.items())

    def earliest(self) -> float | None:
        while self._heap and self._times.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def take_due(self, now: float) -> list[_Thing]:
        due = []
        while (time := self.earliest()) is not None and time <= now:
            thing = heapq.heappop(self._heap)[2]
            del self._times[thing]
            due.append(thing)
        return due
