"""Which of a node's idle cards go best together. Cards are indices here, so like nodes share their answers."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from math import comb
from typing import NamedTuple

from drover.model.topology import Layout, Split, Topology

_MOST_SETS_TRIED = 2000


class Pick(NamedTuple):
    indices: tuple[int, ...]
    rank: int = 0  # By the layout's preference. Lower is better, and it compares between nodes.


@lru_cache(maxsize=1 << 14)
def pick(topology: Topology, idle: tuple[int, ...], count: int, wanted: str, *, distributed: bool) -> Pick | None:
    """The best that the layout allows. Of equally good cards, those earlier in `idle`."""
    if len(idle) < count:
        return None
    layout = topology.layout(wanted)
    if layout is None:
        return Pick(_closest(topology, idle, count))
    split = layout.split(count, distributed=distributed)
    if split is None:
        return None
    if not split.groups:
        return Pick(_closest(topology, idle, count))
    if count % split.groups:
        return None
    if split.aligned and not distributed:
        found = _aligned(layout, split, idle)
    else:
        found = _from_best_groups(topology, layout, split, idle)
    return found._replace(rank=0) if found and layout.fullest_node_first else found


def closeness(topology: Topology, indices: Sequence[int]) -> int:
    return sum(topology.between(one, other) for one, other in combinations(indices, 2))


def _from_best_groups(topology: Topology, layout: Layout, split: Split, idle: tuple[int, ...]) -> Pick | None:
    each = split.count // split.groups
    groups = [free for group in layout.groups if len(free := tuple(i for i in idle if i in group)) >= each]
    if len(groups) < split.groups:
        return None
    best = sorted(groups, key=lambda free: (_rank(split, len(free)), idle.index(free[0])))[: split.groups]
    indices = tuple(index for free in best for index in _closest(topology, free, each))
    return Pick(indices, sum(_rank(split, len(free)) for free in best))


def _aligned(layout: Layout, split: Split, idle: tuple[int, ...]) -> Pick | None:
    each = split.count // split.groups
    for groups in combinations(layout.groups, split.groups):
        positions = [across for across in zip(*groups, strict=False) if all(index in idle for index in across)]
        if len(positions) >= each:
            rank = sum(_rank(split, sum(index in idle for index in group)) for group in groups)
            return Pick(tuple(sorted(index for across in positions[:each] for index in across)), rank)
    return None


def _rank(split: Split, free: int) -> int:
    if free in split.prefer:
        return split.prefer.index(free)
    return len(split.prefer) + free - split.count // split.groups


def _closest(topology: Topology, idle: tuple[int, ...], count: int) -> tuple[int, ...]:
    """The best connected set; among equals, the one that leaves the rest best connected."""
    if not topology.closeness or count == len(idle):
        return idle[:count]

    def merit(chosen: tuple[int, ...]) -> tuple[int, int]:
        return closeness(topology, chosen), closeness(topology, [index for index in idle if index not in chosen])

    if comb(len(idle), count) <= _MOST_SETS_TRIED:
        return max(combinations(idle, count), key=merit)
    return max((_grown(topology, idle, first, count) for first in idle), key=merit)


def _grown(topology: Topology, idle: tuple[int, ...], first: int, count: int) -> tuple[int, ...]:
    chosen = [first]
    while len(chosen) < count:
        others = (index for index in idle if index not in chosen)
        chosen.append(max(others, key=lambda index: sum(topology.between(index, each) for each in chosen)))
    return tuple(index for index in idle if index in chosen)
