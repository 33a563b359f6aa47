"""What has happened to a job: from its own record, which lasts, and from Events, which Kubernetes keeps for an hour."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from drover.kube.client import Client, Selection
from drover.model.progress import Progress
from drover.objects.jobpods import JobPod
from drover.objects.meta import Meta, Named, OwnerReference, Wire
from drover.objects.resources import EVENTS

_MOST_NODES_NAMED = 4


class Moment(Wire, kw_only=True):
    at: datetime
    what: str  # Submitted, Placed, Running, the cause of a replica's loss, Suspended, Resumed, Succeeded or Failed.
    detail: str = ""


class EventInfo(Wire, kw_only=True):
    at: datetime | None
    severity: str  # Normal or Warning.
    about: str  # Such as `pod/ddp-worker-0`.
    reason: str
    message: str
    count: int


class _Event(Named):
    involved_object: OwnerReference
    type: str = "Normal"
    reason: str = ""
    message: str = ""
    count: int = 1
    last_timestamp: datetime | None = None


def timeline(job: Meta, progress: Progress, pods: Sequence[JobPod]) -> list[Moment]:
    """Oldest first. Of the attempts that are over, only the failure that ended each is known."""
    moments = [Moment(at=at, what=what, detail=detail) for at, what, detail in _moments(job, progress, pods) if at]
    return sorted(moments, key=lambda moment: moment.at.replace(microsecond=0))  # Kubernetes keeps whole seconds.


async def read_events(client: Client, job: Meta, pods: Sequence[JobPod]) -> list[EventInfo]:
    uids = {job.uid, *(pod.metadata.uid for pod in pods)}
    events = [
        EventInfo(
            at=event.last_timestamp or event.metadata.creation_timestamp,
            severity=event.type,
            about=f"{event.involved_object.kind.lower()}/{event.involved_object.name}",
            reason=event.reason,
            message=event.message,
            count=event.count,
        )
        for event in await client.list(EVENTS, Selection(job.namespace), into=_Event)
        if event.involved_object.uid in uids
    ]
    return sorted(events, key=lambda event: event.at.timestamp() if event.at else 0)


def _moments(job: Meta, progress: Progress, pods: Sequence[JobPod]) -> Iterator[tuple[datetime | None, str, str]]:
    attempt = progress.attempt
    yield job.creation_timestamp, "Submitted", ""
    yield from (
        (each.at, each.cause, f"in {each.replica}") for each in progress.failures if each.attempt < attempt.number
    )
    yield progress.suspended_at, "Suspended", ""
    yield progress.suspended_at and progress.started_at, "Resumed", ""
    placed = [pod for pod in pods if pod.attempt == attempt.number and pod.status.start_time]
    nodes = sorted({pod.spec.node_name for pod in placed})
    where = ", ".join(nodes) if len(nodes) <= _MOST_NODES_NAMED else f"{len(nodes)} nodes"
    yield min(filter(None, (pod.status.start_time for pod in placed)), default=None), "Placed", f"on {where}"
    yield attempt.running_since, "Running", f"attempt {attempt.number}" if attempt.number > 1 else ""
    yield from (
        (each.at, each.cause, f"in {each.replica}") for each in progress.failures if each.attempt >= attempt.number
    )
    if progress.state.ended:
        yield progress.ended_at, progress.state, ""
