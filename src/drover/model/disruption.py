"""Taking running pods away, and what limits that."""

from enum import StrEnum

from msgspec import Struct

from drover.model.gangs import GangKey
from drover.model.nodes import Requirement
from drover.model.pods import Pod


class Budget(Struct, frozen=True):
    """A PodDisruptionBudget."""

    selector: tuple[Requirement, ...]
    allowed: int  # How many more of its pods may go now.


class Ground(StrEnum):
    """By what right a waiting gang takes a running one's place."""

    PRIORITY = "Priority"
    RECLAIM = "Reclaim"
    BACKFILL = "Backfill"
    DEFRAGMENT = "Defragment"
    MAINTENANCE = "Maintenance"  # Nobody takes its place: its node is drained.


class Eviction(Struct, frozen=True, kw_only=True):
    """Of one gang, or of its optional pods."""

    gang: GangKey
    pods: tuple[Pod, ...]
    ground: Ground
    message: str  # For the victim's owner. It names no job of another namespace.
    least_grace: float = 0


class Preemption(Struct, frozen=True, kw_only=True):
    gang: GangKey  # The one that room is made for.
    seats: tuple[Pod, ...]  # Its pods, each with the node that is held for it.
    evictions: tuple[Eviction, ...]  # None if enough pods are exiting already.
