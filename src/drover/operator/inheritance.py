"""What a job that another controller began brings with it. Pure."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from drover.kinds.kind import Child, Kind
from drover.model.job import Job, Replica
from drover.model.progress import Attempt, Progress, State
from drover.objects.gang_markers import GROUP_ANNOTATION
from drover.objects.jobpods import (
    ATTEMPT_LABEL,
    JOB_UID_LABEL,
    MAIN_CONTAINER_ANNOTATION,
    REPLICA_LABEL,
    ROLE_LABEL,
    JobPod,
)
from drover.objects.jobs import JobObject
from drover.objects.meta import Wire
from drover.objects.moving import ADOPTED_ANNOTATION, is_adopted
from drover.objects.pods import ROLE_ANNOTATION
from drover.operator.troubles import crash_key


class History(Wire):
    """What another controller's status tells of the past. The first is Kubeflow's, and the others Volcano's."""

    start_time: datetime | None = None
    version: int = 0
    retry_count: int = 0

    @property
    def attempt(self) -> int:
        return max(0, self.version) + 1


def marks(kind: Kind[Any], job: Job[Any], replica: Replica, attempt: int) -> dict[str, dict[str, str]]:
    """What the operator's and the scheduler's watches need on a pod. None of it restarts a container."""
    labels = {JOB_UID_LABEL: job.uid, ROLE_LABEL: replica.role, REPLICA_LABEL: replica.number, ATTEMPT_LABEL: attempt}
    return {
        "labels": {key: str(value) for key, value in labels.items()},
        "annotations": {
            ADOPTED_ANNOTATION: "true",
            MAIN_CONTAINER_ANNOTATION: job.roles[replica.role].container,
            GROUP_ANNOTATION: kind.group_name(job),
            ROLE_ANNOTATION: replica.role.lower(),
        },
    }


def inherit(job: Job[Any], state: State, past: History, pods: Iterable[JobPod]) -> Progress:
    """The crashes so far count against the job's retries as they did before, but cause nothing anew."""
    pods = list(pods)
    made = min(filter(None, (pod.metadata.creation_timestamp for pod in pods)), default=None)
    crashes = {
        crash_key(pod, container.name): container.crashes
        for pod in pods
        if pod.spec.restart_policy != "Never"
        for container in pod.containers
        if container.crashes
    }
    started = None if state is State.SUSPENDED else past.start_time or made
    return replace(
        Progress.new(),
        state=state,
        started_at=started,
        retries=max(0, past.retry_count) + (sum(crashes.values()) if job.policy.counts_restarts_in_place else 0),
        attempt=Attempt(number=past.attempt, crashes=crashes, running_since=started if state.runs else None),
    )


def caught_up(kind: Kind[Any], stored: JobObject, progress: Progress, now: datetime) -> Progress:
    """A record in an annotation outlasts other controllers' writes. If one has ended the job, it must not run again."""
    if progress.state.ended:
        return progress
    state, reason, message = kind.foreign_state(stored.status)
    return replace(progress, state=state, reason=reason, message=message, ended_at=now) if state.ended else progress


def is_ours_to_write(child: Child, pods: Mapping[Replica, JobPod]) -> bool:
    reader = pods.get(child.shaped_for) if child.shaped_for else None
    return reader is None or not is_adopted(reader.metadata)
