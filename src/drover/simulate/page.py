"""Reports as one HTML page, which loads nothing and runs nothing."""

from collections.abc import Callable, Iterator, Sequence
from html import escape

import numpy as np

from drover.engine.weights import CARD
from drover.simulate.plots import Line, colour, plot
from drover.simulate.record import Record, Sample
from drover.simulate.report import Report
from drover.simulate.tables import Table, tables

_POINTS = 200
_HOUR, _DAY = 3600, 86400
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere }
h2, figcaption { font-size: 1.05rem; font-weight: 600; margin: 1.5rem 0 .4rem }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #8884 }
th:first-child, td:first-child, .words { text-align: left }
.plots { display: grid; gap: 0 2rem; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)) }
figure { margin: 0 }
.key { margin: 1.5rem 0 0 }
.key i { display: inline-block; width: 1.4em; height: .3em; margin: 0 .4em .2em 0 }
.key span { margin-right: 1.5em }
"""


def write_page(title: str, reports: Sequence[Report], records: Sequence[Record]) -> str:
    summary, *others = map(_table, tables(reports))
    key = "".join(
        f'<span><i style="background:{colour(index)}"></i>{escape(report.name)}</span>'
        for index, report in enumerate(reports)
    )
    figures = "".join(_of_fills(records) if reports[0].fill else _of_replays(records))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><main><h1>{escape(title)}</h1>{summary}"
        f'<p class="key">{key}</p><div class="plots">{figures}</div>{"".join(others)}</main></html>\n'
    )


def _table(table: Table) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        kinds = (' class="words"' if name in ("Run", "Why") else "" for name in table.header)
        marked = (f"<{tag}{kind}>{escape(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
        return f"<tr>{''.join(marked)}</tr>"

    rows = "".join(row("td", cells) for cells in table.rows)
    return f"<section><h2>{table.title}</h2><table>{row('th', table.header)}{rows}</table></section>"


def _figure(title: str, across: str, unit: str, lines: Sequence[Line]) -> str:
    return f"<figure><figcaption>{title}</figcaption>{plot(lines, title=title, across=across, unit=unit)}</figure>"


def _of_fills(records: Sequence[Record]) -> Iterator[str]:
    def lines(amount: Callable[[Sample], float]) -> Iterator[Line]:
        for record in records:
            samples, scale = record.samples, 100 / max(1, record.capacity)
            shown = (*samples[:: len(samples) // _POINTS + 1], samples[-1])
            yield [(0, 0), *((sample.at * scale, amount(sample) * scale) for sample in shown)]

    across = "Cards asked for, in percent of the cluster's"
    yield _figure("Allocation", across, "%", list(lines(lambda sample: sample.held)))
    yield _figure("Fragmentation: free on nodes in use", across, "%", list(lines(lambda sample: sample.scattered)))
    yield _figure("Refused", across, "%", list(lines(lambda sample: sample.at - sample.held)))


def _of_replays(records: Sequence[Record]) -> Iterator[str]:
    span = max(record.samples[-1].at for record in records) or _HOUR
    unit, across = (_DAY, "Days") if span > 4 * _DAY else (_HOUR, "Hours")
    edges = np.linspace(0, span, _POINTS + 1)

    def lines(amount: Callable[[Sample, float], float]) -> Iterator[Line]:
        """Each point is the mean over its stretch of time."""
        for record in records:
            times = np.array([*(sample.at for sample in record.samples), span])
            values = np.array([amount(sample, 100 / max(1, record.capacity)) for sample in record.samples])
            areas = np.interp(edges, times, np.concatenate(([0], np.cumsum(values * np.diff(times)))))
            yield list(zip((edges[:-1] + edges[1:]) / 2 / unit, np.diff(areas) / np.diff(edges), strict=True))

    yield _figure("Allocation", across, "%", list(lines(lambda sample, scale: sample.held * scale)))
    yield _figure("Cards waited for", across, "", list(lines(lambda sample, _: sample.wanted / CARD)))
    scattered = list(lines(lambda sample, scale: sample.scattered * scale))
    yield _figure("Fragmentation: free on nodes in use", across, "%", scattered)
    yield _figure("Jobs that waited longer than", "Hours", "%", list(map(_tail, records)))


def _tail(record: Record) -> Line:
    waits = np.sort([fate.waited for fate in record.fates if fate.start is not None])
    if not len(waits):
        return []
    steps = np.linspace(0, waits[-1], _POINTS)
    return list(zip(steps / _HOUR, 100 - 100 * np.searchsorted(waits, steps, "right") / len(waits), strict=True))
