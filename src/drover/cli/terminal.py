"""Joins this process's streams, and its terminal if it has one, to a command in a replica."""

import asyncio
import contextlib
import os
import re
import signal
import sys
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import BinaryIO

import click

from drover.cli.following import narrating
from drover.cli.output import note
from drover.sdk import AsyncClient, JobInfo, Place, Streams

_SHELL = "if command -v bash >/dev/null; then exec bash; else exec sh; fi"
_DETACH = b"\x10\x11"  # Ctrl-P, Ctrl-Q, as in Docker.
_CHUNK_BYTES = 1 << 16
_RESIZE_SECONDS = 0.25
_COMMON_TERM = re.compile(r"(xterm|screen|tmux)(-256color)?|vt100|linux|dumb")


async def run(
    client: AsyncClient,
    job: JobInfo,
    command: Sequence[str] | None = None,
    *,
    replica: str | None = None,
    container: str | None = None,
    tty: bool | None = None,
) -> int:
    """Returns the exit code of the command, which by default is a shell. It has a terminal if we have one."""
    async with narrating(client, job):
        place = await client.enter(job, replica=replica, container=container)
    tty = _on_terminal() if tty is None else tty
    return await _join(place, command or _shell(tty), stdin=_input(), tty=tty)


async def join_main(client: AsyncClient, job: JobInfo, *, replica: str | None, container: str | None) -> int:
    async with narrating(client, job):
        place = await client.enter(job, replica=replica, container=container)
    takes_input, has_terminal = place.own_streams
    tty, detached = takes_input and has_terminal and _on_terminal(), asyncio.Event()
    if tty:
        note(f"Joined {place.replica}. Press Enter for a prompt, and Ctrl-P Ctrl-Q to leave it running.")
    elif not takes_input:
        note(f"{place.replica} takes no input, as its container has no `stdin: true`. Its output follows.")
    keys = _until_detached(_input(), detached) if tty else _input() if takes_input else None
    joining = asyncio.create_task(_join(place, None, stdin=keys, tty=tty))
    leaving = asyncio.create_task(detached.wait())
    try:
        await asyncio.wait((joining, leaving), return_when=asyncio.FIRST_COMPLETED)
        return joining.result() if joining.done() else 0
    finally:
        joining.cancel()
        leaving.cancel()
        await asyncio.gather(joining, leaving, return_exceptions=True)


async def _join(place: Place, command: Sequence[str] | None, *, stdin: AsyncIterator[bytes] | None, tty: bool) -> int:
    async def out(data: bytes) -> None:
        _write(sys.stdout.buffer, data)

    async def err(data: bytes) -> None:
        _write(sys.stderr.buffer, data)

    with _raw() if tty and sys.stdin.isatty() else contextlib.nullcontext(), _caught(command is not None) as signals:
        streams = Streams(stdin=stdin, stdout=out, stderr=err, sizes=_sizes if tty else None, signals=signals)
        return await place.stream(command, streams)


@contextlib.contextmanager
def _caught(pass_interrupt: bool) -> Iterator[AsyncIterator[str]]:
    """The first Ctrl-C is for the command. A second, or being told to end, ends us in good order, which hangs it up."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    interrupted = asyncio.Event()
    assert task is not None

    def handle(number: int) -> None:
        if number == signal.SIGINT and pass_interrupt and not interrupted.is_set():
            interrupted.set()
        else:
            stopped_by.append(number)
            task.cancel()

    async def interrupts() -> AsyncIterator[str]:
        await interrupted.wait()
        yield "INT"

    stopped_by: list[int] = []
    stops = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    usual = {
        each: signal.signal(each, lambda number, _: loop.call_soon_threadsafe(handle, number))
        for each in stops
        if signal.getsignal(each) is not signal.SIG_IGN
    }
    try:
        yield interrupts()
    except asyncio.CancelledError:
        if not stopped_by:
            raise
        task.uncancel()
        raise click.exceptions.Exit(128 + stopped_by[0]) from None
    finally:
        for each, handler in usual.items():
            signal.signal(each, handler)


def _on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _shell(tty: bool) -> list[str]:
    """An image knows few terminals, so a rare one goes as the kind that all of them imitate."""
    term = os.environ.get("TERM", "")
    term = term if _COMMON_TERM.fullmatch(term) else "xterm-256color"
    return ["sh", "-c", f"export TERM={term}; {_SHELL}" if tty else _SHELL]


def _write(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()


async def _input() -> AsyncIterator[bytes]:
    """A thread reads, since an event loop can wait neither on a file nor on Windows' console."""
    loop, wanted = asyncio.get_running_loop(), threading.Semaphore(0)
    chunks: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        while wanted.acquire():
            try:
                chunk = os.read(0, _CHUNK_BYTES)
            except OSError:
                chunk = b""
            with contextlib.suppress(RuntimeError):  # The command has ended, and the loop with it.
                loop.call_soon_threadsafe(chunks.put_nowait, chunk)

    threading.Thread(target=read, daemon=True).start()
    while True:
        wanted.release()
        if not (chunk := await chunks.get()):
            return
        yield chunk


async def _until_detached(keys: AsyncIterator[bytes], detached: asyncio.Event) -> AsyncIterator[bytes]:
    held = b""
    async for chunk in keys:
        typed, leaves, _ = (held + chunk).partition(_DETACH)
        held = _DETACH[:1] if typed.endswith(_DETACH[:1]) and not leaves else b""
        yield typed.removesuffix(held)
        if leaves:
            break
    detached.set()
    await asyncio.Future()  # To end would close the command's input.


async def _sizes() -> AsyncIterator[tuple[int, int]]:
    """Windows has no signal for a resize, so this also looks now and then."""
    resized, last = asyncio.Event(), None
    if sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, resized.set)
    while True:
        resized.clear()
        with contextlib.suppress(OSError):
            if (size := os.get_terminal_size()) != last:
                last = size
                yield size.columns, size.lines
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(resized.wait(), _RESIZE_SECONDS)


if sys.platform == "win32":

    @contextlib.contextmanager
    def _raw() -> Iterator[None]:
        import ctypes

        kernel = ctypes.windll.kernel32
        keys, screen = (ctypes.c_void_p(kernel.GetStdHandle(number)) for number in (-10, -11))
        keys_before, screen_before = ctypes.c_ulong(), ctypes.c_ulong()
        kernel.GetConsoleMode(keys, ctypes.byref(keys_before))
        kernel.GetConsoleMode(screen, ctypes.byref(screen_before))
        kernel.SetConsoleMode(keys, 0x200)  # ENABLE_VIRTUAL_TERMINAL_INPUT alone: no echo, lines or Ctrl-C.
        kernel.SetConsoleMode(screen, screen_before.value | 0x4)  # ENABLE_VIRTUAL_TERMINAL_PROCESSING
        try:
            yield
        finally:
            kernel.SetConsoleMode(keys, keys_before)
            kernel.SetConsoleMode(screen, screen_before)

else:

    @contextlib.contextmanager
    def _raw() -> Iterator[None]:
        """Every key goes to the replica, Ctrl-C too."""
        import termios
        import tty

        before = termios.tcgetattr(0)
        tty.setraw(0, termios.TCSADRAIN)  # Keys typed ahead are kept.
        try:
            yield
        finally:
            with contextlib.suppress(termios.error):  # It has hung up.
                termios.tcsetattr(0, termios.TCSADRAIN, before)
