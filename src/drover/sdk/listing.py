"""Chooses among jobs: to list them, to watch them, or to clear the old ones away."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TypedDict, Unpack

from drover.errors import Conflict, Forbidden, InvalidInput, NotFound
from drover.kinds.kind import Kind
from drover.kinds.table import KINDS
from drover.kube.client import Client, Selection
from drover.model.progress import State
from drover.objects.jobpods import JOB_UID_LABEL, ROLE_LABEL
from drover.objects.jobs import JobObject
from drover.objects.resources import PODS
from drover.objects.schema import suggestion
from drover.sdk.jobs import Found, JobInfo, describe, from_each, kind_named, oldest_first, pods_of
from drover.sdk.namespaces import usual_queues
from drover.sdk.replicas import ReplicaPod
from drover.sdk.watching import JobsWatch

_GATHER_SECONDS = 0.2  # Changes that come closer together than this are told as one.
_DELETES_AT_ONCE = 16


class Filters(TypedDict, total=False):
    """A job must meet all that are given."""

    all_namespaces: bool
    states: Iterable[str]
    kinds: Iterable[str]
    queue: str | None
    submitter: str | None
    selector: str | None  # Of labels, as kubectl takes it.


class Sieve:
    def __init__(self, namespace: str, **filters: Unpack[Filters]) -> None:
        if unknown := filters.keys() - Filters.__optional_keys__:
            raise TypeError(f"{min(unknown)} is not a filter. {suggestion(min(unknown), Filters.__optional_keys__)}")
        self.namespace = None if filters.get("all_namespaces") else namespace
        self.kinds: Sequence[Kind[Any]] = [*dict.fromkeys(map(kind_named, _items(filters.get("kinds"))))] or KINDS
        self.selection = Selection(self.namespace, filters.get("selector") or "")
        self._states = set(map(_state_named, _items(filters.get("states"))))
        self._queue, self._submitter = filters.get("queue"), filters.get("submitter")

    def passes(self, job: JobInfo) -> bool:
        return (
            (not self._states or job.state in self._states)
            and self._queue in (None, job.queue)
            and self._submitter in (None, job.submitter)
        )


async def select(client: Client, sieve: Sieve, *, replicas: bool = False) -> list[JobInfo]:
    return [job for _, job in await _select(client, sieve, replicas=replicas)]


async def examine(client: Client, found: Found) -> JobInfo:
    namespace = found.stored.metadata.namespace
    pods, queues = await asyncio.gather(pods_of(client, found), usual_queues(client, namespace))
    return describe(found, pods, usual_queue=queues.get(namespace))


async def watch_selected(client: Client, sieve: Sieve) -> AsyncGenerator[list[JobInfo], None]:
    queues = await usual_queues(client, sieve.namespace)
    described: dict[tuple[str, str], JobInfo] = {}
    last = None
    async with JobsWatch(client, sieve.kinds, sieve.selection) as watch:
        while True:
            before, described = described, {}
            for found in watch.jobs():
                meta = found.stored.metadata
                key = (meta.uid, meta.resource_version)
                described[key] = before.get(key) or describe(found, usual_queue=queues.get(meta.namespace))
            if (latest := list(filter(sieve.passes, described.values()))) != last:
                yield (last := latest)
            await watch.news()
            await asyncio.sleep(_GATHER_SECONDS)


async def prune(client: Client, sieve: Sieve, older_than: float, *, dry_run: bool) -> list[JobInfo]:
    now, room = datetime.now(UTC), asyncio.Semaphore(_DELETES_AT_ONCE)

    async def delete(found: Found) -> bool:
        meta = found.stored.metadata
        async with room:
            with contextlib.suppress(NotFound, Conflict):  # One that changed since it was judged may be running now.
                await client.delete(
                    found.kind.resource, meta.name, namespace=meta.namespace, version=meta.resource_version
                )
                return True
        return False

    old = [
        (found, job)
        for found, job in await _select(client, sieve, replicas=False)
        if (now - (job.ended_at or job.created_at or now)).total_seconds() >= older_than
    ]
    gone = [True] * len(old) if dry_run else await asyncio.gather(*(delete(found) for found, _ in old))
    return [job for (_, job), is_gone in zip(old, gone, strict=True) if is_gone]


async def _select(client: Client, sieve: Sieve, *, replicas: bool) -> list[tuple[Found, JobInfo]]:
    queues, listed = await asyncio.gather(
        usual_queues(client, sieve.namespace),
        from_each(sieve.kinds, lambda kind: client.list_quickly(kind.resource, sieve.selection, into=JobObject)),
        return_exceptions=True,
    )
    if isinstance(listed, Forbidden):
        raise _not_allowed(sieve.namespace, listed)
    if isinstance(listed, BaseException):
        raise listed
    if isinstance(queues, BaseException):
        raise queues
    pods = await _pods_by_job(client, sieve.namespace) if replicas else None
    selected = []
    for found in oldest_first(listed):
        meta = found.stored.metadata
        job = describe(found, None if pods is None else pods[meta.uid], usual_queue=queues.get(meta.namespace))
        if sieve.passes(job):
            selected.append((found, job))
    return selected


async def _pods_by_job(client: Client, namespace: str | None) -> dict[str, list[ReplicaPod]]:
    pods = await client.list(PODS, Selection(namespace, f"{JOB_UID_LABEL},{ROLE_LABEL}"), into=ReplicaPod)
    by_job = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod.replica):
        by_job[pod.metadata.labels[JOB_UID_LABEL]].append(pod)
    return by_job


def _not_allowed(namespace: str | None, refusal: Forbidden) -> Forbidden:
    if refusal.hint:
        return refusal
    where = f"in namespace {namespace}" if namespace else "in all namespaces"
    return Forbidden(f"You may not list jobs {where}.", "Name your own namespace with -n. See also: drover whoami")


def _items(given: Iterable[str] | None) -> list[str]:
    """Each may itself be a list with commas, as on a command line."""
    words = [given] if isinstance(given, str) else given or ()
    return [item.strip() for word in words for item in word.split(",") if item.strip()]


def _state_named(written: str) -> State:
    try:
        return State(written.capitalize())
    except ValueError:
        hint = f"{suggestion(written, State)} The states are {', '.join(State)}."
        raise InvalidInput(f"{written!r} is not a state of a job.", hint.lstrip()) from None
