"""The logs of a job's replicas as they stand, merged by time."""

import asyncio
import contextlib
import heapq
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from drover.errors import Forbidden, InvalidInput, NotFound, Unreachable
from drover.kube.client import Client
from drover.model.progress import State
from drover.objects.jobpods import JobPod
from drover.objects.jobs import JobObject
from drover.objects.loglines import read_line
from drover.objects.meta import timestamp
from drover.objects.resources import CONFIG_MAPS
from drover.objects.tails import SavedTails
from drover.sdk.jobs import Found, describe, pods_of, replica_named


@dataclass(frozen=True, slots=True)
class LogLine:
    replica: str
    text: str
    timestamp: str  # RFC 3339, by the node's clock.
    attempt: int
    container: str | None = None  # Set for any but the replica's main container.


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Which logs to read."""

    replica: str | None = None
    container: str | None = None  # By default the main one, and any init container that has failed.
    tail: int | None = None
    since: datetime | None = None

    def within(self, found: Found) -> Self:
        """With the replica under its proper name. NotFound if the job has no such."""
        return self if self.replica is None else replace(self, replica=replica_named(found, self.replica))

    def check_container(self, pods: Iterable[JobPod]) -> None:
        names = {each.name for pod in pods for each in pod.status.all_containers}
        if self.container is not None and names and self.container not in names:
            raise NotFound(
                f"The job's pods have no container {self.container}.", f"They have {', '.join(sorted(names))}."
            )

    def covers(self, replica: str) -> bool:
        return self.replica is None or self.replica.lower() == replica

    def containers(self, pod: JobPod) -> list[str]:
        """Those that have run, and so have a log."""
        if not self.covers(str(pod.replica)):
            return []
        initial = pod.status.init_container_statuses
        if self.container is not None:
            chosen = [each for each in initial + pod.status.container_statuses if each.name == self.container]
        else:
            failed = [each for each in pod.containers if each in initial and each.crashes]
            chosen = [*failed, *filter(None, [pod.main])]
        return [status.name for status in chosen if status.has_run]

    def params(self) -> dict[str, str]:
        params = {} if self.tail is None else {"tailLines": str(self.tail)}
        return params | ({"sinceTime": timestamp(self.since)} if self.since else {})


async def read_logs(client: Client, found: Found, choice: Choice) -> AsyncGenerator[LogLine, None]:
    """A replica whose kubelet does not answer hides no other: the error comes after all that could be read."""
    pods = await pods_of(client, found)
    choice.check_container(pods)
    unread: dict[str, Unreachable] = {}

    async def read(pod: JobPod, container: str) -> AsyncGenerator[LogLine, None]:
        try:
            async with contextlib.aclosing(_read_runs(client, pod, container, choice)) as lines:
                async for line in lines:
                    yield line
        except Unreachable as error:
            unread[f"{pod.replica} on {pod.spec.node_name}"] = error

    async with contextlib.aclosing(
        _merged([read(pod, name) for pod in pods for name in choice.containers(pod)])
    ) as lines:
        async for line in lines:
            yield line
    if unread:
        raise Unreachable(f"Cannot read the log of {', '.join(unread)}.", next(iter(unread.values())).message)


async def or_saved(
    client: Client, found: Found, choice: Choice, lines: AsyncGenerator[LogLine, None]
) -> AsyncGenerator[LogLine, None]:
    """The lines; and if the job has failed, what was saved of each replica whose own log has gone with its pod."""
    heard = set()
    async with contextlib.aclosing(lines):
        async for line in lines:
            heard.add(line.replica)
            yield line
    with contextlib.suppress(NotFound, Forbidden):
        meta = found.stored.metadata
        latest = Found(
            found.kind, await client.get(found.kind.resource, meta.name, namespace=meta.namespace, into=JobObject)
        )
        job = describe(latest)
        if job.uid == meta.uid and job.state is State.FAILED and choice.container is None:
            for line in await read_saved(client, latest, choice, job.attempt):
                if line.replica not in heard:
                    yield line


async def read_saved(client: Client, found: Found, choice: Choice, attempt: int) -> list[LogLine]:
    """What the operator kept of an attempt each time that a replica of it was lost."""
    job = describe(found)
    failures = [each for each in (*job.earlier_failures, job.first_failure) if each is not None and each.logs]
    names = list(dict.fromkeys(each.logs for each in failures if each.attempt == attempt))
    if not names:
        kept = ", ".join(map(str, sorted({each.attempt for each in failures}))) or "none"
        raise NotFound(
            f"No logs are saved of attempt {attempt} of job {job.name}.", f"Attempts with saved logs: {kept}."
        )
    tails: dict[str, list[tuple[str, str]]] = {}
    for name in names:  # One for each restart in place. The tails of a replica that ran on overlap.
        with contextlib.suppress(*(() if name == names[-1] else (NotFound,))):
            saved = await client.get(CONFIG_MAPS, name, namespace=job.namespace, into=SavedTails)
            for replica in filter(choice.covers, saved.data):
                seen = set(tails.setdefault(replica, []))
                tails[replica] += [line for line in saved.lines(replica) if line not in seen]
    lines = []
    for replica, tail in tails.items():
        start = 0 if choice.tail is None else max(len(tail) - choice.tail, 0)
        lines += [LogLine(replica, text, stamp, attempt) for stamp, text in tail[start:]]
    since = timestamp(choice.since).removesuffix("Z") if choice.since else ""
    return sorted((line for line in lines if line.timestamp >= since), key=lambda line: line.timestamp)


async def read_container(
    client: Client, pod: JobPod, container: str, params: Mapping[str, str]
) -> AsyncGenerator[LogLine, None]:
    """Nothing, if the pod has gone or the kubelet no longer has that run."""
    params = {**params, "container": container, "timestamps": "true"}
    other = None if pod.main is not None and pod.main.name == container else container
    replica, attempt, stamp = str(pod.replica), pod.attempt, ""
    stream = client.log_lines(pod.metadata.name, namespace=pod.metadata.namespace, params=params)
    with contextlib.suppress(NotFound, InvalidInput):
        async with contextlib.aclosing(stream):
            async for raw in stream:
                line = read_line(raw)
                # A piece with no stamp continues a very long line; at the start, it is the kubelet's own error.
                if stamp := line.stamp or stamp:
                    yield LogLine(replica, line.text, stamp, attempt, other)


async def _read_runs(client: Client, pod: JobPod, container: str, choice: Choice) -> AsyncGenerator[LogLine, None]:
    """The kubelet also keeps the run before a restart in place. Until the next begins, it gives that one twice."""
    restarted = any(each.restart_count for each in pod.status.all_containers if each.name == container)
    read_until = ""
    for params in [{"previous": "true"}] * (restarted and choice.tail is None) + [{}]:
        seen = read_until
        async with contextlib.aclosing(read_container(client, pod, container, choice.params() | params)) as lines:
            async for line in lines:
                if line.timestamp > seen:
                    read_until = max(read_until, line.timestamp)
                    yield line


async def _merged(streams: Sequence[AsyncGenerator[LogLine, None]]) -> AsyncGenerator[LogLine, None]:
    """Holds one line of each stream at a time, however long the logs are."""
    heads: list[tuple[str, int, LogLine]] = []

    async def pull(index: int) -> None:
        if (line := await anext(streams[index], None)) is not None:
            heapq.heappush(heads, (line.timestamp, index, line))

    try:
        for outcome in await asyncio.gather(*map(pull, range(len(streams))), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        while heads:
            _, index, line = heapq.heappop(heads)
            yield line
            await pull(index)
    finally:
        for stream in streams:
            await stream.aclose()
