"""Guesses, node by node, which units must go to make room for one more pod. Only the order of trials rests on it."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import attrgetter
from typing import NamedTuple

from drover.engine.clearing import Unit
from drover.engine.cluster import Cluster
from drover.engine.room import Supply
from drover.engine.weights import CARD
from drover.model.nodes import CPU, MEMORY
from drover.model.pods import Pod, Shape

_Size = tuple[int, int, int]  # Thousandths of a card, CPU and memory.
_level, _own_work = attrgetter("level"), attrgetter("work")


class Opening(NamedTuple):
    doubtful: bool  # By the sums it is not enough. It may yet be what a port, a ring or a neighbour calls for.
    level: tuple[float, ...]
    work: float
    units: list[Unit]


def openings(cluster: Cluster, shape: Shape, units: Sequence[Unit], *, pro_rata: bool) -> Iterator[Opening]:
    """Cheapest first. With `pro_rata`, a unit that spans nodes costs each only its part, as if all were of use.

    A node stands in line at the least that it could cost, and is worked out only when it comes to the front.
    """
    by_node: dict[str, list[Unit]] = {}
    for unit in units:
        for name in dict.fromkeys(pod.node for pod in unit.pods) if len(unit.pods) > 1 else (unit.pods[0].node,):
            by_node.setdefault(name, []).append(unit)
    nodes, pool = cluster.nodes, shape.demands[0].resource if shape.demands else ""
    usable = Supply(nodes, emptied=True).room_by_node(shape).tolist()
    cards, cpu, memory = (Supply(nodes).of(name).astype(int).tolist() for name in (pool, CPU, MEMORY))  # Before lifts.
    want = cluster.books.tariff.least(shape).get(pool, 0), shape.request(CPU), shape.request(MEMORY)

    def worked_out(name: str) -> Iterable[Opening]:
        host = nodes.hosts.get(name)
        if host is None or not usable[host.row]:
            return (Opening(True, unit.level, unit.work, [unit]) for unit in by_node[name])
        free = cards[host.row] * CARD, cpu[host.row], memory[host.row]
        present = {unit: [pod for pod in unit.pods if pod.node == name] for unit in by_node[name]}
        return _on_host(cluster, pool, free, want, present, pro_rata)

    line: list[tuple[bool, tuple[float, ...], float, int, int, Opening | str]] = [
        (False, min(map(_level, each)), 0 if pro_rata else min(map(_own_work, each)), place, -1, name)
        for place, (name, each) in enumerate(by_node.items())
    ]
    heapq.heapify(line)
    while line:
        *_, place, _, first = heapq.heappop(line)
        if isinstance(first, Opening):
            yield first
            continue
        for number, opening in enumerate(worked_out(first)):
            heapq.heappush(line, (*opening[:3], place, number, opening))


def can_serve_several(cluster: Cluster, pods: Iterable[Pod], units: Iterable[Unit]) -> bool:
    """Whether one unit's going could seat more than one of the pods. If not, `pro_rata` changes no cost."""
    if any(pod.node != unit.pods[0].node for unit in units for pod in unit.pods[1:]):
        return True
    emptied = Supply(cluster.nodes, emptied=True)
    return any(emptied.room_by_node(shape).max() > 1 for shape in {pod.shape for pod in pods})


def _on_host(
    cluster: Cluster, pool: str, free: _Size, want: _Size, present: dict[Unit, list[Pod]], pro_rata: bool
) -> Iterator[Opening]:
    tariff, charges = cluster.books.tariff, cluster.books.charges

    def frees(pod: Pod) -> _Size:
        amounts = charges[pod.uid].amounts if pod.uid in charges else tariff.of(pod)
        return amounts.get(pool, 0), pod.shape.request(CPU), pod.shape.request(MEMORY)

    sizes = {unit: reduce(_sum, map(frees, pods)) for unit, pods in present.items()}
    works = {unit: _work(unit, len(pods), pro_rata) for unit, pods in present.items()}
    seats = _seats(free, want)
    short = [(part, lack) for part in range(3) if (lack := (seats + 1) * want[part] - free[part]) > 0]

    def price(unit: Unit) -> tuple[tuple[float, ...], float]:
        use = sum([min(sizes[unit][part], lack) / lack for part, lack in short])
        return unit.level, (works[unit] + 1) / (use or 1e-9)

    batch: list[Unit] = []
    last: tuple[tuple[float, ...], float] = ((), 0.0)
    for unit in sorted(present, key=price):
        batch.append(unit)
        free = _sum(free, sizes[unit])
        if (gained := _seats(free, want) - seats) > 0:
            # A node's later openings build on its earlier ones, so they never come first.
            last = max(last, (unit.level, sum(works[each] for each in batch) / (gained if pro_rata else 1)))
            yield Opening(False, *last, batch)
            batch, seats = [], seats + gained
    for unit in batch:
        yield Opening(True, unit.level, works[unit], [unit])


def _work(unit: Unit, here: int, pro_rata: bool) -> float:
    return unit.whole_work * here / len(unit.pods) if pro_rata else unit.whole_work


def _seats(free: _Size, want: _Size) -> int:
    return min([free[part] // wanted for part, wanted in enumerate(want) if wanted], default=0)


def _sum(one: _Size, other: _Size) -> _Size:
    return one[0] + other[0], one[1] + other[1], one[2] + other[2]
