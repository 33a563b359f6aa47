"""Runs commands inside a job's replicas."""

import shlex
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from drover.errors import Conflict, Forbidden, InvalidInput, NotFound
from drover.kube import exec as pod_exec
from drover.kube.client import Client
from drover.kube.exec import NoSuchProgram, Sink, Size
from drover.model.progress import State
from drover.objects.jobpods import MAIN_CONTAINER_ANNOTATION
from drover.sdk.jobs import Found, describe, replica_named
from drover.sdk.logs import Choice
from drover.sdk.replicas import ReplicaPod
from drover.sdk.watching import JobWatch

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
    sizes: AsyncIterator[Size] | None = None  # With these the command has a terminal, and all it prints is stdout.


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
        """Returns the exit code. With no command, it joins the container's own."""
        words = ["sh", "-c", command] if isinstance(command, str) else command
        if words is not None and not words:
            raise InvalidInput("There is no command to run.")
        meta = self.pod.metadata
        starting = pod_exec.start(
            self._client,
            meta.name,
            words,
            namespace=meta.namespace,
            container=self.container,
            stdin=streams.stdin is not None,
            terminal=streams.sizes is not None,
        )
        try:
            async with starting as session:
                return await session.communicate(streams.stdin, streams.stdout, streams.stderr, streams.sizes)
        except Forbidden as error:
            raise error if error.hint else not_allowed("attach" if words is None else "exec", meta.namespace) from None
        except NoSuchProgram:
            program = (words or [""])[0]
            hint = f"For a line of shell: sh -c {shlex.quote(program)}" if " " in program else ""
            raise NotFound(f"The image of {self.replica} has no program {program!r}.", hint) from None

    async def run(self, command: Command, stdin: bytes | AsyncIterator[bytes] | None = None) -> Outcome:
        out, err = bytearray(), bytearray()
        feed = _once(stdin) if isinstance(stdin, bytes) else stdin
        code = await self.stream(command, Streams(stdout=into(out), stderr=into(err), stdin=feed))
        return Outcome(code, bytes(out), bytes(err))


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
