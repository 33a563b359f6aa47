"""Nodes, and the rules by which a pod accepts or prefers them."""

from collections.abc import Mapping

from msgspec import Struct

CPU = "cpu"  # In thousandths. Every other resource is in whole units.
MEMORY = "memory"
POD_SLOTS = "pods"

NODE_NAME = "field:metadata.name"
"""Matches a node's name as if it were a label. No real label has a colon in its key."""


class Taint(Struct, frozen=True):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    @property
    def forbids(self) -> bool:
        return self.effect != "PreferNoSchedule"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


CORDON = Taint("node.kubernetes.io/unschedulable")


class Toleration(Struct, frozen=True, gc=False):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


class Drain(Struct, frozen=True):
    """An administrator's order that a node be empty by a time, in seconds since 1970."""

    by: float
    reason: str = ""


class Node(Struct, frozen=True, kw_only=True):
    name: str
    allocatable: Mapping[str, int]
    labels: Mapping[str, str] = {}
    taints: frozenset[Taint] = frozenset()  # A cordoned node has CORDON.
    card_resources: tuple[str, ...] = ()  # Those in `allocatable` that count cards.
    drain: Drain | None = None


class Requirement(Struct, frozen=True):
    key: str
    operator: str  # In, NotIn, Exists, DoesNotExist, Gt or Lt.
    values: tuple[str, ...] = ()


Term = tuple[Requirement, ...]
"""A node must meet every requirement. An empty term matches no node."""

Affinity = tuple[Term, ...]
"""A node must match one of the terms."""


def both(one: Affinity | None, other: Affinity | None) -> Affinity | None:
    """None stands for every node."""
    if one is None or other is None:
        return other if one is None else one
    return tuple(first + second for first in one for second in other if first and second)


class Fence(Struct, frozen=True):
    """A limit on a pod's nodes that comes from elsewhere than the pod, such as its queue."""

    within: Affinity
    outside: str  # Ends the sentence "3 nodes are ...".


class Rules(Struct, frozen=True, kw_only=True, cache_hash=True):
    """Which nodes a pod may use and which it prefers, whatever runs on them."""

    selector: tuple[tuple[str, str], ...] = ()
    affinity: Affinity | None = None
    preferences: tuple[tuple[int, Term], ...] = ()  # Each with its weight.
    tolerations: tuple[Toleration, ...] = ()
    volumes: tuple[Affinity, ...] = ()  # From where each of its volumes can be reached.
    fences: tuple[Fence, ...] = ()

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)
