"""Reads a Pod into the model."""

from collections.abc import Collection, Hashable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct, json
from msgspec.structs import replace

from drover.errors import InvalidInput
from drover.model.cards import Demand, pod_use
from drover.model.nodes import POD_SLOTS, Rules
from drover.model.pods import ANY_ADDRESS, HostPort, Life, Phase, Pod, Shape
from drover.model.reasons import Code, Reason
from drover.model.terms import Terms
from drover.objects.assignment import read_assignment
from drover.objects.demands import DEMAND_ANNOTATIONS, Requirements, read_demands
from drover.objects.gang_markers import read_membership
from drover.objects.neighbours import read_company
from drover.objects.podspec import ContainerStatus, NodeAffinity, PodContainer, PodObject, PodSpec
from drover.objects.quantity import Quantity
from drover.objects.requests import Quantities, pod_requests
from drover.objects.terms import PREEMPTABLE, TERM_ANNOTATIONS, TICKET_ANNOTATION, read_terms, read_ticket

ROLE_ANNOTATION = "volcano.sh/task-spec"
_SERVICE_APIS = ("", "v1", "apps/v1")  # Their pods, and those with no controller, restart for ever.
_PHASES = {phase.value: phase for phase in Phase}
_NO_RULES = Rules()

_Value = TypeVar("_Value", bound=Hashable)


def read_pod(pod: PodObject, scheduler_names: Collection[str], quorums: Mapping[str, int] | None = None) -> Pod:
    """Never raises: a pod that cannot be understood carries that as its obstacle.

    `quorums` has, by UID, the workloads that ask for their pods to be a gang.
    """
    metadata, spec = pod.metadata, pod.spec
    annotations = metadata.annotations
    ticket = read_ticket(text) if spec.node_name and (text := annotations.get(TICKET_ANNOTATION)) else None
    # The rules of a bound pod matter only if it may be moved.
    with_rules = not spec.node_name or (ticket is not None and ticket.preemptable)
    try:
        shape, obstacle = _read_shape(pod, with_rules), None if spec.node_name else _obstacle(pod)
    except InvalidInput as error:
        shape = Shape(requests=((POD_SLOTS, 1),))
        message = f"The resources of pod {metadata.name} cannot be read: {error.message}"
        obstacle = Reason(Code.UNSUPPORTED, message, error.hint)

    assignment = read_assignment(annotations) if spec.node_name and shape.demands else None
    group, quorum = read_membership(metadata, quorums or {})
    return Pod(
        uid=metadata.uid,
        namespace=metadata.namespace,
        name=metadata.name,
        shape=shape,
        ours=spec.scheduler_name in scheduler_names,
        group=group,
        quorum=quorum,
        role=annotations.get(ROLE_ANNOTATION, ""),
        priority=spec.priority,
        preempts=spec.preemption_policy != "Never",
        terms=_terms(pod),
        life=_life(pod),
        created=metadata.created,
        labels=metadata.labels,
        company=read_company(pod),
        claims=_claims(pod),
        obstacle=obstacle,
        node=spec.node_name,
        cards=pod_use(assignment, shape.demands) if assignment else {},
        phase=_PHASES.get(pod.status.phase, Phase.RUNNING),  # `Unknown` may well be running.
        terminating=metadata.deletion_timestamp is not None,
        gone_by=metadata.deletion_timestamp.timestamp() if metadata.deletion_timestamp else 0.0,
        ticket=ticket,
        nominated="" if spec.node_name else pod.status.nominated_node_name,
    )


@lru_cache(maxsize=4096)
def _first_seen(value: Hashable) -> Any:
    return value


def _shared(value: _Value) -> _Value:
    """One copy for all equal values saves memory, and makes comparing them a matter of identity."""
    first: _Value = _first_seen(value)
    return first


def _terms(pod: PodObject) -> Terms:
    stated = tuple(item for item in pod.metadata.annotations.items() if item[0] in TERM_ANNOTATIONS)
    return _terms_of(stated, pod.metadata.labels.get(PREEMPTABLE, ""), pod.spec.priority_class_name)


@lru_cache(maxsize=1024)
def _terms_of(annotations: tuple[tuple[str, str], ...], preemptable: str, priority_class: str) -> Terms:
    return _shared(replace(read_terms(dict(annotations), {PREEMPTABLE: preemptable}), priority_class=priority_class))


