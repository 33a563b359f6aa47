"""Each node's cards, and who holds them, as far as the user may see."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from msgspec import field

from drover.errors import Forbidden
from drover.kube.client import Client, Selection
from drover.kube.errors import NotServed
from drover.model.cards import WHOLE, Card, Demand, Load, pod_use, total_use
from drover.model.quarantine import Quarantine
from drover.objects.assignment import read_assignment
from drover.objects.drains import DrainOrder, read_order
from drover.objects.jobpods import LIVE_PODS, ROLE_LABEL, Condition, JobPod
from drover.objects.meta import Named, Wire
from drover.objects.nodecards import Activity, Inventory, NodeCards
from drover.objects.nodehealth import StoredTaint
from drover.objects.quarantine import is_quarantined, read_quarantine
from drover.objects.resources import NODE_CARDS, NODES, PODS, Resource
from drover.sdk.jobs import not_installed
from drover.sdk.room import Room, room_on

T = TypeVar("T")

_ROLE_PREFIX = "node-role.kubernetes.io/"


class Holder(Wire):
    """It has no names if the user may not read its namespace."""

    namespace: str | None = None
    pod: str | None = None
    job: str | None = None
    replica: str | None = None
    memory_mib: int = 0  # Of its share; 0 for the whole card.
    compute: int = 0


class CardInfo(Wire, kw_only=True):
    index: int
    id: str
    vendor: str
    model: str
    memory_mib: int
    holders: list[Holder]
    use: Activity  # Roughly, by all its holders together.
    health: str  # Healthy; Degraded, but still given out; or Faulty, which a cordoned card is too.
    fault: str | None = None  # Why it is out of service.
    warning: str | None = None  # Why it is degraded.
    idle_since: datetime | None = None  # Set once it has been held but idle for long enough to be flagged.
    unmeasured: bool = False  # Its driver does not tell its use, or its agent has gone quiet. `use` then means nothing.


class NodeInfo(Wire, kw_only=True):
    name: str
    state: str | None = None  # Ready, NotReady or Cordoned. This and the next two need the right to read nodes.
    address: str | None = None
    roles: list[str] = field(default_factory=list)
    free: int
    cards: list[CardInfo]
    room: list[Room] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What its agent leaves to others or cannot serve, and why.
    drain: DrainOrder | None = None
    quarantined: bool = False
    quarantine: Quarantine | None = None  # The evidence, while it is.


class _NodeSpec(Wire):
    unschedulable: bool = False
    taints: list[StoredTaint] = field(default_factory=list)


class _Address(Wire):
    type: str
    address: str


class _NodeStatus(Wire):
    conditions: list[Condition] = field(default_factory=list)
    addresses: list[_Address] = field(default_factory=list)


class NodeObject(Named):
    spec: _NodeSpec = field(default_factory=_NodeSpec)
    status: _NodeStatus = field(default_factory=_NodeStatus)


async def list_nodes(client: Client, namespace: str) -> list[NodeInfo]:
    """Holders outside `namespace` are named only to a user who may list pods everywhere."""
    inventories = await read_inventories(client)
    nodes, everywhere = await asyncio.gather(
        _if_allowed(client, NODES, Selection(), NodeObject),
        _if_allowed(client, PODS, Selection(fields=LIVE_PODS), JobPod),
    )
    pods = everywhere or await _if_allowed(client, PODS, Selection(namespace, fields=LIVE_PODS), JobPod) or []
    holders = holders_by_card(list(inventories.values()) if everywhere is None else (), pods)
    by_name = {node.metadata.name: node for node in nodes or ()}
    return [
        describe_node(name, by_name.get(name), inventories.get(name, Inventory()), holders)
        for name in sorted(by_name.keys() | inventories.keys())
    ]


async def read_inventories(client: Client) -> dict[str, Inventory]:
    """By node."""
    try:
        return {each.metadata.name: each.status for each in await client.list(NODE_CARDS, into=NodeCards)}
    except NotServed:
        raise not_installed("NodeCards") from None


def holder_of(pod: JobPod, load: Load) -> Holder:
    meta, job = pod.metadata, pod.job_name
    replica = str(pod.replica) if job and ROLE_LABEL in meta.labels else None
    return Holder(meta.namespace, meta.name, job, replica, load.memory_mib, load.compute)


def loads_of(pod: JobPod) -> dict[str, Load]:
    """By card ID."""
    init = [Demand(each.name, "", 0, each.restart_policy != "Always") for each in pod.spec.init_containers]
    return pod_use(read_assignment(pod.metadata.annotations) or {}, init)


def describe_card(card: Card, inventory: Inventory, holders: Sequence[Holder]) -> CardInfo:
    warning = card.degraded or card.network_fault
    return CardInfo(
        index=card.index,
        id=card.id,
        vendor=card.vendor,
        model=card.model,
        memory_mib=card.memory_mib,
        holders=list(holders),
        use=inventory.use.get(card.id, Activity()),
        health="Faulty" if card.fault is not None else "Degraded" if warning else "Healthy",
        fault=card.fault,
        warning=warning,
        idle_since=idle_since(card, inventory),
        unmeasured=_is_unmeasured(card, inventory),
    )


def idle_since(card: Card, inventory: Inventory) -> datetime | None:
    measured = inventory.measured
    return measured.idle_since.get(card.id) if measured and not _is_unmeasured(card, inventory) else None


def _is_unmeasured(card: Card, inventory: Inventory) -> bool:
    measured = inventory.measured
    return measured is not None and (card.id in measured.unread or measured.good_until < datetime.now(UTC))


async def _if_allowed(client: Client, resource: Resource, selection: Selection, into: type[T]) -> list[T] | None:
    try:
        return await client.list(resource, selection, into=into)
    except Forbidden:
        return None


def holders_by_card(inventories: Sequence[Inventory], pods: Sequence[JobPod]) -> dict[str, list[Holder]]:
    """By card ID. A pod's annotation is there from the moment it is bound, which is before its agent hears of it."""
    holders: dict[str, dict[str, Holder]] = defaultdict(dict)
    for inventory in inventories:
        for card, uids in inventory.holders.items():
            for uid in uids:
                load = inventory.shares.get(card, {}).get(uid, WHOLE)
                holders[card][uid] = Holder(memory_mib=load.memory_mib, compute=load.compute)
    for pod in pods:
        for card, load in loads_of(pod).items():
            holders[card][pod.metadata.uid] = holder_of(pod, load)
    return {card: list(by_uid.values()) for card, by_uid in holders.items()}


