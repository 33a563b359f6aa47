"""Serves a port of a job on this machine. Each connection finds its pod anew, so a restart breaks only those open."""

import asyncio
import contextlib
import errno
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from drover.errors import Conflict, DroverError, InvalidInput, NotFound
from drover.kinds.addons import tensorboard
from drover.kinds.addons.companions import COMPANION_LABEL
from drover.kube import tunnel
from drover.kube.client import Client, Selection
from drover.objects.jobpods import JOB_UID_LABEL
from drover.objects.meta import Meta, Wire
from drover.objects.resources import PODS, SERVICES
from drover.sdk.entering import enter, not_allowed
from drover.sdk.jobs import Found
from drover.sdk.namespaces import may
from drover.sdk.replicas import ReplicaPod
from drover.sdk.watching import JobWatch

LOOPBACK = "127.0.0.1"
_LOOK_SECONDS = 0.5

OnError = Callable[[DroverError], object]


@dataclass(frozen=True, kw_only=True)
class Forward:
    host: str
    port: int
    remote_port: int

    @property
    def url(self) -> str:
        return _url(LOOPBACK if self.host in ("0.0.0.0", "::") else self.host, self.port)


@dataclass(frozen=True)
class Listener:
    host: str = LOOPBACK
    port: int | None = None  # By default the remote one, or any if that is taken.
    on_error: OnError | None = None  # Told why a connection failed.


def forward_replica(
    client: Client, found: Found, port: int, replica: str | None, listener: Listener
) -> contextlib.AbstractAsyncContextManager[Forward]:
    async def locate() -> Meta:
        return (await enter(client, found, replica, None)).pod.metadata

    return _forward(client, locate, port, listener)


def forward_tensorboard(
    client: Client, found: Found, listener: Listener
) -> contextlib.AbstractAsyncContextManager[Forward]:
    async def locate() -> Meta:
        _service_of(found)
        async with JobWatch(client, found, with_pods=False) as watch:
            while not watch.is_deleted:
                if pod := next((pod for pod in await viewers(client, found) if pod.is_ready), None):
                    return pod.metadata
                await asyncio.sleep(_LOOK_SECONDS)
        raise NotFound(f"Job {found.stored.metadata.name} was deleted, and its TensorBoard with it.")

    return _forward(client, locate, tensorboard.PORT, listener)


class _Port(Wire):
    node_port: int = 0


class _ServiceSpec(Wire):
    ports: list[_Port]


class _Service(Wire):
    spec: _ServiceSpec


async def tensorboard_url(client: Client, found: Found) -> str | None:
    """Where it is served on a node's own address. None unless it has a NodePort, and its pod a node."""
    meta = found.stored.metadata
    with contextlib.suppress(NotFound):
        service = await client.get(SERVICES, _service_of(found), namespace=meta.namespace, into=_Service)
        host = next((pod.status.host_ip for pod in await viewers(client, found) if pod.status.host_ip), "")
        if host and (port := service.spec.ports[0].node_port):
            return _url(host, port)
    return None


@contextlib.asynccontextmanager
async def _forward(
    client: Client, locate: Callable[[], Awaitable[Meta]], port: int, listener: Listener
) -> AsyncIterator[Forward]:
    if not 0 < port < 65536 or not 0 <= (listener.port or 0) < 65536:
        raise InvalidInput("A port is a number from 1 to 65535.")
    connections: set[asyncio.Task[None]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                pod = await locate()
                await tunnel.carry(client, pod.name, port, reader, writer, namespace=pod.namespace)
            except DroverError as error:
                if listener.on_error:
                    listener.on_error(error)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(serve(reader, writer)))
        task.add_done_callback(connections.discard)

    namespace = (await locate()).namespace
    if not await may(client, namespace, "port-forward"):  # Or else only the first connection would find out.
        raise not_allowed("portforward", namespace)
    server = await _listen(accept, listener, port)
    try:
        yield Forward(host=listener.host, port=server.sockets[0].getsockname()[1], remote_port=port)
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _listen(
    accept: Callable[[asyncio.StreamReader, asyncio.StreamWriter], None], listener: Listener, remote_port: int
) -> asyncio.Server:
    if listener.port is None:
        with contextlib.suppress(OSError):
            return await asyncio.start_server(accept, listener.host, remote_port)
    try:
        return await asyncio.start_server(accept, listener.host, listener.port or 0)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Conflict(f"Port {listener.port} of this machine is taken.", "Choose another, or 0 for any.") from None
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "it is no address of this machine"
        raise InvalidInput(f"Cannot listen on {listener.host}, port {listener.port or 0}: {why.lower()}.") from None


def _service_of(found: Found) -> str:
    meta = found.stored.metadata
    if (name := tensorboard.service_name(meta)) is None:
        hint = f"Submit it with --tensorboard, or with the annotation {tensorboard.LOG_PATH}."
        raise NotFound(f"Job {meta.name} has no TensorBoard.", hint)
    return name


async def viewers(client: Client, found: Found) -> list[ReplicaPod]:
    meta = found.stored.metadata
    labels = f"{JOB_UID_LABEL}={meta.uid},{COMPANION_LABEL}=tensorboard"
    return await client.list(PODS, Selection(meta.namespace, labels), into=ReplicaPod)


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
