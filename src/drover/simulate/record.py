"""What a simulation leaves behind."""

import csv
import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from drover.engine.transaction import Placement
from drover.simulate.workload import Job

Progress = Callable[[int], None]
"""Is told how many more jobs have been dealt with."""


@dataclass(slots=True)
class Stint:
    """One pod's time on a node."""

    job: str
    node: str
    cards: tuple[int, ...]
    start: float
    end: float = math.inf


@dataclass(slots=True, eq=False)
class Fate:
    job: Job
    start: float | None = None  # Of its first attempt.
    reason: str = ""  # Why it never started.


class Sample(NamedTuple):
    """Cards, in thousandths, from that moment on. In a fill, the moment is the amount that has been offered."""

    at: float
    held: int
    wanted: int = 0


@dataclass(slots=True)
class Record:
    capacity: int  # Thousandths of cards.
    fates: list[Fate] = field(default_factory=list)  # In the order of the jobs.
    stints: list[Stint] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)


def stint_of(job: str, placement: Placement, start: float) -> Stint:
    cards = sorted(grant.index for grants in (placement.cards or {}).values() for grant in grants)
    return Stint(job, placement.pod.node, tuple(cards), start)


def write_stints(stints: Iterable[Stint]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("job", "node", "cards", "start", "end"))
    writer.writerows((s.job, s.node, ";".join(map(str, s.cards)), _seconds(s.start), _seconds(s.end)) for s in stints)
    return text.getvalue()


def _seconds(time: float) -> str:
    return "" if time == math.inf else f"{time:.3f}".rstrip("0").removesuffix(".")
