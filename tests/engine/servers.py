"""Servers as their agents describe them, and pods as their users write them."""

from msgspec import convert
from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.model.cards import Card
from drover.model.nodes import Node
from drover.model.topology import Layout, Split, Topology
from drover.objects.offers import offers
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.spellings import is_pool
from tests.engine.builders import GPU, group, put

NPU = "huawei.com/Ascend910"
MEMORY = {"t4": 15360, "v100-16g": 16384, "v100-32g": 32768}

RINGS = Layout(
    name="module",
    groups=((0, 1, 2, 3), (4, 5, 6, 7)),
    splits=(
        Split(count=1, prefer=(1, 3, 2, 4)),
        Split(count=2, prefer=(2, 4, 3)),
        Split(count=4),
        Split(count=8, groups=2),
    ),
    one_pod_per_node=True,
)


class Server:
    def __init__(self, name, cards, topologies=(), labels=None):
        self.name, self.cards, self.topologies, self.labels = name, cards, topologies, labels or {}
        self.holders = {}

    def marked(self, *indices, **fields):
        self.cards = [replace(card, **fields) if card.index in indices else card for card in self.cards]
        return self

    def holding(self, *indices):
        """Someone else's pods have those cards."""
        self.holders = {self.cards[index].id: [f"{self.name}-holder-{index}"] for index in indices}
        return self

    def join(self, cluster):
        healthy = [card for card in self.cards if card.healthy]
        allocatable = {name: offer.total for name, offer in offers(healthy).items()}
        allocatable |= {"cpu": 96_000, "memory": 768 << 30, "pods": 250}
        pools = tuple(filter(is_pool, allocatable))
        cluster.put_node(Node(name=self.name, allocatable=allocatable, labels=self.labels, card_resources=pools))
        cluster.put_cards(self.name, self.cards, self.holders, topologies=self.topologies)
        for card in self.cards:
            for uid in self.holders.get(card.id, ()):
                cluster.put_pod(replace(asking(uid, {card.resource: 1}), node=self.name))


def card(node, index, model, resource=GPU, **fields):
    facts = {"memory_mib": MEMORY.get(model, 32768), "product": f"Tesla {model.upper()}", "vendor": "any"} | fields
    return Card(id=f"{node}/{index}", index=index, model=model, resource=resource, **facts)


def gpus(name, model="t4", count=1, *, closeness=(), labels=None, **fields):
    cards = [card(name, index, model, **{"tenants": 10, "reserved_mib": 512} | fields) for index in range(count)]
    return Server(name, cards, (Topology(resource=GPU, closeness=closeness),) if closeness else (), labels)


def npus(name, *layouts, count=8):
    cards = [card(name, index, "910", NPU) for index in range(count)]
    return Server(name, cards, (Topology(resource=NPU, layouts=layouts or (RINGS,)),))


def share(memory, compute=0, count=1):
    return {"drover.dev/card": count, "drover.dev/card-memory": memory, "drover.dev/card-compute": compute}


def manifest(name, *limits, init=(), sidecars=(), annotations=None):
    def containers(prefix, amounts, **more):
        return [{"name": f"{prefix}{n}", "resources": {"limits": each}, **more} for n, each in enumerate(amounts)]

    early = containers("side", sidecars, restartPolicy="Always") + containers("init", init)
    return {
        "metadata": {"name": name, "namespace": "team", "uid": name, "annotations": annotations or {}},
        "spec": {"schedulerName": "drover", "initContainers": early, "containers": containers("c", limits)},
    }


def asking(name, *limits, **more):
    return read_pod(convert(manifest(name, *limits, **more), PodObject), ["drover"])


def job(name, count, limits, *, minimum=None, **wishes):
    pods = [replace(asking(f"{name}-{number}", limits), group=name) for number in range(count)]
    return [replace(group(name, minimum or count), **wishes), *pods]


def cluster_with(*things):
    cluster = Cluster()
    add(cluster, *things)
    return cluster


def add(cluster, *things):
    for thing in things:
        if isinstance(thing, Server):
            thing.join(cluster)
        elif isinstance(thing, list):
            add(cluster, *thing)
        else:
            put(cluster, thing)


def given(plan):
    """By pod, the IDs of its cards."""
    return {placement.pod.name: sorted(placement.pod.cards) for placement in plan.placements}
