"""Amounts and times, as the command line and the console both write them."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import zip_longest
from typing import TYPE_CHECKING

from drover.model.cards import Grant
from drover.model.progress import Cause
from drover.model.words import TIME_UNITS
from drover.objects.drains import DrainOrder
from drover.sdk.jobs import JobInfo
from drover.sdk.timeline import Moment

if TYPE_CHECKING:
    from drover.sdk.nodes import NodeInfo


def memory(mib: int) -> str:
    return f"{mib / 1024:.1f}".removesuffix(".0") + "Gi" if mib >= 1024 else f"{mib}Mi"


def portion(memory_mib: int, compute: int) -> str:
    """Of a share: `4Gi`, or `4Gi+30%` if its compute is limited."""
    return memory(memory_mib) + (f"+{compute}%" if compute else "")


def granted(grant: Grant) -> str:
    """`3`, or `3:4Gi` for a share of that card."""
    return f"{grant.index}:{portion(grant.memory_mib, grant.compute)}" if grant.memory_mib else str(grant.index)


def hours(amount: float) -> str:
    """Only nothing at all is `0`."""
    return "0" if not amount else f"{amount:.2f}" if amount >= 0.005 else "<0.01"


def places(cards: Iterable[tuple[str, int]]) -> str:
    """Of nodes and indices: `node1:0,1 node2:4`."""
    by_node: dict[str, list[str]] = {}
    for node, index in sorted(cards):
        by_node.setdefault(node, []).append(str(index))
    named = [f"{node}:{','.join(indices)}" for node, indices in by_node.items()]
    return " ".join(named) if len(named) <= 4 else f"on {len(named)} nodes"


def cards_asked(job: JobInfo) -> str:
    """`8`, or `2x4Gi` for shares."""
    if job.share is None:
        return str(job.cards)
    size = f"{job.share.memory_percent}%" if job.share.memory_percent else memory(job.share.memory_mib)
    return f"{job.cards}x{size}" + (f"+{job.share.compute}%" if job.share.compute else "")


def drain_state(node: "NodeInfo") -> str | None:
    """As far as its cards show."""
    if node.drain is None:
        return None
    if datetime.now(UTC) < node.drain.by:
        return "DrainPlanned"
    return "Draining" if any(card.holders for card in node.cards) else "Drained"


def drain_words(order: DrainOrder) -> str:
    now, reason = datetime.now(UTC), f": {order.read().reason}" if order.reason else "."
    when = f"{order.by.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    if now < order.by:
        return f"To be empty by {when}, in {span(now, order.by)}, for maintenance{reason}"
    return f"Closed since {when} for maintenance{reason}"


def span(start: datetime | None, end: datetime | None = None) -> str:
    """Such as `45s` or `3h20m`; up to now if there is no end."""
    if start is None:
        return ""
    return length(max(int(((end or datetime.now(UTC)) - start).total_seconds()), 0))


def lasted(timeline: Sequence[Moment], ended: bool) -> list[str]:
    """For how long each moment held, or nothing where that is not known.

    When an earlier attempt began to run is not kept. So the time up to its loss is no wait, and no outage.
    """
    known = []
    for moment, after in zip_longest(timeline, timeline[1:]):
        if after is None:
            known.append("" if ended else span(moment.at))
        elif after.what in tuple(Cause) and moment.what not in ("Placed", "Running"):
            known.append("")
        else:
            known.append(span(moment.at, after.at))
    return known


def length(left: int | None) -> str:
    """Of so many seconds."""
    if left is None:
        return ""
    parts: list[str] = []
    for unit, seconds in TIME_UNITS:
        count, left = divmod(left, seconds)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
