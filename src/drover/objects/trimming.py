"""Makes a pod that is kept for long smaller, without changing what a scheduler reads in it."""

import sys
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import json

from drover.model.nodes import Toleration
from drover.objects.drains import WARNING_CONDITION
from drover.objects.podspec import ContainerStatus, PodContainer, PodObject, PodStatus

_Part = TypeVar("_Part")


def trim_pod(pod: PodObject) -> PodObject:
    """Its parts may then be those of other pods too, so none is to be changed."""
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    metadata.namespace, spec.node_name = sys.intern(metadata.namespace), sys.intern(spec.node_name)
    spec.scheduler_name, spec.restart_policy = sys.intern(spec.scheduler_name), sys.intern(spec.restart_policy)
    spec.preemption_policy, status.phase = sys.intern(spec.preemption_policy), sys.intern(status.phase)
    spec.containers = _shared(spec.containers, PodContainer)
    spec.init_containers = _shared(spec.init_containers, PodContainer)
    spec.tolerations = _shared(spec.tolerations, Toleration)
    spec.volumes = tuple(volume for volume in spec.volumes if volume.persistent_volume_claim or volume.ephemeral)
    if spec.node_name:
        _keep_moments(status)
    status.container_statuses = _shared(status.container_statuses, ContainerStatus)
    status.init_container_statuses = _shared(status.init_container_statuses, ContainerStatus)
    wanted = ("DisruptionTarget", WARNING_CONDITION) if spec.node_name else ("PodScheduled",)
    status.conditions = tuple(condition for condition in status.conditions if condition.type in wanted)
    return pod


def _keep_moments(status: PodStatus) -> None:
    for condition in status.conditions:
        if condition.type == "PodScheduled" and condition.status == "True" and condition.last_transition_time:
            status.bound_at = condition.last_transition_time.timestamp()
    for container in status.init_container_statuses + status.container_statuses:
        if container.state and (ended := container.state.terminated) and ended.finished_at:
            status.ended_at = max(status.ended_at, ended.finished_at.timestamp())
        container.state = None


def _shared(parts: tuple[_Part, ...], kind: type[_Part]) -> tuple[_Part, ...]:
    return _decoded(json.encode(parts), kind) if parts else ()  # type: ignore[arg-type]


@lru_cache(maxsize=1024)
def _decoded(encoded: bytes, kind: Any) -> tuple[Any, ...]:
    return json.decode(encoded, type=tuple[kind, ...])
