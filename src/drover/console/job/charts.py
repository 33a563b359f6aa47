"""The use of each of a job's cards, on one time axis. The cluster keeps no history, so it begins with the visit."""

import asyncio
import functools
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import htpy as h

from drover.console.access import Access
from drover.console.job.subject import Subject
from drover.console.markup import empty, panel, table
from drover.console.region import Region
from drover.errors import NotFound
from drover.objects.nodecards import Activity, NodeCards
from drover.objects.resources import NODE_CARDS
from drover.sdk import JobInfo
from drover.sdk.words import memory

_STEP_SECONDS = 3.0
_SAMPLES = 600
_SHORTEST_SECONDS = 60
_MOST_CARDS = 32
_WIDTH, _HEIGHT = 600, 48


@dataclass
class Series:
    memory_mib: int
    samples: deque[tuple[float, Activity]] = field(default_factory=lambda: deque(maxlen=_SAMPLES))


History = tuple[JobInfo, dict[tuple[str, str], Series]]


async def show(subject: Subject) -> None:
    region, series = Region(), dict[tuple[str, str], Series]()
    source = functools.partial(_sample, subject.visit.client, subject.job, series)
    await subject.visit.follow(
        ("use", subject.job.uid), source, lambda now: region.show(_charts(*now) if now else None)
    )


async def _sample(access: Access, job: JobInfo, series: dict[tuple[str, str], Series]) -> AsyncGenerator[History, None]:
    while True:
        job = await access.get(job)
        held = [(each, grant) for each in job.replicas if each.holds_cards for grant in each.cards][:_MOST_CARDS]
        for node in sorted({replica.node for replica, _ in held if replica.node}):
            try:
                inventory = (await access.kube.get(NODE_CARDS, node, into=NodeCards)).status
            except NotFound:
                continue
            sizes = {card.id: card.memory_mib for card in inventory.cards}
            for replica, grant in held:
                if replica.node == node and grant.id in sizes:
                    where = f"{node}, card {grant.index}" + " (shared)" * bool(grant.memory_mib)
                    line = series.setdefault((replica.name, where), Series(sizes[grant.id]))
                    line.samples.append((time.time(), inventory.use.get(grant.id, Activity())))
        yield job, series
        await asyncio.sleep(_STEP_SECONDS)


def _charts(job: JobInfo, series: dict[tuple[str, str], Series]) -> h.Node:
    if not series:
        return h.div(".panel")[empty("It holds no cards now", "Their use is drawn while it runs.", sign="show_chart")]
    end = time.time()
    start = max(min(line.samples[0][0] for line in series.values()), end - _SAMPLES * _STEP_SECONDS)
    end = max(end, start + _SHORTEST_SECONDS)

    def across(at: float) -> float:
        return round((at - start) / (end - start) * _WIDTH, 1)

    moments = [each for each in job.timeline if each.at.timestamp() >= start]
    marks = [(across(each.at.timestamp()), str(each.what)) for each in moments]
    rows: list[Sequence[h.Node]] = []
    for (replica, where), line in series.items():
        last = line.samples[-1][1]
        compute = [(at, use.compute_percent / 100) for at, use in line.samples]
        filled = [(at, use.memory_mib / max(line.memory_mib, 1)) for at, use in line.samples]
        used = f"{memory(last.memory_mib)} of {memory(line.memory_mib)}"
        name = [replica, h.div(".aside.nowrap")[where]]
        rows.append(
            (name, _chart(compute, across, marks, f"{last.compute_percent}%"), _chart(filled, across, marks, used))
        )
    axis = h.div(".axis.aside")[[h.span[_clock(at)] for at in (start, (start + end) / 2, end)]]
    marked = "".join(f" {each.what} at {_clock(each.at.timestamp())} is marked." for each in moments)
    cut = f" These are its first {_MOST_CARDS} cards." * (job.cards > _MOST_CARDS)
    words = (
        f"Since this page was opened, in UTC. A gap is missing data. A shared card shows all its tenants.{cut}{marked}"
    )
    charts = h.div(".charts")[table(("Card", "Compute", "Memory"), [*rows, (None, axis, axis)])]
    return panel("Card use", charts, h.p(".aside")[words])


def runs(samples: Sequence[tuple[float, float]]) -> list[list[tuple[float, float]]]:
    """The stretches without a gap, so that missing data is drawn as missing."""
    stretches: list[list[tuple[float, float]]] = []
    for at, value in samples:
        if not stretches or at - stretches[-1][-1][0] > 3 * _STEP_SECONDS:
            stretches.append([])
        stretches[-1].append((at, value))
    return stretches


def _chart(
    samples: Sequence[tuple[float, float]],
    across: Callable[[float], float],
    marks: Sequence[tuple[float, str]],
    last: str,
) -> h.Node:
    shapes = [h.line(x1=str(x), x2=str(x), y1=0, y2=_HEIGHT)[h.title[what]] for x, what in marks]
    for run in runs(samples):
        points = " ".join(f"{across(at)},{(_HEIGHT - 2) * (1 - min(value, 1)) + 1:.1f}" for at, value in run)
        shapes.append(h.polygon(points=f"{across(run[0][0])},{_HEIGHT} {points} {across(run[-1][0])},{_HEIGHT}"))
        shapes.append(h.polyline(points=points))
    box = {"viewBox": f"0 0 {_WIDTH} {_HEIGHT}", "preserveAspectRatio": "none"}
    return h.div(".chart")[h.svg(box, aria_hidden="true")[shapes], h.span[last]]


def _clock(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%H:%M:%S}"
