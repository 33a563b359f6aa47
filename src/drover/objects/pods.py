"""Reads a Pod into the model."""

from collections.abc import Collection
from functools import lru_cache

from drover.errors import InvalidInput
from drover.model.cards import pod_use
from drover.model.nodes import POD_SLOTS, Rules
from drover.model.pods import ANY_ADDRESS, HostPort, Phase, Pod, Shape
from drover.model.reasons import Code, Reason
from drover.objects.assignment import read_assignment
from drover.objects.demands import read_demands
from drover.objects.neighbours import read_company
from drover.objects.podspec import NodeAffinity, PodObject, PodSpec
from drover.objects.requests import Quantities, pod_requests

GROUP_ANNOTATION = "scheduling.k8s.io/group-name"
ROLE_ANNOTATION = "volcano.sh/task-spec"
_OTHER_GROUP_ANNOTATION = "scheduling.volcano.sh/group-name"
_PHASES = {phase.value: phase for phase in Phase}


def read_pod(pod: PodObject, scheduler_names: Collection[str]) -> Pod:
    """Never raises: a pod that cannot be understood carries that as its obstacle."""
    metadata, spec = pod.metadata, pod.spec
    annotations = metadata.annotations
    try:
        shape, obstacle = _shared(_read_shape(pod)), None if spec.node_name else _obstacle(pod)
    except InvalidInput as error:
        shape = Shape(requests=((POD_SLOTS, 1),))
        message = f"The resources of pod {metadata.name} cannot be read: {error.message}"
        obstacle = Reason(Code.UNSUPPORTED, message, error.hint)

    assignment = read_assignment(annotations) if spec.node_name and shape.demands else None
    return Pod(
        uid=metadata.uid,
        namespace=metadata.namespace,
        name=metadata.name,
        shape=shape,
        ours=spec.scheduler_name in scheduler_names,
        group=annotations.get(GROUP_ANNOTATION) or annotations.get(_OTHER_GROUP_ANNOTATION, ""),
        role=annotations.get(ROLE_ANNOTATION, ""),
        priority=spec.priority,
        created=metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else 0.0,
        labels=metadata.labels,
        company=read_company(pod),
        claims=_claims(pod),
        obstacle=obstacle,
        node=spec.node_name,
        cards=pod_use(assignment, shape.demands) if assignment else {},
        phase=_PHASES.get(pod.status.phase, Phase.RUNNING),  # `Unknown` may well be running.
        terminating=metadata.deletion_timestamp is not None,
    )


@lru_cache(maxsize=4096)
def _shared(shape: Shape) -> Shape:
    """One copy for all equal shapes saves memory, and makes comparing them a matter of identity."""
    return shape


def _read_shape(pod: PodObject) -> Shape:
    spec = pod.spec
    return Shape(
        requests=pod_requests(
            spec.init_containers,
            spec.containers,
            pod_level=spec.resources.requests if spec.resources else {},
            overhead=spec.overhead or {},
            granted=_granted(pod),
        ),
        demands=read_demands(spec.init_containers, spec.containers, pod.metadata.annotations),
        ports=_host_ports(spec),
        rules=Rules() if spec.node_name else _rules(spec),
    )


def _granted(pod: PodObject) -> dict[str, tuple[Quantities, ...]]:
    return {
        status.name: (status.allocated_resources or {}, status.resources.requests if status.resources else {})
        for status in (*pod.status.init_container_statuses, *pod.status.container_statuses)
    }


def _host_ports(spec: PodSpec) -> tuple[HostPort, ...]:
    lasting = (*(container for container in spec.init_containers if container.is_sidecar), *spec.containers)
    return tuple(
        HostPort(number, port.protocol, port.host_ip or ANY_ADDRESS)
        for container in lasting
        for port in container.ports
        if (number := port.container_port if spec.host_network else port.host_port)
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
