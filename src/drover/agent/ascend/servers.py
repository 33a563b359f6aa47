"""The kinds of Ascend server, and the rules that their HCCS links set for a pod's chips."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby

from drover.agent.ascend.cards import Unit
from drover.agent.ascend.chips import Chip
from drover.agent.ascend.families import Family
from drover.model.topology import Layout, Split, Topology

_A2_INFERENCE_BOARDS = (0x28, 0x29)


def _runs(size: int, chips: int) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(range(first, first + size)) for first in range(0, chips, size))


def _pairs(name: str, policy: str, chips: int) -> Layout:
    """Two pods on one such server cannot run collectives with each other."""
    splits = (Split(count=1, lone=True), *(Split(count=n, groups=n // 2) for n in range(2, chips + 1, 2)))
    return Layout(
        name=name,
        aliases=(policy,),
        groups=_runs(2, chips),
        splits=splits,
        one_pod_per_node=True,
        fullest_node_first=True,
    )


# One chip from a ring of three leaves a pair, whereas one from a ring of two leaves a chip that few can use.
_IN_A_RING_OF_4 = (Split(count=1, prefer=(1, 3, 2, 4)), Split(count=2, prefer=(2, 4, 3)), Split(count=4))
_IN_A_RING_OF_8 = tuple(Split(count=n) for n in range(1, 9))
_LAYOUTS = (
    Layout(
        name="module",
        aliases=("chip4-node8",),
        groups=_runs(4, 8),
        splits=(*_IN_A_RING_OF_4, Split(count=8, groups=2)),
        one_pod_per_node=True,
    ),
    Layout(name="half", aliases=("chip4-node4",), groups=_runs(4, 8), splits=_IN_A_RING_OF_4),
    Layout(name="card", aliases=("chip1-node2",)),
    Layout(name="card-910b-2"),
    Layout(name="card-910b-infer"),
    Layout(name="module-910b-8", aliases=("chip8-node8",), groups=_runs(8, 8), splits=_IN_A_RING_OF_8),
    Layout(
        name="module-910b-16",
        aliases=("chip8-node16",),
        groups=_runs(8, 16),
        splits=(*_IN_A_RING_OF_8, *(Split(count=n, groups=2, aligned=True) for n in (10, 12, 14, 16))),
    ),
    _pairs("module-a3-8", "chip2-node8", 8),
    _pairs("module-a3-16", "chip2-node16", 16),
    _pairs("module-a3-8-super-pod", "chip2-node8-sp", 8),
    _pairs("module-a3-16-super-pod", "chip2-node16-sp", 16),
)
SERVERS = {layout.name: layout for layout in _LAYOUTS}
"""By `accelerator-type`."""


def server_type(chips: Sequence[Chip]) -> str | None:
    """None for inference chips. It goes by the highest number, so that a dead chip does not make a smaller server."""
    first, size = chips[0], max(chip.physical for chip in chips) + 1
    if first.family is Family.FIRST_910:
        return "module" if size > 4 else "half" if size > 2 else "card"
    if first.family is Family.A2:
        return "card-910b-infer" if first.board in _A2_INFERENCE_BOARDS else f"module-910b-{16 if size > 8 else 8}"
    if first.family is Family.A3:
        return f"module-a3-{16 if size > 8 else 8}{'-super-pod' if first.super_pod else ''}"
    return None


def topologies(units: Collection[Unit], labelled: str) -> tuple[Topology, ...]:
    """One for each pool of whole chips. The type that the Node is labelled with wins over the one detected."""
    pools: dict[str, list[Chip]] = {}
    for unit in units:
        if not unit.slice:
            pools.setdefault(unit.card.resource, []).append(unit.chip)
    detected = server_type([unit.chip for unit in units])
    server = SERVERS.get(labelled, SERVERS[detected]) if detected else None
    return tuple(
        Topology(resource=pool, layouts=(server,) if server else _inference_layouts(chips))
        for pool, chips in pools.items()
    )


def _inference_layouts(chips: Sequence[Chip]) -> tuple[Layout, ...]:
    """The values of `npu-310-strategy`: any chips, or those of one card."""
    boards = _grouped(chips, lambda chip: chip.address[0])
    splits = tuple(Split(count=n) for n in range(1, max(map(len, boards)) + 1))
    return Layout(name="chip"), Layout(name="card", groups=boards, splits=splits)


def _grouped(chips: Iterable[Chip], key: Callable[[Chip], int]) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(sorted(chip.physical for chip in group)) for _, group in groupby(sorted(chips, key=key), key))
