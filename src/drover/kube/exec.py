"""Runs a command in a pod, or joins its main one, over the WebSocket protocol that kubectl uses."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from urllib.parse import quote, urlencode

import aiohttp
from msgspec import field

from drover.errors import DroverError, Unreachable
from drover.kube.client import Client, decode
from drover.objects.meta import Wire

Sink = Callable[[bytes], Awaitable[None]]
Size = tuple[int, int]
"""Of a terminal: columns, then rows."""

_PROTOCOL = "v5.channel.k8s.io"  # The first that can close a command's input.
_STDIN, _STDOUT, _STDERR, _RESULT, _RESIZE, _CLOSE = b"\x00", b"\x01", b"\x02", b"\x03", b"\x04", b"\xff"
_NO_PROGRAM = re.compile(r'exec: ".*": (executable file not found|stat .*no such file)')
_PING_SECONDS = 20  # Load balancers drop a quiet connection, and a rank may be quiet for days.


class NoSuchProgram(DroverError):
    """The container's image lacks it."""


class _Cause(Wire):
    reason: str = ""
    message: str = ""


class _Details(Wire):
    causes: list[_Cause] = field(default_factory=list)


class _Result(Wire):
    status: str = ""
    message: str = ""
    details: _Details = field(default_factory=_Details)


class Session:
    """A command that has been started."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, pod: str) -> None:
        self._socket, self._pod = socket, pod

    async def communicate(
        self, stdin: AsyncIterator[bytes] | None, stdout: Sink, stderr: Sink, sizes: AsyncIterator[Size] | None = None
    ) -> int:
        """Returns its exit code. A slow sink slows the command down, so nothing piles up here."""
        helpers = [asyncio.create_task(keep_alive(self._socket))]
        if sizes is not None:
            helpers.append(asyncio.create_task(self._resize(sizes)))
        if stdin is not None:
            helpers.append(asyncio.create_task(self._feed(stdin)))
        try:
            return _exit_code(await self._drain({_STDOUT: stdout, _STDERR: stderr}), self._pod)
        finally:
            for helper in helpers:
                helper.cancel()
            await asyncio.gather(*helpers, return_exceptions=True)

    async def _resize(self, sizes: AsyncIterator[Size]) -> None:
        async for columns, rows in sizes:
            await self._socket.send_bytes(_RESIZE + b'{"Width":%d,"Height":%d}' % (columns, rows))

    async def _feed(self, stdin: AsyncIterator[bytes]) -> None:
        async for chunk in stdin:
            await self._socket.send_bytes(_STDIN + chunk)
        await self._socket.send_bytes(_CLOSE + _STDIN)

    async def _drain(self, sinks: dict[bytes, Sink]) -> bytes:
        result = b""
        async for message in self._socket:
            if message.type is not aiohttp.WSMsgType.BINARY:
                break
            channel, data = message.data[:1], message.data[1:]
            if channel == _RESULT:
                result += data
            elif data and channel in sinks:
                await sinks[channel](data)
        return result


@contextlib.asynccontextmanager
async def start(
    client: Client,
    pod: str,
    command: Sequence[str] | None,
    *,
    namespace: str,
    container: str,
    stdin: bool,
    terminal: bool = False,
) -> AsyncIterator[Session]:
    """Without a command, it joins the container's own. A terminal has one output, which comes as stdout.

    If entering fails, the command was refused or never sent. Leaving early does not end it.
    """
    streams = ["stdout", "tty" if terminal else "stderr", *["stdin"] * stdin]
    params = [("container", container), *((name, "true") for name in streams)]
    params += [("command", word) for word in command or ()]
    query = urlencode(params, quote_via=quote, errors="surrogateescape")
    path = f"{pod_path(namespace, pod)}/{'attach' if command is None else 'exec'}?{query}"
    async with client.transport.websocket(path, _PROTOCOL) as socket:
        yield Session(socket, pod)


def pod_path(namespace: str, pod: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace, safe='')}/pods/{quote(pod, safe='')}"


async def keep_alive(socket: aiohttp.ClientWebSocketResponse) -> None:
    while True:
        await asyncio.sleep(_PING_SECONDS)
        await socket.ping()


def _exit_code(answer: bytes, pod: str) -> int:
    if not answer:
        raise Unreachable(f"The connection to pod {pod} broke before its command ended.")
    result = decode(answer, _Result)
    if result.status == "Success":
        return 0
    for cause in result.details.causes:
        if cause.reason == "ExitCode" and cause.message.isdecimal():
            return int(cause.message)
    if _NO_PROGRAM.search(result.message):
        raise NoSuchProgram(f"The command could not run in pod {pod}: {result.message}")
    raise DroverError(f"The command could not run in pod {pod}: {result.message}")