def _life(pod: PodObject) -> Life:
    spec, controller = pod.spec, pod.metadata.controller
    life = Life(
        endless=spec.restart_policy == "Always" and (controller.api_version if controller else "") in _SERVICE_APIS,
        replaced=controller is not None,
        deadline=spec.active_deadline_seconds,
        grace=spec.termination_grace_period_seconds,
    )
    return _shared(life)


class _Needs(Struct, array_like=True):
    """All that a shape is read from, apart from its rules."""

    init_containers: tuple[PodContainer, ...]
    containers: tuple[PodContainer, ...]
    statuses: tuple[ContainerStatus, ...]
    pod_level: Requirements | None
    overhead: dict[str, Quantity] | None
    host_network: bool
    bound: bool
    annotations: dict[str, str]


def _read_shape(pod: PodObject, with_rules: bool) -> Shape:
    spec, status = pod.spec, pod.status
    needs = _Needs(
        spec.init_containers,
        spec.containers,
        status.init_container_statuses + status.container_statuses,
        spec.resources,
        spec.overhead,
        spec.host_network,
        bool(spec.node_name),
        {key: text for key, text in pod.metadata.annotations.items() if key in DEMAND_ANNOTATIONS},
    )
    return _shape_of(json.encode(needs), _rules(spec) if with_rules else _NO_RULES)


@lru_cache(maxsize=1024)
def _shape_of(encoded: bytes, rules: Rules) -> Shape:
    """Most pods are like the last, and encoding their needs is far quicker than reading them."""
    needs = json.decode(encoded, type=_Needs)
    shape = Shape(
        requests=pod_requests(
            needs.init_containers,
            needs.containers,
            pod_level=needs.pod_level.requests if needs.pod_level else {},
            overhead=needs.overhead or {},
            granted=_granted(needs),
        ),
        demands=_demands(needs),
        ports=_host_ports(needs),
        rules=rules,
    )
    return _shared(shape)


def _demands(needs: _Needs) -> tuple[Demand, ...]:
    try:
        return read_demands(needs.init_containers, needs.containers, needs.annotations)
    except InvalidInput:
        if not needs.bound:
            raise
        return read_demands(needs.init_containers, needs.containers)  # No edit may take a running pod off the books.


def _granted(needs: _Needs) -> dict[str, tuple[Quantities, ...]]:
    return {
        status.name: (status.allocated_resources or {}, status.resources.requests if status.resources else {})
        for status in needs.statuses
    }


def _host_ports(needs: _Needs) -> tuple[HostPort, ...]:
    lasting = (*(container for container in needs.init_containers if container.is_sidecar), *needs.containers)
    return tuple(
        HostPort(number, port.protocol, port.host_ip or ANY_ADDRESS)
        for container in lasting
        for port in container.ports
        if (number := port.container_port if needs.host_network else port.host_port)
    )


def _rules(spec: PodSpec) -> Rules:
    affinity = spec.affinity.node_affinity if spec.affinity else NodeAffinity()
    return Rules(
        selector=tuple(sorted((spec.node_selector or {}).items())),
        affinity=affinity.required.read() if affinity.required else None,
        preferences=tuple((term.weight, term.preference.read()) for term in affinity.preferred),
        tolerations=spec.tolerations,
    )


def _obstacle(pod: PodObject) -> Reason | None:
    name, spec = pod.metadata.name, pod.spec
    if spec.scheduling_gates:
        return Reason(Code.GATED, f"Pod {name} is held by the scheduling gate {spec.scheduling_gates[0].name}.")
    if spec.resource_claims:
        return Reason(
            Code.UNSUPPORTED,
            f"Pod {name} uses resourceClaims (dynamic resource allocation), which Drover does not support yet.",
            "Ask for devices in resources.limits instead, or set schedulerName to default-scheduler.",
        )
    return None


def _claims(pod: PodObject) -> tuple[str, ...]:
    return tuple(
        claim.claim_name if claim else f"{pod.metadata.name}-{volume.name}"
        for volume in pod.spec.volumes
        if (claim := volume.persistent_volume_claim) or volume.ephemeral
    )