def describe_node(
    name: str, node: NodeObject | None, inventory: Inventory, holders: Mapping[str, list[Holder]]
) -> NodeInfo:
    cards = [describe_card(card, inventory, holders.get(card.id, ())) for card in inventory.cards]
    use = total_use(
        {card.id: Load(each.memory_mib, each.compute, 1) if each.memory_mib else WHOLE}
        for card in cards
        for each in card.holders
    )
    state = _state(node) if node else None
    drain = read_order(node.metadata.annotations) if node else None
    quarantined = node is not None and is_quarantined(node.spec.taints)
    usable = state in ("Ready", None) and not quarantined and not (drain and drain.by <= datetime.now(UTC))
    room = room_on(inventory.cards, use, inventory.topologies, usable=usable)
    labels, addresses = (node.metadata.labels, node.status.addresses) if node else ({}, [])
    return NodeInfo(
        name=name,
        state=state,
        address=next((each.address for each in addresses if each.type == "InternalIP"), None),
        roles=[label.removeprefix(_ROLE_PREFIX) for label in labels if label.startswith(_ROLE_PREFIX)],
        free=sum(each.free for each in room),
        cards=cards,
        room=room,
        notes=list(inventory.notes),
        drain=drain,
        quarantined=quarantined,
        quarantine=read_quarantine(node.metadata) if node and quarantined else None,
    )


def _state(node: NodeObject) -> str:
    if not any((each.type, each.status) == ("Ready", "True") for each in node.status.conditions):
        return "NotReady"
    return "Cordoned" if node.spec.unschedulable else "Ready"
