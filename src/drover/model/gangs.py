"""Gangs: pods that start together or not at all."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from drover.model.network import Nearness, Subgroups
from drover.model.terms import NO_TERMS, Terms


class GangKey(NamedTuple):
    namespace: str
    name: str  # Of the PodGroup, or of the lone pod.
    lone: bool = False

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Quorum(Struct, frozen=True):
    """A number of pods in all, and among them a number for some roles."""

    pods: int = 1
    roles: tuple[tuple[str, int], ...] = ()

    def less(self, present: Mapping[str, int]) -> "Quorum":
        """What is still missing, given how many pods of each role are present."""
        roles = tuple((role, left) for role, count in self.roles if (left := count - present.get(role, 0)) > 0)
        return Quorum(max(self.pods - sum(present.values()), sum(left for _, left in roles)), roles)


class Group(Struct, frozen=True, kw_only=True):
    """What a PodGroup asks."""

    key: GangKey
    minimum: Quorum
    created: float = 0.0
    terms: Terms = NO_TERMS
    nearness: Nearness | None = None
    subgroups: tuple[Subgroups, ...] = ()
    keeps_room: bool = False  # That of its lost pods, for those that will replace them.
