"""Guesses, node by node, which units must go to make room for one more pod. Only the order of trials rests on it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from drover.engine.clearing import Unit
from drover.engine.cluster import Cluster
from drover.engine.host import Host
from drover.engine.room import Supply
from drover.engine.weights import CARD
from drover.model.nodes import CPU, MEMORY
from drover.model.pods import Pod, Shape

_Size = tuple[int, int, int]  # Thousandths of a card, CPU and memory.


class Opening(NamedTuple):
    doubtful: bool  # By the sums it is not enough. It may yet be what a port, a ring or a neighbour calls for.
    level: tuple[float, ...]
    work: float
    units: list[Unit]


def openings(cluster: Cluster, shape: Shape, units: Sequence[Unit], *, pro_rata: bool) -> list[Opening]:
    """Cheapest first. With `pro_rata`, a unit that spans nodes costs each only its part, as if all were of use."""
    by_node: dict[str, dict[Unit, list[Pod]]] = {}
    for unit in units:
        for pod in unit.pods:
            by_node.setdefault(pod.node, {}).setdefault(unit, []).append(pod)
    usable = Supply(cluster.nodes, emptied=True).room_by_node(shape)
    found: list[Opening] = []
    for name, present in by_node.items():
        host = cluster.nodes.hosts.get(name)
        if host is not None and usable[host.row]:
            found += _on_host(cluster, host, shape, present, pro_rata)
        else:
            found += (Opening(True, unit.level, unit.work, [unit]) for unit in present)
    return sorted(found, key=lambda opening: opening[:3])


def _on_host(
    cluster: Cluster, host: Host, shape: Shape, present: dict[Unit, list[Pod]], pro_rata: bool
) -> Iterator[Opening]:
    tariff, charges = cluster.books.tariff, cluster.books.charges
    pool = shape.demands[0].resource if shape.demands else ""
    want = tariff.least(shape).get(pool, 0), shape.request(CPU), shape.request(MEMORY)
    free: _Size = host.free(pool) * CARD if pool else 0, host.free(CPU), host.free(MEMORY)

    def frees(pod: Pod) -> _Size:
        amounts = charges[pod.uid].amounts if pod.uid in charges else tariff.of(pod)
        return amounts.get(pool, 0), pod.shape.request(CPU), pod.shape.request(MEMORY)

    sizes = {unit: _total([frees(pod) for pod in pods]) for unit, pods in present.items()}
    works = {unit: _work(unit, len(pods), pro_rata) for unit, pods in present.items()}
    seats = _seats(free, want)
    short = [max(0, (seats + 1) * wanted - had) for wanted, had in zip(want, free, strict=True)]

    def price(unit: Unit) -> tuple[tuple[float, ...], float]:
        use = sum(min(freed, lack) / lack for freed, lack in zip(sizes[unit], short, strict=True) if lack)
        return unit.level, (works[unit] + 1) / (use or 1e-9)

    batch: list[Unit] = []
    last: tuple[tuple[float, ...], float] = ((), 0.0)
    for unit in sorted(present, key=price):
        batch.append(unit)
        free = _total([free, sizes[unit]])
        if (gained := _seats(free, want) - seats) > 0:
            # A node's later openings build on its earlier ones, so they never come first.
            last = max(last, (unit.level, sum(works[each] for each in batch) / (gained if pro_rata else 1)))
            yield Opening(False, *last, batch)
            batch, seats = [], seats + gained
    for unit in batch:
        yield Opening(True, unit.level, works[unit], [unit])


def _work(unit: Unit, here: int, pro_rata: bool) -> float:
    whole = unit.work + sum(each.work for each in unit.entails)
    return whole * here / len(unit.pods) if pro_rata else whole


def _seats(free: _Size, want: _Size) -> int:
    return min((had // wanted for had, wanted in zip(free, want, strict=True) if wanted), default=0)


def _total(sizes: list[_Size]) -> _Size:
    cards, cpu, memory = map(sum, zip(*sizes, strict=True))
    return cards, cpu, memory
