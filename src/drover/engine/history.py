"""Recent card-hours, by which namespaces and submitters take turns in a queue."""

import math
from dataclasses import dataclass
from heapq import nlargest

from drover.engine.accounts import Payer

HALF_LIFE = 24 * 3600.0
MOST_IDLE = 10_000
_MEAN_LIFE = HALF_LIFE / math.log(2)
_LOOKAHEAD = 3600.0  # What is held counts for this long in advance, so that turns alternate at once.

Spender = tuple[str, ...]
"""A queue and a namespace, with or without a submitter."""


@dataclass(slots=True)
class _Tally:
    holding: int = 0
    spent: float = 0.0  # Weight times seconds, faded to the moment `at`.
    at: float = 0.0

    def spent_by(self, now: float) -> float:
        left = _left_after(now - self.at)
        return self.spent * left + self.holding * _MEAN_LIFE * (1 - left)


class History:
    """Events carry no time, so they are noted first and dated by the cycle that follows."""

    def __init__(self) -> None:
        self._tallies: dict[Spender, _Tally] = {}
        self._undated: list[tuple[Payer, int, float | None]] = []
        self._swept, self._kept = 0.0, 0

    def begin(self, payer: Payer, weight: int, start: float) -> None:
        """The start may be long past: this is how a new leader learns what running work has used."""
        self._undated.append((payer, weight, start))

    def end(self, payer: Payer, weight: int) -> None:
        self._undated.append((payer, -weight, None))

    def restore(self, spender: Spender, spent: float, begin: float, end: float, now: float) -> None:
        """What ended under an earlier leader: weight times seconds, taken to be spread evenly over that stretch."""
        faded = spent / max(1.0, end - begin) * _MEAN_LIFE * (_left_after(now - end) - _left_after(now - begin))
        for each in (spender[:2], spender):
            tally = self._tallies.setdefault(each, _Tally())
            tally.spent, tally.at = tally.spent_by(now) + faded, now

    def recent(self, spender: Spender, now: float) -> float:
        self.settle(now)
        tally = self._tallies.get(spender)
        return tally.spent_by(now) + tally.holding * _LOOKAHEAD if tally else 0.0

    def settle(self, now: float) -> None:
        for (queue, namespace, submitter, _), weight, start in self._undated:
            before = 0.0 if start is None else weight * _MEAN_LIFE * (1 - _left_after(now - start))
            for spender in ((queue, namespace), (queue, namespace, submitter)):
                tally = self._tallies.get(spender) or self._tallies.setdefault(spender, _Tally())
                tally.spent, tally.at = tally.spent_by(now) + before, now
                tally.holding += weight
        self._undated.clear()
        if now - self._swept > HALF_LIFE or len(self._tallies) > self._kept + MOST_IDLE:
            self._sweep(now)

    def _sweep(self, now: float) -> None:
        """Use takes weeks to fade, and names may be new each minute. So of the idle, only the heaviest are kept."""
        spent = {who: tally.spent_by(now) for who, tally in self._tallies.items() if not tally.holding}
        heaviest = {who for who in nlargest(MOST_IDLE, spent, key=spent.__getitem__) if spent[who] > 1}
        self._tallies = {who: tally for who, tally in self._tallies.items() if tally.holding or who in heaviest}
        self._swept, self._kept = now, len(self._tallies)


def _left_after(seconds: float) -> float:
    return math.exp(-seconds / _MEAN_LIFE) if seconds > 0 else 1.0
