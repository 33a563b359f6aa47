"""The policies that can be simulated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from drover.engine.cluster import Cluster
from drover.simulate.doors import Door, Easy, Fifo
from drover.simulate.fgd import fgd
from drover.simulate.packers import best_fit, spread
from drover.simulate.workload import Job


@dataclass(frozen=True)
class Policy:
    summary: str
    engine: Callable[[Sequence[Job]], Cluster] = lambda _: Cluster(explains=False)
    """Makes an engine with no nodes yet. Only a baseline that knows the future may look at the jobs."""
    door: type[Door] | None = None
    """Keeps the line itself, so that the engine only places."""


DEFAULT = "drover"

POLICIES = {
    DEFAULT: Policy("What the live scheduler runs."),
    "fgd": Policy("Fragmentation gradient descent, which knows the mix of jobs in advance.", fgd),
    "best-fit": Policy("The node with the least CPU and cards left.", best_fit),
    "spread": Policy("The node with the largest part of its CPU and cards left.", spread),
    "fifo": Policy("Strictly first in, first out.", door=Fifo),
    "easy": Policy("First in, first out, with backfill by declared limits.", door=Easy),
}
