"""A program that the supervisor keeps running."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from drover.errors import DroverError, TimedOut
from drover.local import linux
from drover.local.namespaces import Namespaces
from drover.logs import Logger

_log = Logger(__name__)
_SERVE_SECONDS = 120
_GRACE_SECONDS = 2
_FAILURES_IN_A_ROW = 3
_STEADY_SECONDS = 10
_LOG_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str]
    serves: Callable[[], Awaitable[bool]]
    environment: dict[str, str] = field(default_factory=dict)


class ProgramStatus(msgspec.Struct, frozen=True):
    name: str
    serving: bool
    restarts: int


class Process:
    def __init__(self, program: Program, namespaces: Namespaces, log: Path, search_path: str) -> None:
        self._program = program
        self._namespaces = namespaces
        self._log = log
        self._environment = {"PATH": search_path, "GOGC": os.environ.get("GOGC", "100")} | program.environment
        self._child: subprocess.Popen[bytes] | None = None
        self._exits = 0
        self._quick_exits = 0

    async def keep_running(self) -> None:
        clock = asyncio.get_running_loop().time
        self._log.parent.mkdir(exist_ok=True)
        while True:
            started = clock()
            with self._log.open("ab") as output:
                self._child = child = await self._namespaces.run(self._spawn, output.fileno())
            await _exit_of(child)
            asked = self._child is None
            self._child = None
            self._exits += 1
            self._quick_exits = 0 if asked or clock() - started > _STEADY_SECONDS else self._quick_exits + 1
            _log.info("program ended", program=self._program.name, code=child.returncode, asked=asked)
            await asyncio.sleep(min(self._quick_exits**2 / 5, _STEADY_SECONDS))

    async def serving(self) -> None:
        """Return once it serves. Raise if it keeps dying, or takes too long."""
        name = self._program.name
        hint = f"See its whole log with: drover cluster logs {name}"
        earlier = self._exits
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SERVE_SECONDS):
                while not (await self.status()).serving:
                    if self._exits - earlier >= _FAILURES_IN_A_ROW:
                        raise DroverError(f"{name} keeps exiting:\n{log_tail(self._log)}", hint)
                    await asyncio.sleep(0.1)
                return
        raise TimedOut(f"{name} did not serve within {_SERVE_SECONDS} s:\n{log_tail(self._log)}", hint)

    async def restart(self) -> None:
        if child := self._child:
            self._child = None
            child.send_signal(signal.SIGTERM)
            # The API server would wait a minute for its watches to end.
            killer = asyncio.get_running_loop().call_later(_GRACE_SECONDS, child.kill)
            await _exit_of(child)
            killer.cancel()
        await self.serving()

    def note_power_loss(self) -> None:
        """Call it once `keep_running` is cancelled and the program is dead."""
        if child := self._child:
            self._child = None
            child.poll()

    async def status(self) -> ProgramStatus:
        serving = self._child is not None and await self._program.serves()
        return ProgramStatus(self._program.name, serving, self._exits)

    def trim_log(self) -> None:
        """Keep the newer half of a log that has grown too long. The program appends, so it needs no telling."""
        with contextlib.suppress(FileNotFoundError), self._log.open("r+b") as file:
            if file.seek(0, os.SEEK_END) > _LOG_BYTES:
                file.seek(-_LOG_BYTES // 2, os.SEEK_END)
                kept = file.read().partition(b"\n")[2]
                file.seek(0)
                file.write(kept)
                file.truncate()

    def _spawn(self, output: int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._program.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=self._environment
        )


def log_tail(log: Path, lines: int = 8) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 8192))
        return "\n".join(f"  {line[:300]}" for line in file.read().decode(errors="replace").splitlines()[-lines:])


async def _exit_of(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is not None:
        return
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()
    descriptor = linux.open_process(child.pid)
    loop.add_reader(descriptor, ended.set)
    try:
        await ended.wait()
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)
    child.wait()
