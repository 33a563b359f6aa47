"""What a simulation leaves behind."""

import csv
import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from drover.engine.transaction import Placement
from drover.model.cells import inert
from drover.model.disruption import Ground
from drover.simulate.site import Site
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
    queue: str = ""
    waited: float = 0  # In all: before its first attempt, and after each preemption.
    ran: float = 0
    lost: float = 0  # Of the time that it ran, what it had to do again.
    preemptions: list[Ground] = field(default_factory=list)
    timed_out: bool = False


class Sample(NamedTuple):
    """Cards, in thousandths, from that moment on. In a fill, the moment is the amount that has been offered."""

    at: float
    held: int
    scattered: int  # Free, but on nodes that are in use.
    wanted: int = 0  # By jobs that wait, and that the nodes could hold.


@dataclass(slots=True)
class Record:
    capacity: int  # Thousandths of cards.
    fates: list[Fate] = field(default_factory=list)  # In the order of the jobs.
    stints: list[Stint] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)


class Tally:
    """Counts cards, in thousandths, apart from the engine."""

    def __init__(self, site: Site) -> None:
        self.held = self.scattered = 0
        self._sizes = {machine.node.name: machine.size for machine in site.machines}
        self._held: dict[str, int] = {}

    def add(self, node: str, cards: int) -> None:
        size, before = self._sizes.get(node, 0), self._held.get(node, 0)
        self._held[node] = after = before + cards
        self.held += cards
        self.scattered += (after and max(0, size - after)) - (before and max(0, size - before))


def stint_of(job: str, placement: Placement, start: float) -> Stint:
    cards = sorted(grant.index for grants in (placement.cards or {}).values() for grant in grants)
    return Stint(job, placement.pod.node, tuple(cards), start)


def write_stints(stints: Iterable[Stint]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("job", "node", "cards", "start", "end"))
    for each in stints:
        cards = ";".join(map(str, each.cards))
        writer.writerow((inert(each.job), inert(each.node), cards, _seconds(each.start), _seconds(each.end)))
    return text.getvalue()


def _seconds(time: float) -> str:
    return "" if time == math.inf else f"{time:.3f}".rstrip("0").removesuffix(".")
