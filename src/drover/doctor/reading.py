"""Kubernetes' objects, cut down to the parts of a snapshot."""

import contextlib
from collections.abc import Iterable, Iterator, Set
from datetime import datetime

import msgspec
from msgspec import field

from drover.doctor import discretion
from drover.doctor.snapshot import Card, Definition, Event, Fault, Inventory, Lease, Node, OwnPod, Tenant, Workload
from drover.errors import InvalidInput
from drover.model.cards import card_ids
from drover.objects import nodecards
from drover.objects.assignment import read_assignment
from drover.objects.demands import Container, read_demands
from drover.objects.meta import Json, Meta, Named, Wire
from drover.objects.moving import is_moved
from drover.objects.nodehealth import StoredTaint
from drover.objects.quantity import Quantity, units
from drover.objects.quarantine import is_quarantined
from drover.objects.spellings import spelling

_COMPONENT = "app.kubernetes.io/component"
_SYSTEM = ("architecture", "osImage", "kernelVersion", "containerRuntimeVersion")


class _Condition(Wire):
    type: str = ""
    status: str = ""


class _NodeSpec(Wire):
    taints: list[StoredTaint] = field(default_factory=list)


class _NodeStatus(Wire):
    allocatable: dict[str, Quantity] = field(default_factory=dict)
    conditions: list[_Condition] = field(default_factory=list)
    node_info: Json = field(default_factory=dict)


class NodeObject(Named):
    spec: _NodeSpec = field(default_factory=_NodeSpec)
    status: _NodeStatus = field(default_factory=_NodeStatus)


class _PodSpec(Wire):
    node_name: str = ""
    init_containers: list[Container] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)


class _PodStatus(Wire):
    phase: str = ""


class PodObject(Named):
    """Anybody's, so its commands and environment are never decoded."""

    spec: _PodSpec = field(default_factory=_PodSpec)
    status: _PodStatus = field(default_factory=_PodStatus)


def node(found: NodeObject, selected_by: Iterable[str]) -> Node:
    status, allocatable = found.status, {}
    for name in filter(spelling, status.allocatable):
        with contextlib.suppress(InvalidInput):
            allocatable[name] = units(status.allocatable[name])
    return Node(
        name=found.metadata.name,
        ready=_Condition("Ready", "True") in status.conditions,
        kubelet=status.node_info.get("kubeletVersion", ""),
        labels=discretion.labels(found.metadata.labels, selected_by),
        allocatable=allocatable,
        system={key: status.node_info[key] for key in _SYSTEM if key in status.node_info},
        quarantined=is_quarantined(found.spec.taints),
        moved=is_moved(found.metadata),
    )


def inventory(found: nodecards.Inventory) -> Inventory:
    """A fault's message is left out: a cordon's is its author's own words."""
    return Inventory(
        cards=[
            Card(c.id, c.index, c.vendor, c.model, c.resource, c.healthy, c.details.get(nodecards.FIRMWARE, ""))
            for c in found.cards
        ],
        drivers=found.drivers,
        holders=found.holders,
        faults=[Fault(each.card, each.code, each.level, each.scope, each.since, each.ended) for each in found.faults],
        notes=found.notes,
        firmware=found.details.get(nodecards.ASCEND_FIRMWARE, ""),
        firmware_wanted=found.details.get(nodecards.ASCEND_FIRMWARE_WANTED, ""),
    )


def tenant(pod: PodObject, cards: Set[str]) -> Tenant | None:
    """An annotation can be written by a user, so of its IDs only those among `cards` are repeated."""
    try:
        demands = read_demands(pod.spec.init_containers, pod.spec.containers)
    except InvalidInput:
        return None
    if not demands:
        return None
    named = card_ids(read_assignment(pod.metadata.annotations) or {})
    return Tenant(
        name="/".join(pod.metadata.key),
        uid=pod.metadata.uid,
        node=pod.spec.node_name,
        running=pod.status.phase == "Running" and not pod.metadata.deletion_timestamp,
        pools=sorted({demand.resource for demand in demands if not demand.bare}),
        whole=not any(demand.shared for demand in demands),
        annotated=sorted(each if each in cards else discretion.WITHHELD for each in named),
    )


