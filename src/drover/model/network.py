"""The network between nodes, and how close together in it a gang wants its pods."""

from msgspec import Struct

from drover.model.nodes import Requirement


class Nearness(Struct, frozen=True, kw_only=True):
    """Pods go to the nearest domain that holds them. A hard limit keeps them waiting rather than go wider."""

    hard: bool = False
    tier: int | None = None
    tier_name: str = ""  # A HyperNode's `tierName`, or any node label.

    @property
    def binding(self) -> bool:
        return self.hard and (self.tier is not None or bool(self.tier_name))


class Subgroups(Struct, frozen=True, kw_only=True):
    """Divides some of a gang's pods into sets that each start whole, and stay close."""

    name: str = ""
    size: int = 1
    least: int = 0  # The fewest sets with which the gang may start.
    labels: tuple[Requirement, ...] = ()  # Of the pods that it covers.
    keys: tuple[str, ...] = ()  # Pods with equal values of these labels make a set.
    nearness: Nearness = Nearness()


class HyperNode(Struct, frozen=True, kw_only=True):
    """One domain of the network: the nodes under a switch, say."""

    name: str
    tier: int  # Lower is closer.
    tier_name: str = ""
    nodes: tuple[str, ...] = ()
    node_patterns: tuple[str, ...] = ()
    node_labels: tuple[tuple[Requirement, ...], ...] = ()
    children: tuple[str, ...] = ()
    child_patterns: tuple[str, ...] = ()
