"""Amounts and times, as the command line and the console both write them."""

from collections.abc import Iterable
from datetime import UTC, datetime

from drover.sdk.jobs import JobInfo

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def memory(mib: int) -> str:
    return f"{mib / 1024:.1f}".removesuffix(".0") + "Gi" if mib >= 1024 else f"{mib}Mi"


def portion(memory_mib: int, compute: int) -> str:
    """Of a share: `4Gi`, or `4Gi+30%` if its compute is limited."""
    return memory(memory_mib) + (f"+{compute}%" if compute else "")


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


def span(start: datetime | None, end: datetime | None = None) -> str:
    """Such as `45s` or `3h20m`; up to now if there is no end."""
    if start is None:
        return ""
    return length(max(int(((end or datetime.now(UTC)) - start).total_seconds()), 0))


def length(left: int | None) -> str:
    """Of so many seconds."""
    if left is None:
        return ""
    parts: list[str] = []
    for unit, seconds in _UNITS:
        count, left = divmod(left, seconds)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
