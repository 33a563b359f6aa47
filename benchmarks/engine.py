"""Placements a second by the engine alone, beside a plain loop over the nodes: `python -m benchmarks.engine`.

Both start from the same cluster, take the same pods and pack by best fit. Only the engine also picks cards.
"""

import gc
import random
import time

from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.model.cards import Card, Demand
from drover.model.gangs import GangKey, Group, Quorum
from drover.model.nodes import Node
from drover.model.pods import Pod, Shape
from drover.scheduler.loop import OBJECTS_BETWEEN_COLLECTIONS

NODES = 5000
RUNNING = 100_000
PODS = 4096
BASELINE_PODS = 256
GPU = "nvidia.com/gpu"
ALLOCATABLE = {"cpu": 96_000, "memory": 768 << 30, GPU: 8, "pods": 110}


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    rng = random.Random(0)
    running = [_pod(f"running-{n}", shape_of(0, 500), node=f"node{n % NODES}") for n in range(RUNNING)]
    cluster = empty_cluster(NODES)
    for pod in running:
        cluster.put_pod(pod)
    mix = [shape_of(gpus, 1000 * cpus) for gpus in (0, 1, 2, 4, 8) for cpus in range(1, 11)]
    cases = [
        ("lone pods of 1 card", [shape_of(1, 4000)] * PODS, 1),
        (f"lone pods of {len(mix)} shapes", rng.choices(mix, k=PODS), 1),
        ("gangs of 8 pods of 1 card", [shape_of(1, 4000)] * PODS, 8),
        ("gangs of 1,024 pods of 8 cards", [shape_of(8, 64_000)] * PODS, 1024),
    ]
    print(f"Placements a second on {NODES:,} nodes of 8 cards with {RUNNING:,} running pods")
    print(f"{'':32}{'engine':>10}{'plain loop':>12}{'ratio':>8}")
    for title, shapes, gang_size in cases:
        engine, plain = _engine_rate(cluster, shapes, gang_size), _plain_rate(running, shapes[:BASELINE_PODS])
        print(f"{title:32}{engine:10,.0f}{plain:12,.0f}{engine / plain:8.0f}")


def shape_of(gpus: int, millicpu: int) -> Shape:
    requests = {"cpu": millicpu, "memory": 8 << 30, GPU: gpus, "pods": 1}
    demands = (Demand("main", GPU, gpus),) if gpus else ()
    return Shape(requests=tuple(item for item in requests.items() if item[1]), demands=demands)


def _pod(name: str, shape: Shape, *, node: str = "", group: str = "") -> Pod:
    return Pod(uid=name, namespace="bench", name=name, shape=shape, node=node, group=group)


def empty_cluster(nodes: int) -> Cluster:
    cluster = Cluster()
    for number in range(nodes):
        name = f"node{number}"
        cards = [
            Card(id=f"{name}/{i}", index=i, vendor="nvidia", model="v100", product="V100", resource=GPU, memory_mib=1)
            for i in range(8)
        ]
        cluster.put_node(Node(name=name, allocatable=ALLOCATABLE, card_resources=(GPU,)))
        cluster.put_cards(name, cards, {})
    return cluster


def _engine_rate(cluster: Cluster, shapes: list[Shape], gang_size: int) -> float:
    """Taking the pods in is timed too. The cluster is left as it was."""
    groups = [f"gang-{number // gang_size}" if gang_size > 1 else "" for number in range(len(shapes))]
    pods = [_pod(f"pod-{number}", shape, group=groups[number]) for number, shape in enumerate(shapes)]
    keys = [GangKey("bench", name) for name in dict.fromkeys(groups) if name]

    started = time.process_time()
    for key in keys:
        cluster.put_group(Group(key=key, minimum=Quorum(gang_size)))
    for pod in pods:
        cluster.put_pod(pod)
    placed = len(schedule(cluster).placements)
    seconds = time.process_time() - started

    if placed != len(pods):
        raise SystemExit(f"The engine placed {placed} of {len(pods)} pods.")
    for pod in pods:
        cluster.remove_pod(pod.uid)
    for key in keys:
        cluster.remove_group(key)
    return placed / seconds


def _plain_rate(running: list[Pod], shapes: list[Shape]) -> float:
    nodes = {f"node{number}": dict(ALLOCATABLE) for number in range(NODES)}
    for pod in running:
        _take(nodes[pod.node], pod.shape)

    started = time.process_time()
    for shape in shapes:
        fitting = (free for free in nodes.values() if all(free[name] >= amount for name, amount in shape.requests))
        _take(min(fitting, key=lambda free: free[GPU]), shape)
    return len(shapes) / (time.process_time() - started)


def _take(free: dict[str, int], shape: Shape) -> None:
    for name, amount in shape.requests:
        free[name] -= amount


if __name__ == "__main__":
    main()
