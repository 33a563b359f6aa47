"""The cluster that a simulation starts from."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache

from msgspec import Struct

from drover.engine.cluster import Cluster
from drover.engine.weights import CARD
from drover.model.cards import Card, Demand, Limits
from drover.model.disruption import Budget
from drover.model.neighbours import Labels
from drover.model.network import HyperNode
from drover.model.nodes import CPU, MEMORY, POD_SLOTS, Node, Rules, Toleration
from drover.model.pods import Pod, Shape
from drover.model.queues import Queue
from drover.model.terms import Priority
from drover.model.topology import Topology
from drover.simulate.workload import Piece

GPU = "nvidia.com/gpu"
SHARE = "drover.dev/card"
CARD_MIB = 16_000  # Where nothing says. A thousandth of it is a whole number.
UNCAPPED = 100_000


class Machine(Struct, frozen=True):
    node: Node
    cards: tuple[Card, ...] = ()
    topologies: tuple[Topology, ...] = ()

    @property
    def size(self) -> int:
        """Its cards, in thousandths."""
        if self.cards:
            return CARD * sum(card.healthy for card in self.cards)
        return CARD * sum(self.node.allocatable.get(pool, 0) for pool in self.node.card_resources)


class Namespace(Struct, frozen=True):
    name: str
    labels: Labels = {}
    queue: str = ""


class Site(Struct, frozen=True, kw_only=True):
    machines: tuple[Machine, ...]  # Their order breaks ties.
    queues: tuple[Queue, ...] = ()
    defragment: bool = False

    # Only a snapshot has these.
    namespaces: tuple[Namespace, ...] = ()
    priorities: Mapping[str, Priority] = {}
    budgets: tuple[tuple[str, str, Budget], ...] = ()  # Each with its namespace and name.
    hypernodes: tuple[HyperNode, ...] = ()
    network_labels: tuple[str, ...] = ()
    fixtures: tuple[Pod, ...] = ()  # Others' pods without cards, which stay throughout.

    @property
    def cards(self) -> int:
        """In thousandths."""
        return sum(machine.size for machine in self.machines)

    def pool(self, models: tuple[str, ...] = ()) -> str:
        """The resource that counts most of its cards, or of those models."""
        limits = Limits(models=models)
        pools = Counter(card.resource for machine in self.machines for card in machine.cards if limits.allow(card))
        pools = pools or Counter(pool for machine in self.machines for pool in machine.node.card_resources)
        return max(pools, key=pools.__getitem__, default=GPU)

    def build(self, cluster: Cluster) -> None:
        cluster.defragment = self.defragment
        cluster.nodes.network.set_labels(self.network_labels)
        for machine in self.machines:
            cluster.put_node(machine.node)
            cluster.put_cards(machine.node.name, machine.cards, {}, topologies=machine.topologies)
        for queue in self.queues:
            cluster.put_queue(queue.name, queue)
        for namespace in self.namespaces:
            cluster.put_namespace(namespace.name, namespace.labels, namespace.queue)
        for name, priority in self.priorities.items():
            cluster.put_priority(name, priority)
        for budget in self.budgets:
            cluster.put_budget(*budget)
        for hypernode in self.hypernodes:
            cluster.put_hypernode(hypernode.name, hypernode)
        for pod in self.fixtures:
            cluster.put_pod(pod)

    def shaper(self) -> Callable[[Piece], Shape]:
        """Spells what a pod asks for as the scheduler would be given it here."""
        sizes = {card.shareable_mib for machine in self.machines for card in machine.cards}
        taints = {taint.key for machine in self.machines for taint in machine.node.taints}
        pool_of = cache(self.pool)

        @cache
        def shape(piece: Piece) -> Shape:
            requests = {CPU: piece.cpu, MEMORY: piece.memory, POD_SLOTS: 1}
            pool, limits = pool_of(piece.models), Limits(models=piece.models) if piece.models else None
            demands: tuple[Demand, ...] = ()
            if piece.shared:
                mib = piece.card_mib or (piece.cards * min(sizes) // CARD if len(sizes) == 1 else 0)
                percent = 0 if mib else -(-piece.cards // 10)
                demands = (
                    Demand("main", pool, 1, memory_mib=mib, memory_percent=percent, limits=limits, names=(SHARE,)),
                )
                requests[SHARE] = 1
            elif piece.cards:
                demands = (Demand("main", pool, piece.cards // CARD, limits=limits),)
                requests[pool] = piece.cards // CARD
            rules = Rules(tolerations=(Toleration(pool, "Exists"),) if demands and pool in taints else ())
            stated = tuple(sorted(item for item in requests.items() if item[1]))
            return Shape(requests=stated, demands=demands, rules=rules)

        return shape


def make_machine(name: str, cards: int, model: str, *, cpu: int, memory: int, card_mib: int = CARD_MIB) -> Machine:
    """Neither its pods nor a card's tenants are capped."""
    allocatable = {CPU: cpu, MEMORY: memory, POD_SLOTS: UNCAPPED} | ({GPU: cards, SHARE: UNCAPPED} if cards else {})
    return Machine(
        Node(name=name, allocatable=allocatable, card_resources=(GPU,) if cards else ()),
        tuple(
            Card(
                id=f"{index}@{name}",
                index=index,
                vendor="nvidia",
                model=model,
                product=model,
                resource=GPU,
                memory_mib=card_mib,
                tenants=UNCAPPED,
            )
            for index in range(cards)
        ),
    )
