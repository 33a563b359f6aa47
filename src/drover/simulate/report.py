"""The figures of a simulation. Parts are from 0 to 1, and times are in seconds."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from math import ceil
from statistics import fmean, median
from typing import TypeVar

from msgspec import Struct

from drover.engine.weights import CARD
from drover.simulate.record import Fate, Record, Sample

_MOST_LISTED = 10
_SIZES = (
    (0, "no card"),
    (CARD - 1, "a share"),
    (CARD, "1 card"),
    (4 * CARD, "2-4"),
    (8 * CARD, "5-8"),
    (63 * CARD, "9-63"),
)

_Key = TypeVar("_Key", int, str)


class Waits(Struct, kw_only=True, rename="camel"):
    """Of some jobs. Times are of those that started, and include their waits after preemption."""

    name: str
    jobs: int
    not_started: int
    card_hours: float
    preemptions: int
    mean: float | None
    median: float | None
    p95: float | None
    longest: float | None


class Stranded(Struct):
    job: str
    reason: str


class Report(Struct, kw_only=True, rename="camel"):
    name: str
    fill: bool
    cards: float
    allocation: float
    fragmentation: float
    idle_while_wanted: float | None
    fairness: float | None
    preemptions: dict[str, int]  # By ground.
    lost_card_hours: float
    timed_out: int
    overall: Waits
    by_size: list[Waits]
    by_queue: list[Waits]
    stranded: list[Stranded]  # The first few.


def report(name: str, record: Record, *, filled: bool) -> Report:
    fates, capacity = record.fates, record.capacity

    def part(amount: Callable[[Sample], int]) -> float:
        return (amount(record.samples[-1]) if filled else _mean_over_time(record, amount)) / max(1, capacity)

    sizes, queues = _grouped(fates, _size), {} if filled else _grouped(fates, lambda fate: fate.queue)
    return Report(
        name=name,
        fill=filled,
        cards=capacity / CARD,
        allocation=part(lambda sample: sample.held),
        fragmentation=part(lambda sample: sample.scattered),
        idle_while_wanted=None if filled else part(lambda sample: min(sample.wanted, max(0, capacity - sample.held))),
        fairness=_fairness((queues if len(queues) > 1 else _grouped(fates, lambda f: f.job.terms.submitter)).values()),
        preemptions=dict(Counter(str(ground) for fate in fates for ground in fate.preemptions)),
        lost_card_hours=_card_hours(fates, lambda fate: fate.lost),
        timed_out=sum(fate.timed_out for fate in fates),
        overall=_waits("all", fates),
        by_size=[_waits(_SIZES[size][1] if size < len(_SIZES) else "64+", each) for size, each in sizes.items()],
        by_queue=[_waits(queue, each) for queue, each in queues.items()],
        stranded=[Stranded(fate.job.name, fate.reason) for fate in fates if fate.reason][:_MOST_LISTED],
    )


def _mean_over_time(record: Record, amount: Callable[[Sample], int]) -> float:
    """While jobs arrive, since a long last job would thin the figure out. If all come at once, to the end."""
    samples = record.samples
    until = max(fate.job.arrival for fate in record.fates) or samples[-1].at
    if not (length := until - samples[0].at):
        return amount(samples[-1])
    spans = pairwise((*samples, samples[-1]._replace(at=max(until, samples[-1].at))))
    return sum(amount(one) * (min(other.at, until) - one.at) for one, other in spans if one.at < until) / length


def _fairness(groups: Iterable[Sequence[Fate]]) -> float | None:
    """Jain's index, of the part of its jobs' card-hours in the system for which each group ran."""
    served = []
    for fates in groups:
        if ran := _card_hours(fates, lambda fate: fate.ran):
            served.append(ran / (ran + _card_hours(fates, lambda fate: fate.waited)))
        elif any(fate.start is None and fate.job.cards for fate in fates):
            served.append(0)  # Left out, a group that starves would make the figure better.
    if len(served) < 2 or not any(served):
        return None
    return sum(served) ** 2 / (len(served) * sum(each**2 for each in served))


def _waits(name: str, fates: Sequence[Fate]) -> Waits:
    waits = sorted(fate.waited for fate in fates if fate.start is not None)

    def percentile(part: float) -> float | None:
        return waits[ceil(part * len(waits)) - 1] if waits else None

    return Waits(
        name=name,
        jobs=len(fates),
        not_started=len(fates) - len(waits),
        card_hours=_card_hours(fates, lambda fate: fate.ran),
        preemptions=sum(len(fate.preemptions) for fate in fates),
        mean=fmean(waits) if waits else None,
        median=median(waits) if waits else None,
        p95=percentile(0.95),
        longest=percentile(1),
    )


def _card_hours(fates: Iterable[Fate], seconds: Callable[[Fate], float]) -> float:
    return sum(fate.job.cards * time for fate in fates if (time := seconds(fate))) / CARD / 3600


def _size(fate: Fate) -> int:
    cards = fate.job.cards
    return next((index for index, (most, _) in enumerate(_SIZES) if cards <= most), len(_SIZES))


def _grouped(fates: Iterable[Fate], key: Callable[[Fate], _Key]) -> dict[_Key, list[Fate]]:
    groups: dict[_Key, list[Fate]] = {}
    for fate in fates:
        groups.setdefault(key(fate), []).append(fate)
    return dict(sorted(groups.items()))
