"""How a node's cards are wired to one another. A vendor's agent says it all as data, by `Card.index`."""

from collections.abc import Iterable

from msgspec import Struct


class _Data(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True, cache_hash=True):
    pass


class Split(_Data, frozen=True, kw_only=True):
    """One number of cards that a pod may have, and where they must lie."""

    count: int
    groups: int = 1  # They come in equal parts from this many groups. With 0 they may lie anywhere.
    aligned: bool = False  # At the same positions in each group, unless the job has several pods.
    lone: bool = False  # Not for a job of several pods.
    prefer: tuple[int, ...] = ()  # How many the group has free, best first. Otherwise the fewest is best.


class Layout(_Data, frozen=True, kw_only=True):
    """Hard rules for the whole cards of one pod."""

    name: str  # For messages, and for a pod to ask by.
    aliases: tuple[str, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()  # Rings, pairs or boards.
    splits: tuple[Split, ...] = ()  # With none, any cards will do.
    one_pod_per_node: bool = False  # Of each gang.
    fullest_node_first: bool = False  # Otherwise the node with the best group is, and fullness breaks ties.

    def split(self, count: int, *, distributed: bool) -> Split | None:
        """None if a pod may not have that many."""
        if not self.splits:
            return Split(count=count, groups=0)
        return next((s for s in self.splits if s.count == count and not (s.lone and distributed)), None)


class Topology(_Data, frozen=True, kw_only=True):
    """Of the cards of one pool on one node."""

    resource: str
    closeness: tuple[tuple[int, ...], ...] = ()  # A row and a column for each index. Higher is faster.
    layouts: tuple[Layout, ...] = ()  # The first holds for every pod that does not ask for another.

    def layout(self, wanted: str = "") -> Layout | None:
        asked = (each for each in self.layouts if wanted == each.name or wanted in each.aliases)
        return next(asked, self.layouts[0] if self.layouts else None)

    def between(self, one: int, other: int) -> int:
        rows = self.closeness
        return rows[one][other] if 0 <= one < len(rows) and 0 <= other < len(rows[one]) else 0


def topology_of(topologies: Iterable[Topology], resource: str) -> Topology | None:
    return next((each for each in topologies if each.resource == resource), None)
