"""What lies ahead for a gang: the scheduler's answer to "why?" and "when?"."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class Verdict(StrEnum):
    NOW = "Now"  # It starts at once, or as soon as those that it preempts have exited.
    LATER = "Later"
    NEVER = "Never"  # Not unless it, its queue or the nodes change.
    STARTED = "Started"  # It has its minimum of pods already.
    UNKNOWN = "Unknown"  # Drover's scheduler is not the one to place it, or could not tell.


class Other(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """Another gang."""

    name: str = ""  # Empty if it is in another namespace than the asker's.
    queue: str
    pods: int
    cards: str  # A decimal number, since shares are fractions.


class Spot(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    pod: str
    node: str
    cards: list[int] = []


class Outlook(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """Each list is cut to its first 64 entries."""

    verdict: Verdict
    queue: str = ""
    reason: str = ""  # A code, while it waits.
    message: str = ""
    remedy: str = ""
    place: int | None = None  # In the line of those that wait for the same kind of card. The first has 1.
    ahead: list[Other] = []
    start: datetime | None = None  # An estimate.
    basis: str = ""  # A sentence on what the estimate rests on, or on why there is none.
    spots: list[Spot] = []  # Where it would go now.
    preempts: list[Other] = []
