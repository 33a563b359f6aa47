"""Reads Nodes, and the terms by which pods and volumes select them."""

from msgspec import field

from drover.errors import InvalidInput
from drover.model.nodes import CORDON, CPU, NODE_NAME, Affinity, Node, Requirement, Taint, Term
from drover.objects.drains import read_order
from drover.objects.meta import Meta, Wire
from drover.objects.quantity import Quantity, millis, units
from drover.objects.spellings import is_pool


class _NodeSpec(Wire):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _NodeStatus(Wire):
    allocatable: dict[str, Quantity] = field(default_factory=dict)


class NodeObject(Wire):
    metadata: Meta
    spec: _NodeSpec = field(default_factory=_NodeSpec)
    status: _NodeStatus = field(default_factory=_NodeStatus)


class SelectorTerm(Wire):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()  # Kubernetes allows only `metadata.name`.

    def read(self) -> Term:
        names = (Requirement(NODE_NAME, match.operator, match.values) for match in self.match_fields)
        return (*self.match_expressions, *names)


class NodeSelector(Wire):
    node_selector_terms: tuple[SelectorTerm, ...] | None = None

    def read(self) -> Affinity:
        return tuple(term.read() for term in self.node_selector_terms or ())


def read_node(node: NodeObject) -> Node:
    allocatable = {name: _offered(name, quantity) for name, quantity in node.status.allocatable.items()}
    return Node(
        name=node.metadata.name,
        allocatable=allocatable,
        labels=node.metadata.labels,
        taints=frozenset((*node.spec.taints, CORDON) if node.spec.unschedulable else node.spec.taints),
        card_resources=tuple(filter(is_pool, allocatable)),
        drain=order.read() if (order := read_order(node.metadata.annotations)) else None,
    )


def _offered(resource: str, quantity: Quantity) -> int:
    try:
        return millis(quantity) if resource == CPU else units(quantity)
    except InvalidInput:
        return 0  # The node's other resources can still be used.
