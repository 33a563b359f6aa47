"""Carries one TCP connection to a port of a pod, over a WebSocket of the API server."""

import asyncio

import aiohttp

from drover.errors import Unreachable
from drover.kube.client import Client
from drover.kube.exec import keep_alive, pod_path

_PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = b"\x00", b"\x01"
_CHUNK_BYTES = 1 << 16
# The protocol cannot say that one side has finished sending, so the other is heard out until it is this quiet.
_LINGER_SECONDS = 10.0


async def carry(
    client: Client, pod: str, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, namespace: str
) -> None:
    """Returns when either side is done. Unreachable if the pod refuses the connection."""
    async with client.transport.websocket(f"{pod_path(namespace, pod)}/portforward?ports={port}", _PROTOCOL) as socket:
        heard = asyncio.Event()
        sending = asyncio.create_task(_send(reader, socket, heard))
        receiving = asyncio.create_task(_receive(socket, writer, heard))
        tasks = (sending, receiving, asyncio.create_task(keep_alive(socket)))
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            _, complaint, _ = await asyncio.gather(*tasks, return_exceptions=True)
    if isinstance(complaint, str) and "connection refused" in complaint:
        raise Unreachable(f"Nothing listens on port {port} of pod {pod}.")
    if isinstance(complaint, str) and complaint:
        raise Unreachable(f"The connection to port {port} of pod {pod} broke: {complaint}")


async def _send(reader: asyncio.StreamReader, socket: aiohttp.ClientWebSocketResponse, heard: asyncio.Event) -> None:
    while chunk := await reader.read(_CHUNK_BYTES):
        await socket.send_bytes(_DATA + chunk)
    while True:
        heard.clear()
        try:
            await asyncio.wait_for(heard.wait(), _LINGER_SECONDS)
        except TimeoutError:
            return


async def _receive(socket: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter, heard: asyncio.Event) -> str:
    """Returns the kubelet's complaint, if it has one."""
    opened: set[bytes] = set()
    async for message in socket:
        if message.type is not aiohttp.WSMsgType.BINARY:
            break
        channel, data = message.data[:1], message.data[1:]
        if channel not in opened:
            opened.add(channel)
            data = data[2:]  # Each channel first names its port.
        if data and channel == _ERROR:
            return str(data.decode(errors="replace"))
        if data:
            heard.set()
            writer.write(data)
            await writer.drain()
    return ""
