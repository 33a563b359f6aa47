"""The nodes and pods of each case."""

import itertools
import time

import msgspec

from benchmarks.race.store import Store
from drover.model.cards import Card, Grant
from drover.model.terms import Ticket
from drover.objects.assignment import CARDS_ANNOTATION, write_assignment
from drover.objects.gang_markers import GROUP_ANNOTATION
from drover.objects.meta import Json
from drover.objects.offers import offers
from drover.objects.resources import EVENTS, NODE_CARDS, NODES, POD_GROUPS, PODS
from drover.objects.spellings import CARD, CARD_MEMORY, NVIDIA_GPU
from drover.objects.terms import TICKET_ANNOTATION, write_ticket

CARDS = 8
CARD_MIB = 32768
ONE_CARD = {NVIDIA_GPU: 1}
A_SHARE = {CARD: 1, CARD_MEMORY: CARD_MIB // 4}
NODE_PREFIX = "node-"
WAITING_PREFIX = "waiting-"
# The names of originals, which each copy replaces.
NODE, POD, GROUP = "node-xxxxx", "waiting-xxxxxx", "gang-xxxxx"
_RUNNING, _START = "running-xxxxxx", "1111111111.111"
_IMAGE = "example.com/team/trainer:1.0"
_THEN = "2026-01-01T00:00:00Z"


def node_name(number: int) -> str:
    return f"{NODE_PREFIX}{number:05}"


def pod_name(number: int) -> str:
    return f"{WAITING_PREFIX}{number:06}"


def group_name(number: int) -> str:
    return f"gang-{number:05}"


async def add_nodes(store: Store, numbers: range) -> None:
    """As their agents would leave them."""
    cards = [_card(index) for index in range(CARDS)]
    room = {"cpu": 96, "memory": "768Gi", "pods": 110} | {name: offer.total for name, offer in offers(cards).items()}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    metadata = {"name": NODE, "labels": {"kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux"}}
    copies = [{NODE: node_name(number)} for number in numbers]
    await store.multiply(NODES, {"metadata": metadata, "status": status}, copies)
    inventory = {"cards": msgspec.to_builtins(cards)}
    await store.multiply(NODE_CARDS, {"metadata": {"name": NODE}, "status": inventory}, copies)
    for resource in (NODES, NODE_CARDS):
        await store.settle(resource, node_name(numbers[-1]))


async def add_waiting(store: Store, count: int, limits: Json, *, scheduler: str = "drover", gang: int = 0) -> None:
    copies = [{POD: pod_name(number), GROUP: group_name(number // max(gang, 1))} for number in range(count)]
    if gang:
        await store.multiply(POD_GROUPS, group(GROUP, gang), copies[::gang])
        await store.settle(POD_GROUPS, copies[-1][GROUP])
    await store.multiply(PODS, pod(POD, limits, scheduler=scheduler, group=GROUP if gang else ""), copies)
    await store.settle(PODS, pod_name(count - 1))


async def add_running(store: Store, nodes: int, *, with_a_card: int, without: int) -> None:
    """So many on each node, every one placed by Drover at a moment of its own."""
    numbers, now = itertools.count(), int(time.time())
    for slot in range(with_a_card + without):
        body = _running(slot if slot < with_a_card else None)
        copies = [
            {_RUNNING: f"running-{number:06}", NODE: node_name(node), _START: f"{now - number}.111"}
            for node, number in zip(range(nodes), numbers, strict=False)
        ]
        await store.multiply(PODS, body, copies)
    await store.settle(PODS, copies[-1][_RUNNING])


async def clear_waiting(store: Store) -> None:
    await store.clear(PODS, WAITING_PREFIX)
    for resource in (POD_GROUPS, EVENTS):
        await store.clear(resource)


def group(name: str, size: int) -> Json:
    head = {"apiVersion": POD_GROUPS.api_version, "kind": POD_GROUPS.kind}
    return {**head, "metadata": {"name": name}, "spec": {"minMember": size}}


def pod(name: str, limits: Json, *, scheduler: str = "drover", group: str = "") -> Json:
    container = {"name": "main", "image": _IMAGE, "resources": {"limits": {"cpu": 1, "memory": "8Gi", **limits}}}
    annotations = {GROUP_ANNOTATION: group} if group else {}
    return {
        "metadata": {"name": name, "labels": {"job": group or name}, "annotations": annotations},
        "spec": {"schedulerName": scheduler, "restartPolicy": "Never", "containers": [container]},
    }


def _card(index: int) -> Card:
    return Card(
        id=f"GPU-{index}@{NODE}",
        index=index,
        vendor="nvidia",
        model="v100-32g",
        product="Tesla V100-SXM2-32GB",
        resource=NVIDIA_GPU,
        memory_mib=CARD_MIB,
        tenants=10,
    )


def _running(card: int | None) -> Json:
    """With the status that a kubelet writes, since that is much of what a scheduler must read and keep."""
    body = pod(_RUNNING, {} if card is None else ONE_CARD)
    annotations = body["metadata"]["annotations"]
    annotations[TICKET_ANNOTATION] = write_ticket(Ticket(queue="default", start=float(_START)))
    if card is not None:
        annotations[CARDS_ANNOTATION] = write_assignment({"main": (Grant(index=card, id=_card(card).id),)})
    body["spec"]["nodeName"] = NODE
    limits = body["spec"]["containers"][0]["resources"]["limits"]
    container = {
        "name": "main",
        "image": _IMAGE,
        "imageID": f"{_IMAGE}@sha256:{'0' * 64}",
        "containerID": f"containerd://{'0' * 64}",
        "ready": True,
        "started": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": _THEN}},
        "allocatedResources": limits,
        "resources": {"limits": limits, "requests": limits},
    }
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": _THEN} for kind in kinds]
    status = {"phase": "Running", "startTime": _THEN, "conditions": conditions, "containerStatuses": [container]}
    return body | {"status": status}
