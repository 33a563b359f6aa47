"""Runs commands inside a job's replicas."""

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from drover.errors import Conflict, DroverError, Forbidden, InvalidInput, NotFound
from drover.kube import exec as pod_exec
from drover.kube.client import Client
from drover.kube.exec import NoSuchProgram, Sink, Size
from drover.model.progress import State
from drover.objects.jobpods import MAIN_CONTAINER_ANNOTATION
from drover.sdk.jobs import Found, describe, replica_named
from drover.sdk.logs import Choice
from drover.sdk.replicas import ReplicaPod
from drover.sdk.watching import JobWatch

_ANNOUNCE = 'if command -v "$1" >/dev/null; then echo $$; exec "$@"; fi; echo'
_KILL = 'kill -s "$1" -- "-$2" 2>/dev/null || kill "-$1" "-$2" 2>/dev/null || kill -s "$1" "$2"'  # Shells differ.
_SIGNAL_SECONDS = 10

Command = str | Sequence[str]
"""A program and its arguments, or one line for `sh`."""


class Outcome(NamedTuple):
    exit_code: int
    stdout: bytes
    stderr: bytes


@dataclass(frozen=True, kw_only=True)
class Streams:
    stdout: Sink
    stderr: Sink
    stdin: AsyncIterator[bytes] | None = None
    sizes: Callable[[], AsyncIterator[Size]] | None = None  # With it there is a terminal, and all output is stdout.
    signals: AsyncIterator[str] | None = None  # Such as INT, for the command and its children.


