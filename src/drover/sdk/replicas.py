"""One replica of a job, as its pod shows it."""

import contextlib
from collections.abc import Collection
from datetime import datetime

from msgspec import field

from drover.errors import InvalidInput
from drover.model.cards import Grant, cards_needed
from drover.model.job import Replica
from drover.model.progress import Progress, State
from drover.objects import jobpods
from drover.objects.assignment import read_assignment
from drover.objects.demands import Container, read_demands
from drover.objects.meta import Wire


class ReplicaInfo(Wire, kw_only=True):
    name: str  # Such as `worker-0`.
    pod: str
    state: str
    restarts: int
    cards: list[Grant]  # A share has `memory_mib`, and `compute` if that is limited.
    cards_asked: int = 0
    chief: bool = False  # The master, chief or launcher, or else the first worker.
    node: str | None = None
    node_ip: str | None = None
    ip: str | None = None
    created_at: datetime | None = None
    exit_code: int | None = None

    @property
    def holds_cards(self) -> bool:
        return self.state in ("Starting", "Running", "Stopping")


class _Container(Container):
    stdin: bool = False
    tty: bool = False


class _Spec(jobpods.Spec):
    containers: list[_Container] = field(default_factory=list)


class _Status(jobpods.Status):
    pod_ip: str = field(default="", name="podIP")
    host_ip: str = field(default="", name="hostIP")


class ReplicaPod(jobpods.JobPod):
    """More of a pod than the operator, which keeps them all in memory, can afford to read."""

    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def describe_replica(pod: ReplicaPod, progress: Progress, chief: Replica | None) -> ReplicaInfo:
    state, exit_code = _outcome(pod, progress)
    cards = grants_of(pod)
    return ReplicaInfo(
        name=str(pod.replica),
        pod=pod.metadata.name,
        state=state,
        restarts=sum(status.restart_count for status in pod.containers),
        cards=cards,
        cards_asked=_cards_asked(pod, cards),
        chief=str(pod.replica) == str(chief),
        node=pod.spec.node_name or None,
        node_ip=pod.status.host_ip or None,
        ip=pod.status.pod_ip or None,
        created_at=pod.metadata.creation_timestamp,
        exit_code=exit_code,
    )


def grants_of(pod: jobpods.JobPod) -> list[Grant]:
    assignment = read_assignment(pod.metadata.annotations) or {}
    grants = {grant for grants in assignment.values() for grant in grants}
    return sorted(grants, key=lambda grant: (grant.index, grant.id, grant.memory_mib))


def _cards_asked(pod: ReplicaPod, given: Collection[Grant]) -> int:
    with contextlib.suppress(InvalidInput):
        return len(given) or sum(cards_needed(read_demands((), pod.spec.containers)).values())
    return 0


def _outcome(pod: ReplicaPod, progress: Progress) -> tuple[str, int | None]:
    """Once its attempt is over, a pod's own status tells mostly of how the operator stopped it."""
    failure, ended = progress.first_failure, pod.main.state.terminated if pod.main else None
    is_over = progress.state.ended or pod.attempt != progress.attempt.number
    was_first = failure is not None and (failure.pod, failure.attempt) == (pod.metadata.name, pod.attempt)
    if is_over and failure and was_first and progress.state is not State.SUCCEEDED:
        return "Failed", failure.exit_code
    if pod.is_leaving or (is_over and not pod.has_ended):
        return "Stopping", None
    if is_over and pod.status.reason == "DeadlineExceeded":
        return "Stopped", None
    if pod.status.phase == "Pending" and pod.spec.node_name:
        return "Starting", None
    return pod.status.phase, ended.exit_code if ended and pod.has_ended else None
