"""The engine's answer."""

from dataclasses import dataclass, field

from drover.engine.transaction import Placement
from drover.model.disruption import Eviction, Preemption
from drover.model.gangs import GangKey
from drover.model.pods import Pod
from drover.model.reasons import Reason


@dataclass(slots=True)
class Plan:
    placements: list[Placement] = field(default_factory=list)
    preemptions: list[Preemption] = field(default_factory=list)
    expired: list[Pod] = field(default_factory=list)  # They have reached their time limits.
    moves: list[Eviction] = field(default_factory=list)  # Off drained nodes.
    warnings: dict[str, str] = field(default_factory=dict)  # Of moves to come, by UID. An empty one says that none is.
    reasons: dict[GangKey, Reason] = field(default_factory=dict)  # Of those that had a turn and still wait.
    retried: set[GangKey] = field(default_factory=set)  # Those that were waiting, and had a turn.
    wake_at: float | None = None  # When to schedule again though nothing has happened.
