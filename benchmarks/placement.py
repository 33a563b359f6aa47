"""Placements a second with shares, rings and a network: `python -m benchmarks.placement`.

The baseline asks each node in turn to choose cards for the pod, as an extender that keeps no columns does.
"""

import gc
import random
import time
from collections.abc import Callable

from drover.engine.cards import assign_cards
from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.model.cards import Card, Demand
from drover.model.gangs import GangKey, Group, Quorum
from drover.model.nodes import Node
from drover.model.pods import Pod, Shape
from drover.model.topology import Layout, Split, Topology
from drover.scheduler.loop import OBJECTS_BETWEEN_COLLECTIONS

NODES = 5000
PODS = 4096
BASELINE_PODS = 4
GPU, CARD = "nvidia.com/gpu", "drover.dev/card"
SPLITS = (
    Split(count=1, prefer=(1, 3, 2, 4)),
    Split(count=2, prefer=(2, 4, 3)),
    Split(count=4),
    Split(count=8, groups=2),
)
RINGS = Topology(resource=GPU, layouts=(Layout(name="rings", groups=((0, 1, 2, 3), (4, 5, 6, 7)), splits=SPLITS),))


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    rng = random.Random(0)
    shares = [_share(1024 * gib, compute) for gib in range(1, 11) for compute in (0, 10, 20, 30, 50)]
    cases: list[tuple[str, Callable[[], Cluster], list[Shape], int]] = [
        ("shares of 50 shapes", _cluster, rng.choices(shares, k=PODS), 1),
        ("1, 2, 4 or 8 cards in rings", lambda: _cluster(RINGS), rng.choices([*map(_whole, (1, 2, 4, 8))], k=PODS), 1),
        ("gangs of 8 pods, in racks of 20", lambda: _cluster(tiers=("rack", "hall")), [_whole(8)] * PODS, 8),
    ]
    print(f"Placements a second on {NODES:,} nodes of 8 cards")
    print(f"{'':32}{'engine':>10}{'each node':>12}{'ratio':>8}")
    for title, make, shapes, gang_size in cases:
        cluster = make()
        engine, plain = _engine_rate(cluster, shapes, gang_size), _plain_rate(cluster, shapes[:BASELINE_PODS])
        print(f"{title:32}{engine:10,.0f}{plain:12,.0f}{engine / plain:8.0f}")


def _whole(count: int) -> Shape:
    return Shape(requests=((GPU, count), ("pods", 1)), demands=(Demand("main", GPU, count),))


def _share(mib: int, compute: int) -> Shape:
    demand = Demand("main", GPU, 1, memory_mib=mib, compute=compute, names=(CARD,))
    return Shape(requests=((CARD, 1), ("pods", 1)), demands=(demand,))


def _cluster(*topologies: Topology, tiers: tuple[str, ...] = ()) -> Cluster:
    cluster = Cluster()
    cluster.nodes.network.set_labels(tiers)
    for number in range(NODES):
        name, labels = f"node{number}", {"rack": str(number // 20), "hall": str(number // 500)}
        cards = [
            Card(
                id=f"{name}/{i}", index=i, vendor="", model="t4", product="", resource=GPU, memory_mib=15360, tenants=20
            )
            for i in range(8)
        ]
        allocatable = {"cpu": 96_000, "pods": 110, GPU: 8, CARD: 160}
        cluster.put_node(Node(name=name, allocatable=allocatable, labels=labels, card_resources=(GPU,)))
        cluster.put_cards(name, cards, {}, topologies=topologies)
    return cluster


def _engine_rate(cluster: Cluster, shapes: list[Shape], gang_size: int) -> float:
    groups = [f"gang-{number // gang_size}" if gang_size > 1 else "" for number in range(len(shapes))]
    started = time.process_time()
    for name in filter(None, dict.fromkeys(groups)):
        cluster.put_group(Group(key=GangKey("bench", name), minimum=Quorum(gang_size)))
    for number, shape in enumerate(shapes):
        cluster.put_pod(Pod(uid=str(number), namespace="bench", name=str(number), shape=shape, group=groups[number]))
    placed = len(schedule(cluster).placements)
    seconds = time.process_time() - started
    if placed != len(shapes):
        raise SystemExit(f"The engine placed {placed} of {len(shapes)} pods.")
    return placed / seconds


def _plain_rate(cluster: Cluster, shapes: list[Shape]) -> float:
    started = time.process_time()
    for shape in shapes:
        for host in cluster.nodes.rows:
            assign_cards(shape.demands, host.cards, host.use(), host.topologies)
    return len(shapes) / (time.process_time() - started)


if __name__ == "__main__":
    main()
