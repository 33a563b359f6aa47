"""Model values for the engine's tests, so that each states only what it is about."""

from drover.engine.cluster import Cluster
from drover.model.cards import Card, Demand
from drover.model.gangs import GangKey, Group, Quorum
from drover.model.nodes import Node, Rules
from drover.model.pods import Life, Pod, Shape

GPU = "nvidia.com/gpu"
GIB = 1 << 30


def node(name, gpus=8, *, cpu=96, memory=768, slots=110, labels=None, taints=(), extra=None):
    allocatable = {"cpu": cpu * 1000, "memory": memory * GIB, "pods": slots, **(extra or {})}
    return Node(
        name=name,
        allocatable=allocatable | {GPU: gpus} if gpus else allocatable,
        labels=labels or {},
        taints=frozenset(taints),
        card_resources=(GPU,) if gpus else (),
    )


def cards(node_name, count=8, faulty=()):
    return [
        Card(
            id=f"{node_name}/{index}",
            index=index,
            vendor="nvidia",
            model="v100-32g",
            product="V100",
            resource=GPU,
            memory_mib=32768,
            fault="Xid 79" if index in faulty else None,
        )
        for index in range(count)
    ]


def shape(gpus=0, *, cpu=0, memory=0, extra=None, ports=(), **rules):
    requests = {GPU: gpus, "cpu": int(cpu * 1000), "memory": int(memory * GIB), "pods": 1, **(extra or {})}
    return Shape(
        requests=tuple(sorted(item for item in requests.items() if item[1])),
        demands=(Demand("main", GPU, gpus),) if gpus else (),
        ports=tuple(ports),
        rules=Rules(**rules),
    )


def pod(name, pod_shape=None, **fields):
    """Unless a test says otherwise it never ends, so that no room is reserved behind it."""
    fields = {"namespace": "team", "life": Life(endless=True), **fields}
    return Pod(uid=name, name=name, shape=pod_shape or shape(), **fields)


def running(node_name, gpus=0, *, name=None, **resources):
    """Someone else's pod."""
    return pod(name or f"on-{node_name}", shape(gpus, **resources), node=node_name, ours=False)


def group(name, minimum, *, roles=None, created=0.0):
    return Group(key=key(name), minimum=Quorum(minimum, tuple((roles or {}).items())), created=created)


def gang(name, *shapes, minimum=None, created=0.0, **fields):
    members = [pod(f"{name}-{index}", each, group=name, **fields) for index, each in enumerate(shapes)]
    return [group(name, minimum or len(shapes), created=created), *members]


def key(name):
    return GangKey("team", name)


def cluster_of(*things):
    """Every node with cards has an agent."""
    cluster = Cluster()
    put(cluster, *things)
    return cluster


def put(cluster, *things):
    for thing in things:
        match thing:
            case Node():
                cluster.put_node(thing)
                cluster.put_cards(thing.name, cards(thing.name, thing.allocatable.get(GPU, 0)), {})
            case Pod():
                cluster.put_pod(thing)
            case Group():
                cluster.put_group(thing)
            case _:
                put(cluster, *thing)


def where(plan):
    return {placement.pod.name: placement.pod.node for placement in plan.placements}


def why(plan):
    return {gang_key.name: f"{reason.code}: {reason}" for gang_key, reason in plan.reasons.items()}