class _Announced:
    """Takes the process ID off the start of what a command prints, and holds its input back until then."""

    def __init__(self, streams: Streams) -> None:
        self.pid: int | None = None
        self.known = asyncio.Event()
        self._line, self._sink = b"", streams.stdout
        self.streams = replace(streams, stdout=self._take, stdin=streams.stdin and self._held(streams.stdin))

    async def _take(self, data: bytes) -> None:
        if not self.known.is_set():
            self._line, complete, data = (self._line + data).partition(b"\n")
            if complete:
                self.pid = int(self._line) if self._line.strip().isdigit() else None
                self.known.set()
        if data:
            await self._sink(data)

    async def _held(self, stdin: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        await self.known.wait()
        async for chunk in stdin:
            yield chunk


@dataclass(frozen=True)
class Place:
    """A container that is running."""

    _client: Client
    pod: ReplicaPod
    container: str

    @property
    def replica(self) -> str:
        return str(self.pod.replica)

    @property
    def own_streams(self) -> tuple[bool, bool]:
        """Whether its own command takes input, and whether that has a terminal."""
        return next(((c.stdin, c.tty) for c in self.pod.spec.containers if c.name == self.container), (False, False))

    async def stream(self, command: Command | None, streams: Streams) -> int:
        """Returns the exit code. With no command, it joins the container's own.

        A command that is left before its end is hung up on, as by a closed terminal, if the image has `sh`.
        """
        if command is None:
            return await self._communicate(None, streams)
        if not (words := ["sh", "-c", command] if isinstance(command, str) else command):
            raise InvalidInput("There is no command to run.")
        try:
            code = await self._with_signals(words, streams)
        except NoSuchProgram:
            code = None
            with contextlib.suppress(NoSuchProgram):
                code = await self._communicate(words, streams)
        if code is None:
            hint = f"For a line of shell: sh -c {shlex.quote(words[0])}" if " " in words[0] else ""
            raise NotFound(f"The image of {self.replica} has no program {words[0]!r}.", hint)
        return code

    async def run(self, command: Command, stdin: bytes | None = None) -> Outcome:
        out, err = bytearray(), bytearray()
        feed = None if stdin is None else _once(stdin)
        code = await self.stream(command, Streams(stdout=into(out), stderr=into(err), stdin=feed))
        return Outcome(code, bytes(out), bytes(err))

    async def _with_signals(self, words: Sequence[str], streams: Streams) -> int | None:
        """Kubernetes passes no signal, so a second command sends each. None if there is no such program."""
        process = _Announced(streams)

        async def pass_signals() -> None:
            await process.known.wait()
            if streams.signals and process.pid is not None:
                async for name in streams.signals:
                    await self._signal(process.pid, name)

        passing = asyncio.create_task(pass_signals())
        try:
            code = await self._communicate(["sh", "-c", _ANNOUNCE, "sh", *words], process.streams)
        except BaseException:
            if process.pid is not None:
                await self._signal(process.pid, "HUP")
            raise
        finally:
            passing.cancel()
        return None if process.pid is None and process.known.is_set() else code

    async def _signal(self, pid: int, name: str) -> None:
        ignored = into(bytearray())
        with contextlib.suppress(DroverError, TimeoutError):
            async with asyncio.timeout(_SIGNAL_SECONDS):
                await self._communicate(
                    ["sh", "-c", _KILL, "sh", name, str(pid)], Streams(stdout=ignored, stderr=ignored)
                )

    async def _communicate(self, words: Sequence[str] | None, streams: Streams) -> int:
        meta, sizes = self.pod.metadata, streams.sizes and streams.sizes()
        starting = pod_exec.start(
            self._client,
            meta.name,
            words,
            namespace=meta.namespace,
            container=self.container,
            stdin=streams.stdin is not None,
            terminal=sizes is not None,
        )
        try:
            async with starting as session:
                return await session.communicate(streams.stdin, streams.stdout, streams.stderr, sizes)
        except Forbidden as error:
            raise error if error.hint else not_allowed("attach" if words is None else "exec", meta.namespace) from None


async def enter(client: Client, found: Found, replica: str | None, container: str | None) -> Place:
    async with JobWatch(client, found, with_pods=True) as watch:
        while (place := running_place(client, watch, replica, container)) is None:
            await watch.news()
        return place


def running_place(client: Client, watch: JobWatch, replica: str | None, container: str | None) -> Place | None:
    """None if it is yet to run, and Conflict if it never will. By default, the first replica that has not ended."""
    found = watch.job()
    job, spec = describe(found), found.job()
    pods = {str(pod.replica): pod for pod in watch.pods.values() if pod.attempt == job.attempt and not pod.is_leaving}
    if job.state.ended:
        raise Conflict(f"Job {job.name} has ended, so nothing of it runs.", f"Its logs remain: drover logs {job.name}")
    if job.state is State.SUSPENDED:
        raise Conflict(f"Job {job.name} is suspended, so nothing of it runs.", f"To go on: drover resume {job.name}")
    done = {name for name, pod in pods.items() if pod.status.phase == "Succeeded"}
    if replica is None:
        name = next((each for each in map(str, spec.members() if spec else ()) if each not in done), None)
    elif (name := replica_named(found, replica)) in done:
        raise Conflict(f"Replica {name} has ended.", f"Its log remains: drover logs {job.name} -r {name}")
    if name is None or (pod := pods.get(name)) is None:
        return None
    if pod.status.container_statuses:
        Choice(container=container).check_container([pod])
    container = container or pod.metadata.annotations.get(MAIN_CONTAINER_ANNOTATION, "")
    status = next((each for each in pod.status.all_containers if each.name == container), None)
    if status and status.state.terminated and pod.has_started and status in pod.status.init_container_statuses:
        raise Conflict(f"Container {container} of {name} has ended.")
    return Place(client, pod, container) if status and status.state.running else None


def not_allowed(subresource: str, namespace: str) -> Forbidden:
    hint = f"That takes rights on pods/{subresource}, which Kubernetes' role `edit` gives."
    return Forbidden(f"You may not reach into the pods of namespace {namespace}.", hint)


def into(buffer: bytearray) -> Sink:
    async def add(data: bytes) -> None:
        buffer.extend(data)

    return add


async def _once(data: bytes) -> AsyncIterator[bytes]:
    for start in range(0, len(data), 1 << 16):
        yield data[start : start + (1 << 16)]
