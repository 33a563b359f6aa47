"""Reports side by side, as tables of text for a terminal or a page."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from drover.simulate.report import Report, Waits


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def tables(reports: Sequence[Report]) -> Iterator[Table]:
    filled = reports[0].fill
    rows = [[title, *map(cell, reports)] for title, cell in (_ALWAYS if filled else _ALWAYS | _REPLAYED).items()]
    yield Table("Summary", ["", *(report.name for report in reports)], rows)
    yield _breakdown("By size", "Size", reports, lambda report: report.by_size)
    if len(reports[0].by_queue) > 1:
        yield _breakdown("By queue", "Queue", reports, lambda report: report.by_queue)
    if stranded := [[each.job, report.name, each.reason] for report in reports for each in report.stranded]:
        yield Table("The first jobs that never started", ["Job", "Run", "Why"], stranded)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 60:
        return f"{seconds:.0f}s"
    return f"{seconds / 60:.1f}m" if seconds < 3600 else f"{seconds / 3600:,.2f}h"


def _breakdown(title: str, first: str, reports: Sequence[Report], parts: Callable[[Report], list[Waits]]) -> Table:
    columns = _COUNTS if reports[0].fill else _COUNTS | _TIMES
    rows = [
        [waits.name, report.name, *(cell(waits) for cell in columns.values())]
        for alike in zip(*map(parts, reports), strict=True)
        for report, waits in zip(reports, alike, strict=True)
    ]
    return Table(title, [first, "Run", *columns], rows)


def _percent(part: float | None) -> str:
    return "-" if part is None else f"{part:.2%}"


_ALWAYS: dict[str, Callable[[Report], str]] = {
    "Cards": lambda report: f"{report.cards:,.0f}",
    "Jobs": lambda report: f"{report.overall.jobs:,}",
    "Not started": lambda report: f"{report.overall.not_started:,}",
    "Allocation": lambda report: _percent(report.allocation),
    "Fragmentation": lambda report: _percent(report.fragmentation),
}
_REPLAYED: dict[str, Callable[[Report], str]] = {
    "Idle while wanted": lambda report: _percent(report.idle_while_wanted),
    "Mean wait": lambda report: duration(report.overall.mean),
    "Longest wait": lambda report: duration(report.overall.longest),
    "Fairness": lambda report: "-" if report.fairness is None else f"{report.fairness:.3f}",
    "Preemptions": lambda report: f"{report.overall.preemptions:,}",
    "Card-hours lost": lambda report: f"{report.lost_card_hours:,.1f}",
    "Stopped at limit": lambda report: f"{report.timed_out:,}",
}
_COUNTS: dict[str, Callable[[Waits], str]] = {
    "Jobs": lambda waits: f"{waits.jobs:,}",
    "Not started": lambda waits: f"{waits.not_started:,}",
}
_TIMES: dict[str, Callable[[Waits], str]] = {
    "Card-hours": lambda waits: f"{waits.card_hours:,.1f}",
    "Mean wait": lambda waits: duration(waits.mean),
    "Median": lambda waits: duration(waits.median),
    "95th": lambda waits: duration(waits.p95),
    "Longest": lambda waits: duration(waits.longest),
    "Preempted": lambda waits: f"{waits.preemptions:,}",
}
