"""What the page of usage shows."""

from collections.abc import Sequence
from datetime import date, timedelta

import htpy as h

from drover.console.markup import empty, job_path, link, meter, panel, person, table
from drover.sdk import CardHours, CardHoursRow, IdleInfo
from drover.sdk.words import hours, length, places, span

_MOST_ROWS = 200
_MOST_IDLE = 20
_MOST_BARS = 92
_PARTS = ("Used", "Not used", "Flagged idle", "Not measured")
_FIGURES = ("Held", "Used", "Use", "Idle", "Not measured", "Starts", "Mean wait", "Longest wait")


def overview(daily: CardHours) -> h.Node:
    """Of a report by day."""
    period = f"{daily.since} to {daily.until}, in UTC"
    left_out = (
        bool(daily.unreadable)
        and h.div(".notice.warn")[
            f"{len(daily.unreadable):,} stored days are left out: a newer Drover wrote them, or they are damaged."
        ]
    )
    if not daily.rows:
        advice = f"From {period}. Hours appear within seconds of a pod getting a card."
        return [left_out, h.div(".panel")[empty("No card-hours were counted", advice, sign="bar_chart")]]
    return [left_out, _tiles(daily.total), panel("Card-hours held", _chart(daily), aside=h.span(".aside")[period])]


def rows_list(report: CardHours) -> h.Node:
    rows = [(*(_name(*each) for each in row.group.items()), *_figures(row)) for row in report.rows[:_MOST_ROWS]]
    more = len(report.rows) > _MOST_ROWS and f"These are {_MOST_ROWS} of {len(report.rows):,}. The CSV has all."
    headings = (*map(str.capitalize, report.by), *_FIGURES)
    title = f"By {' and '.join(report.by)}"
    return panel(title, h.div(".figures")[table(headings, rows)], aside=h.span(".aside")[more or "In card-hours"])


def idle_list(found: Sequence[IdleInfo]) -> h.Node:
    def row(each: IdleInfo) -> Sequence[h.Node]:
        name = each.name if each.kind == "Pod" else h.a(href=job_path(each.namespace, each.name, each.kind))[each.name]
        since = h.span(title=f"Since {each.since:%Y-%m-%d %H:%M} UTC")[span(each.since)]
        where = places((card.node, card.index) for card in each.cards)
        return (
            [name, h.div(".aside")[f"{each.kind} in {each.namespace}"]],
            person(each.user),
            len(each.cards),
            where,
            since,
        )

    cards = {(card.node, card.index) for each in found for card in each.cards}
    more = f". These are {_MOST_IDLE} of {len(found):,} holders" * (len(found) > _MOST_IDLE)
    count = h.span(".aside")[f"{len(cards):,} card{'s' * (len(cards) != 1)}{more}"]
    listed = table(("Holder", "User", "Cards", "Where", "Idle for"), map(row, found[:_MOST_IDLE]))
    return panel("Held but idle now", listed, aside=count)


def _tiles(total: CardHoursRow) -> h.Node:
    is_measured = total.used_percent is not None
    tiles = (
        ("Card-hours held", _round(total.held_hours), f"{_round(total.unmeasured_hours)} of them not measured"),
        (
            "Used",
            is_measured and _round(total.used_hours),
            is_measured and f"{total.used_percent:.0f}% of those measured",
        ),
        ("Flagged idle", is_measured and _round(total.idle_hours), "Held, and doing nothing"),
        ("Mean wait", length(total.mean_wait_seconds), f"{total.starts:,} start{'s' * (total.starts != 1)}"),
    )
    return h.div(".tiles")[
        [
            h.div(".panel")[h.span(".muted")[words], h.strong[figure or "Unknown"], h.span(".aside")[more]]
            for words, figure, more in tiles
        ]
    ]


def _chart(daily: CardHours) -> h.Node:
    """A long period has several days to a bar."""
    days = (daily.until - daily.since).days + 1
    step = -(-days // _MOST_BARS)
    bars = [[0.0] * len(_PARTS) for _ in range(0, days, step)]
    for row in daily.rows:
        bar = bars[(date.fromisoformat(row.group["day"]) - daily.since).days // step]
        rest = max(0.0, row.held_hours - row.used_hours - row.idle_hours - row.unmeasured_hours)
        for index, amount in enumerate((row.used_hours, rest, row.idle_hours, row.unmeasured_hours)):
            bar[index] += amount
    top = max(map(sum, bars))

    def draw(number: int, bar: list[float]) -> h.Node:
        amounts = ", ".join(f"{hours(amount)} {part.lower()}" for part, amount in zip(_PARTS, bar, strict=True))
        parts = [
            h.span(f".part-{index}", style=f"height:{amount / (top or 1):.2%}") for index, amount in enumerate(bar)
        ]
        return h.div(title=f"{daily.since + timedelta(number * step)}: {amounts}")[parts]

    most = f"At most {_round(top)} in {'a day' if step == 1 else f'{step} days'}"
    key = [h.span[h.i(f".part-{index}"), part] for index, part in enumerate(_PARTS)]
    return h.div(".days")[
        h.div(".legend.aside")[h.span[most], key],
        h.div(".bars", role="img", aria_label=f"{most}. Group by day for the figures.")[
            [draw(number, bar) for number, bar in enumerate(bars)]
        ],
        h.div(".axis.aside")[h.span[str(daily.since)], h.span[str(daily.until)]],
    ]


def _name(group: str, value: str) -> h.Node:
    if group == "queue":
        return h.a(href=link("/queues", queue=value))[value]
    return person(value) if group == "user" else value


def _figures(row: CardHoursRow) -> Sequence[h.Node]:
    use: Sequence[h.Node] = (None, None, None)
    if row.used_percent is not None:
        use = hours(row.used_hours), meter(row.used_percent, 100, f"{row.used_percent:.0f}%"), hours(row.idle_hours)
    waits = length(row.mean_wait_seconds), length(row.longest_wait_seconds)
    return hours(row.held_hours), *use, hours(row.unmeasured_hours), f"{row.starts:,}", *waits


def _round(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 else hours(amount)
