"""Runs a program of the node's own, with the node's libraries."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from subprocess import DEVNULL, PIPE, STDOUT

from drover.agent.vendor import DriverError, Host

Run = Callable[[Sequence[str]], Awaitable[str]]
"""Gives a command's output, or raises DriverError."""

FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_TIMEOUT_SECONDS = 20.0


async def run_on_node(host: Host, libraries: str, command: Sequence[str]) -> str:
    env = {"PATH": ":".join(FOLDERS), "LD_LIBRARY_PATH": libraries}
    try:
        process = await asyncio.create_subprocess_exec(
            "chroot", host.root, *command, env=env, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
        )
    except OSError as error:
        raise DriverError(f"Cannot run {command[0]} on the node: {error}") from None
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            output = (await process.communicate())[0].decode(errors="replace")
    except TimeoutError:
        raise DriverError(f"{command[0]} did not answer in {_TIMEOUT_SECONDS:g} s.") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        raise DriverError(f"{command[0]} failed: {output.strip()[:200]}")
    return output
