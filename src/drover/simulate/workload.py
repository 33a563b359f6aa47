"""The jobs that a simulation offers."""

import math

from msgspec import Struct

from drover.engine.weights import CARD
from drover.model.gangs import Group
from drover.model.pods import Pod
from drover.model.terms import NO_TERMS, Terms


class Piece(Struct, frozen=True, kw_only=True, cache_hash=True):
    """What one pod asks for, on whatever cluster."""

    cards: int = 0  # In thousandths: whole cards, or less than one.
    card_mib: int = 0  # So much of one card, in place of a fraction.
    cpu: int = 0  # In thousandths.
    memory: int = 0
    models: tuple[str, ...] = ()

    @property
    def shared(self) -> bool:
        return bool(self.card_mib) or 0 < self.cards < CARD


class Found(Struct, frozen=True, omit_defaults=True):
    """A gang as a snapshot has it, running or waiting."""

    pods: tuple[Pod, ...]
    group: Group | None = None


class Job(Struct, frozen=True, kw_only=True):
    name: str  # Need not be unique.
    pods: tuple[Piece, ...]  # A gang.
    arrival: float = 0
    duration: float = math.inf
    terms: Terms = NO_TERMS
    priority: int = 0
    overrun: float = 0  # How long it goes on when told to stop at its time limit.
    found: Found | None = None  # Its pieces then give only its size.

    @property
    def cards(self) -> int:
        return sum(pod.cards for pod in self.pods)
