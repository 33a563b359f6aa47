"""Serves one resource to the kubelet, and registers it again whenever the kubelet restarts."""

import asyncio
import contextlib
import re
import zlib
from collections.abc import Awaitable, Callable, Container, Sequence
from typing import NamedTuple, NoReturn

import grpc

from drover.agent.changes import Changes
from drover.agent.kubelet import protocol
from drover.agent.kubelet.checkpoint import read_checkpoint
from drover.agent.kubelet.folder import KUBELET_SOCKET, OWN_SOCKET_PREFIX, Folder
from drover.agent.vendor import Access
from drover.errors import DroverError
from drover.logs import Logger

SLOT_PREFIX = "slot-"
_LONGEST_NAME = 60  # A socket's whole path has at most 107 bytes.
_FIRST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 2.0
_REGISTER_SECONDS = 5.0
_CHANNEL = (
    ("grpc.default_authority", "localhost"),  # The kubelet refuses the default, which is the socket's path.
    ("grpc.use_local_subchannel_pool", 1),  # A new channel must not inherit the back-off of one that failed.
)

_Context = grpc.aio.ServicerContext[bytes, bytes]

log = Logger(__name__)


class Calls(NamedTuple):
    """Each takes the resource first, and refuses by raising a DroverError, which the kubelet shows on the pod."""

    allocate: Callable[[str, int], Awaitable[Access]]
    pre_start: Callable[[str, Sequence[str]], Awaitable[None]]


class Supply(NamedTuple):
    total: int
    healthy: int

    def slots(self, held: Container[str]) -> dict[str, bool]:
        """Whether each is healthy. Free ones fail first: a kubelet that restarts may fail a pod for holding another."""
        slots = [f"{SLOT_PREFIX}{number}" for number in range(self.total)]
        healthy = set(sorted(slots, key=lambda slot: slot not in held)[: self.healthy])
        return {slot: slot in healthy for slot in slots}


class Plugin:
    """Its device IDs are mere slots, one for each unit. The kubelet picks among them without knowing what the
    scheduler chose, and has been seen to give one to two pods, so they must never stand for particular cards.
    """

    def __init__(self, resource: str, supply: Supply, folder: Folder, calls: Calls) -> None:
        self._resource = resource
        self._supply = supply
        self._folder = folder
        self._socket = folder.path / _socket_name(resource)
        self._calls = calls
        self._sockets = folder.sockets  # It also announces that the kubelet's stream came or went.
        self._offers = Changes()
        self._streams = 0

    @property
    def serving(self) -> bool:
        return self._streams > 0

    def offer(self, supply: Supply) -> None:
        self._supply = supply
        self._offers.announce()

    async def run(self) -> NoReturn:
        while True:
            await self._serve_while_socket_lasts()

    async def _serve_while_socket_lasts(self) -> None:
        """A kubelet that starts deletes every socket in the folder."""
        server = grpc.aio.server(handlers=[self._service()])
        self._socket.unlink(missing_ok=True)
        server.add_insecure_port(f"unix:{self._socket}")
        await server.start()
        try:
            async with asyncio.TaskGroup() as tasks:
                registering = tasks.create_task(self._stay_registered())
                while (change := self._sockets.next()) and self._socket.exists():
                    await change.wait()
                registering.cancel()
        finally:
            await server.stop(None)

    async def _stay_registered(self) -> NoReturn:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            change = self._sockets.next()
            if self.serving:
                pause = _FIRST_PAUSE_SECONDS
                await change.wait()
            elif await self._register():
                await self._wait_for_stream()
            else:
                await change.wait(pause)
                # A new socket refuses connections for an instant, so start over with short pauses.
                pause = _FIRST_PAUSE_SECONDS if change.came else min(pause * 2, _LONGEST_PAUSE_SECONDS)

    async def _wait_for_stream(self) -> None:
        """To register twice would leave the kubelet with two streams, and it drops both when one ends."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_REGISTER_SECONDS):
                while (change := self._sockets.next()) and not self.serving:
                    await change.wait()

    async def _register(self) -> bool:
        request = protocol.write_registration(self._resource, self._socket.name)
        try:
            async with grpc.aio.insecure_channel(f"unix:{self._folder.path / KUBELET_SOCKET}", _CHANNEL) as channel:
                register: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(protocol.REGISTER)
                await register(request, timeout=_REGISTER_SECONDS)
        except grpc.aio.AioRpcError as error:
            report = log.debug if error.code() is grpc.StatusCode.UNAVAILABLE else log.warning
            report("cannot register with the kubelet", resource=self._resource, error=error.details())
            return False
        log.debug("registered with the kubelet", resource=self._resource)
        return True

    def _service(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            "GetDevicePluginOptions": self._unary(self._options),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self._list_and_watch),
            "Allocate": self._unary(self._allocate),
            "PreStartContainer": self._unary(self._pre_start),
        }
        return grpc.method_handlers_generic_handler(protocol.SERVICE, methods)

    def _unary(self, method: Callable[[bytes], Awaitable[bytes]]) -> "grpc.RpcMethodHandler[bytes, bytes]":
        async def answer(request: bytes, context: _Context) -> bytes:
            try:
                return await method(request)
            except DroverError as error:
                log.warning("refused the kubelet", call=method.__name__.strip("_"), why=error.message)
                await context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"{error.message} {error.hint}".strip())

        return grpc.unary_unary_rpc_method_handler(answer)

    async def _options(self, _: bytes) -> bytes:
        return protocol.write_options()

    async def _list_and_watch(self, _: bytes, context: _Context) -> NoReturn:
        self._count_stream(+1)
        try:
            sent = None
            while True:
                change = self._offers.next()
                if self._supply != sent:
                    sent = self._supply
                    await context.write(protocol.write_devices(sent.slots(self._held())))
                await change.wait()
        finally:
            self._count_stream(-1)

    def _held(self) -> set[str]:
        with contextlib.suppress(DroverError):  # `Allocate` reports it.
            allocations = read_checkpoint(self._folder.path) if self._supply.healthy < self._supply.total else []
            return {slot for each in allocations if each.resource == self._resource for slot in each.device_ids}
        return set()

    def _count_stream(self, step: int) -> None:
        self._streams += step
        self._sockets.announce()

    async def _allocate(self, request: bytes) -> bytes:
        containers = protocol.read_allocate(request)
        if len(containers) != 1:
            raise DroverError(f"The kubelet asked for {len(containers)} containers at once; Drover serves one a call.")
        return protocol.write_allocated(await self._calls.allocate(self._resource, len(containers[0])))

    async def _pre_start(self, request: bytes) -> bytes:
        await self._calls.pre_start(self._resource, protocol.read_pre_start(request))
        return b""


def _socket_name(resource: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]", "-", resource)
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 8]}{zlib.crc32(resource.encode()):08x}"
    return f"{OWN_SOCKET_PREFIX}{name}.sock"
