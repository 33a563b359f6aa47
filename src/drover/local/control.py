"""How commands on the host talk to the supervisor: a line of JSON each way, on a socket in the folder."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Awaitable, Callable
from typing import Literal

import msgspec

from drover.errors import Conflict, DroverError, Unreachable
from drover.local import power
from drover.local.home import Home
from drover.local.process import ProgramStatus

_SOCKET = "control.sock"
_ANSWER_SECONDS = 180


class Request(msgspec.Struct, frozen=True):
    action: Literal["status", "restart", "refresh-images", power.Action]
    program: str = ""
    node: str = ""


class Answer(msgspec.Struct, frozen=True):
    programs: list[ProgramStatus] = []
    nodes: dict[str, power.State] = {}
    error: str = ""
    hint: str = ""
    conflict: bool = False


def ask(home: Home, request: Request) -> Answer:
    # A socket's path holds 107 bytes, so go by way of the open folder.
    folder = os.open(home.run, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(_ANSWER_SECONDS)
            line.connect(f"/proc/self/fd/{folder}/{_SOCKET}")
            line.sendall(msgspec.json.encode(request) + b"\n")
            answer = msgspec.json.decode(line.makefile("rb").readline(), type=Answer)
    except (OSError, msgspec.DecodeError):
        raise Unreachable(
            "The cluster's supervisor does not answer. It may be starting or stopping.",
            "Try again, or see: drover cluster logs supervisor",
        ) from None
    finally:
        os.close(folder)
    if answer.error:
        raise (Conflict if answer.conflict else DroverError)(answer.error, answer.hint)
    return answer


async def serve(home: Home, handle: Callable[[Request], Awaitable[Answer]]) -> None:
    """Call it with the cluster's folder as the working one."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                reply = await handle(msgspec.json.decode(await reader.readline(), type=Request))
            except DroverError as error:
                reply = Answer(error=error.message, hint=error.hint, conflict=isinstance(error, Conflict))
            writer.write(msgspec.json.encode(reply) + b"\n")

    async with await asyncio.start_unix_server(answer, f"{home.run.name}/{_SOCKET}") as server:
        await server.serve_forever()
