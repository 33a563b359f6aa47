"""Finds jobs of any kind, and describes them in one form."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import field

from drover.errors import Conflict, DroverError, Forbidden, InvalidInput, Misconfigured, NotFound
from drover.kinds.addons import tensorboard
from drover.kinds.kind import Kind
from drover.kinds.table import KINDS, spellings_of
from drover.kube.client import Client, Selection
from drover.kube.errors import NotServed
from drover.model.job import Job
from drover.model.progress import Failure, Progress, State
from drover.objects.jobpods import replica_selector
from drover.objects.jobs import JobObject, read_progress
from drover.objects.meta import Wire
from drover.objects.resources import PODS
from drover.objects.schema import suggestion
from drover.objects.sweeps import Member, read_member
from drover.objects.terms import SUBMITTER_ANNOTATION
from drover.sdk.outline import Share, outline
from drover.sdk.replicas import ReplicaInfo, ReplicaPod, describe_replica
from drover.sdk.timeline import Moment, timeline


class JobInfo(Wire, kw_only=True):
    """A job at one moment. `drover get -o json` prints these fields, in camel case."""

    name: str
    namespace: str
    kind: str
    state: State
    reason: str | None = None  # A code, while it waits or once it has failed.
    message: str
    uid: str
    size: int  # Replicas that it asks for.
    cards: int  # Cards that it asks for. A share counts as one.
    share: Share | None = None  # What it asks of each, unless that is all of it.
    queue: str | None = None
    priority_class: str | None = None
    submitter: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    sweep: Member | None = None  # Its place, if it is one job of a sweep.
    counts: dict[str, int] = field(default_factory=dict)  # Of a whole sweep: its jobs, by state.
    attempt: int
    retries: int
    created_at: datetime | None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    exit_code: int | None = None  # Once it has ended: 0, that of the replica that failed first, or 1.
    tensorboard: str | None = None  # The name of its Service.
    first_failure: Failure | None = None
    earlier_failures: list[Failure] = field(default_factory=list)
    not_notified: list[str] = field(default_factory=list)  # Why a receiver is refused, or did not get the latest.
    replicas: list[ReplicaInfo] = field(default_factory=list)  # Filled in by `get`, and by `list` if asked.
    timeline: list[Moment] = field(default_factory=list)  # Likewise.
    warnings: list[str] = field(default_factory=list)  # Filled in by `submit` alone.

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """What a notebook shows."""
        printer.text(f"<{self.kind} {self.namespace}/{self.name} {self.state}: {self.message}>")

    @property
    def cards_held(self) -> int:
        """By the replicas that are filled in."""
        return sum(len(replica.cards) for replica in self.replicas if replica.holds_cards)


class Found(NamedTuple):
    kind: Kind[Any]
    stored: JobObject

    def pods(self) -> Selection:
        return Selection(self.stored.metadata.namespace, replica_selector(self.stored.metadata.uid))

    def job(self) -> Job[Any] | None:
        """None if it is invalid. The operator says what is wrong with it."""
        try:
            return self.kind.read(self.stored)
        except InvalidInput:
            return None


async def list_jobs(
    client: Client, namespace: str | None, *, kinds: Sequence[Kind[Any]] = KINDS, labels: str = ""
) -> list[Found]:
    selection = Selection(namespace, labels)
    return oldest_first(await from_each(kinds, lambda kind: client.list(kind.resource, selection, into=JobObject)))


def oldest_first(found: Iterable[Found]) -> list[Found]:
    return sorted(found, key=lambda each: (each.stored.metadata.creation_timestamp, each.stored.metadata.key))


async def get_each(client: Client, name: str, namespace: str) -> list[Found]:
    """The job of that name, of each kind that has one."""
    written_kind, _, name = name.rpartition("/")
    kinds = [kind_named(written_kind)] if written_kind else KINDS

    async def get(kind: Kind[Any]) -> list[JobObject]:
        try:
            return [await client.get(kind.resource, name, namespace=namespace, into=JobObject)]
        except NotServed:
            raise
        except NotFound:
            return []

    return await from_each(kinds, get)


async def find(client: Client, name: str, namespace: str) -> Found:
    """`name` is bare, or `KIND/NAME` where two kinds have a job of that name."""
    found, name = await get_each(client, name, namespace), name.rpartition("/")[2]
    if len(found) > 1:
        choices = " or ".join(f"{each.kind.resource.kind.lower()}/{name}" for each in found)
        raise Conflict(f"Namespace {namespace} has {len(found)} jobs named {name}.", f"Say which: {choices}")
    if not found:
        raise NotFound(f"There is no job {name} in namespace {namespace}.", await _where_else(client, name, namespace))
    return found[0]


def kind_named(written: str) -> Kind[Any]:
    """By any name that kubectl takes, or without its `job`: `pytorch`."""
    for kind in KINDS:
        if written.lower() in spellings_of(kind):
            return kind
    known = [kind.resource.kind.lower() for kind in KINDS]
    hint = f"{suggestion(written, known)} The kinds are {', '.join(known)}."
    raise InvalidInput(f"{written!r} is not a kind of job.", hint.lstrip())


def replica_named(found: Found, written: str) -> str:
    """`written` is a replica such as `Worker-0`, its rank, or the name of its pod."""
    if (job := found.job()) is None:
        return written.lower()
    for rank, replica in enumerate(job.members()):
        if written.lower() in (str(replica), str(rank), found.kind.pod_name(job, replica)):
            return str(replica)
    replicas = [str(replica) for replica in job.members()]
    listed = ", ".join(replicas[:8]) + (", ..." if len(replicas) > 8 else "")
    hint = f"{suggestion(written, replicas)} It has {listed}."
    raise NotFound(f"Job {job.name} has no replica {written}.", hint.lstrip())


async def pods_of(client: Client, found: Found) -> list[ReplicaPod]:
    return sorted(await client.list(PODS, found.pods(), into=ReplicaPod), key=lambda pod: pod.replica)


def describe(found: Found, pods: Sequence[ReplicaPod] | None = None, *, usual_queue: str | None = None) -> JobInfo:
    meta, progress, asked = found.stored.metadata, _progress(found), outline(*found)
    return JobInfo(
        name=meta.name,
        namespace=meta.namespace,
        kind=found.kind.resource.kind,
        state=progress.state,
        reason=progress.reason or None,
        message=progress.message,
        uid=meta.uid,
        size=asked.size,
        cards=asked.cards,
        share=asked.share,
        queue=asked.queue or usual_queue,
        priority_class=asked.priority_class or None,
        submitter=meta.annotations.get(SUBMITTER_ANNOTATION) or None,
        labels=meta.labels,
        sweep=read_member(meta.annotations),
        attempt=progress.attempt.number,
        retries=progress.retries,
        created_at=meta.creation_timestamp,
        started_at=progress.started_at,
        ended_at=progress.ended_at,
        exit_code=_exit_code(progress),
        tensorboard=tensorboard.service_name(meta),
        first_failure=progress.first_failure,
        earlier_failures=progress.earlier_failures,
        not_notified=progress.outbox.troubles if progress.outbox else [],
        replicas=[describe_replica(pod, progress, asked.chief) for pod in pods or ()],
        timeline=[] if pods is None else timeline(meta, progress, pods),
    )


def not_installed(what: str) -> Misconfigured:
    return Misconfigured(
        f"This cluster does not serve {what}, so Drover is not installed in it.",
        "Check that the kubeconfig names the right cluster, or install or upgrade Drover's chart.",
    )


async def from_each(kinds: Sequence[Kind[Any]], read: Callable[[Kind[Any]], Awaitable[list[JobObject]]]) -> list[Found]:
    """A kind that is not installed, or that the user may not read, hides no other."""
    answers = await asyncio.gather(*map(read, kinds), return_exceptions=True)
    errors = [answer for answer in answers if isinstance(answer, BaseException)]
    for error in errors:
        if not isinstance(error, NotServed | Forbidden):
            raise error
    if len(errors) == len(kinds):
        raise next((error for error in errors if isinstance(error, Forbidden)), not_installed("training jobs"))
    pairs = zip(kinds, answers, strict=True)
    return [Found(kind, stored) for kind, answer in pairs if isinstance(answer, list) for stored in answer]


async def _where_else(client: Client, name: str, namespace: str) -> str:
    with contextlib.suppress(DroverError):
        listed = [each.stored.metadata for each in await list_jobs(client, namespace)]
        here = [meta.name for meta in listed]
        sweeps = {member.sweep: meta.name for meta in reversed(listed) if (member := read_member(meta.annotations))}
        if name in sweeps:
            return f"That is a sweep. Name one of its jobs, such as {sweeps[name]}."
        if job := next((each for each in here if re.fullmatch(rf"{re.escape(each)}-.+-[0-9]+", name)), None):
            return f"If that is a pod of job {job}: drover logs {job} --replica {name.removeprefix(f'{job}-')}"
        if hint := suggestion(name, [*here, *sweeps]):
            return hint
        if re.fullmatch(r"[-.a-z0-9]+", name):
            named = Selection(fields=f"metadata.name={name}")
            for other in await from_each(KINDS, lambda kind: client.list(kind.resource, named, into=JobObject)):
                return f"There is one in another namespace: add -n {other.stored.metadata.namespace}"
    return f"To see those that there are: drover list -n {namespace}"


def _progress(found: Found) -> Progress:
    with contextlib.suppress(Misconfigured):  # From a newer Drover: the kind's own status still tells the state.
        if progress := read_progress(found.stored):
            return progress
    state, reason, message = found.kind.foreign_state(found.stored.status)
    if not found.stored.status:
        reason, message = "Submitted", "The operator has not taken the job up yet."
    return msgspec.structs.replace(Progress.new(), state=state, reason=reason, message=message)


def _exit_code(progress: Progress) -> int | None:
    if progress.state is not State.FAILED:
        return 0 if progress.state is State.SUCCEEDED else None
    failure = progress.first_failure
    if failure is None or not progress.message.startswith(failure.message):
        return 1  # It failed for another reason, such as its deadline, after that replica was retried.
    return failure.exit_code if failure.exit_code in range(1, 256) else 1
