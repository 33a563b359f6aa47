"""The classic batch policies, as baselines. They keep one line, know no queues or priorities, and never preempt."""

import math
from collections import deque
from collections.abc import Callable, Collection
from itertools import islice

from drover.simulate.runs import Run

Offer = Callable[[Run], bool]
"""Starts the job if there is room for it."""


class Door:
    def __init__(self, capacity: int) -> None:
        self.line: deque[Run] = deque()
        self._capacity = capacity

    def open(self, now: float, running: Collection[Run], offer: Offer) -> None:
        raise NotImplementedError


class Fifo(Door):
    def open(self, now: float, running: Collection[Run], offer: Offer) -> None:
        while self.line and offer(self.line[0]):
            self.line.popleft()


class Easy(Fifo):
    """Lifka, 1995. A later job may start if it will have ended by the first one's start, or uses what that leaves."""

    def open(self, now: float, running: Collection[Run], offer: Offer) -> None:
        super().open(now, running, offer)
        free = self._capacity - sum(run.cards for run in running)
        if len(self.line) < 2:
            return
        start, spare = _shadow(self.line[0], running, free)
        for run in list(islice(self.line, 1, None)):
            in_time = now + run.limit <= start < math.inf
            if run.cards <= free and (in_time or run.cards <= spare) and offer(run):
                self.line.remove(run)
                free -= run.cards
                spare -= 0 if in_time else run.cards


def _shadow(first: Run, running: Collection[Run], free: int) -> tuple[float, int]:
    """When enough cards will be free for it, by declared limits, and how many will be left over."""
    start = math.inf
    for run in sorted(running, key=lambda run: (run.since + run.limit, run.since)):
        start, free = run.since + run.limit, free + run.cards
        if free >= first.cards:
            break
    return start, max(0, free - first.cards)