def workload(kind: str, found: Json) -> Workload:
    status, pod = found.get("status", {}), found["spec"]["template"]["spec"]
    main = pod["containers"][0]
    return Workload(
        kind=kind,
        name=found["metadata"]["name"],
        component=found["metadata"]["labels"].get(_COMPONENT, ""),
        wanted=found["spec"].get("replicas", status.get("desiredNumberScheduled", 0)),
        made=status.get("replicas", status.get("currentNumberScheduled", 0)),
        image=discretion.image(main.get("image", "")),
        flags=discretion.flags([*main.get("command", ()), *main.get("args", ())]),
        node_selector=pod.get("nodeSelector", {}),
    )


def own_pod(pod: Json) -> OwnPod:
    meta, status, main = msgspec.convert(pod["metadata"], Meta), pod.get("status", {}), pod["spec"]["containers"][0]
    container: Json = next((it for it in status.get("containerStatuses", ()) if it["name"] == main["name"]), {})
    ended = container.get("state", {}).get("terminated") or container.get("lastState", {}).get("terminated", {})
    ready = [each for each in status.get("conditions", ()) if (each["type"], each["status"]) == ("Ready", "True")]
    return OwnPod(
        name=meta.name,
        component=meta.labels.get(_COMPONENT, ""),
        container=main["name"],
        uid=meta.uid,
        node=pod["spec"].get("nodeName", ""),
        image=discretion.image(main.get("image", "")),
        created=datetime.fromisoformat(pod["metadata"]["creationTimestamp"]),
        ready_since=(_moment(ready[0].get("lastTransitionTime")) or meta.creation_timestamp) if ready else None,
        leaving=bool(meta.deletion_timestamp) or status.get("phase") in ("Succeeded", "Failed"),
        waiting=container.get("state", {}).get("waiting", {}).get("reason", ""),
        restarts=container.get("restartCount", 0),
        last_end=ended.get("reason", ""),
        last_ended=_moment(ended.get("finishedAt")),
    )


def event(found: Json) -> Event:
    at = found.get("lastTimestamp") or found["metadata"]["creationTimestamp"]
    subject = found["involvedObject"].get("name", "")
    return Event(subject, found.get("reason", ""), discretion.gist(found.get("message", "")), at)


def lease(found: Json) -> Lease:
    spec = found.get("spec", {})
    seconds, renewed = spec.get("leaseDurationSeconds", 0), _moment(spec.get("renewTime"))
    return Lease(found["metadata"]["name"], discretion.holder(spec.get("holderIdentity", "")), seconds, renewed)


def definition(wanted: Json, found: Json) -> Definition:
    schemas = {each["name"]: each.get("schema", {}).get("openAPIV3Schema", {}) for each in found["spec"]["versions"]}
    lacks = {
        path
        for version in wanted["spec"]["versions"]
        if version["name"] in schemas
        for path in _dropped(version["schema"]["openAPIV3Schema"], schemas[version["name"]], ())
    }
    return Definition(found["metadata"]["name"], sorted(lacks), "deletionTimestamp" in found["metadata"])


def _dropped(wanted: Json, found: Json, path: tuple[str, ...]) -> Iterator[str]:
    present, others = found.get("properties", {}), found.get("additionalProperties")
    for name, schema in wanted.get("properties", {}).items():
        if name in present:
            yield from _dropped(schema, present[name], (*path, name))
        elif not (others or found.get("x-kubernetes-preserve-unknown-fields")) and (path or name in ("spec", "status")):
            yield ".".join((*path, name))
    for key in ("items", "additionalProperties"):
        if isinstance(wanted.get(key), dict) and isinstance(found.get(key), dict):
            yield from _dropped(wanted[key], found[key], path)


def _moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
