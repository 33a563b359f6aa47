"""A shell in a replica. It opens on a click, so that no link can open one."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, TypeVar

import htpy as h
from nicegui import ui

from drover.console.job.subject import Subject
from drover.console.markup import action, empty, problem
from drover.console.region import Region
from drover.errors import DroverError
from drover.kube.exec import Size
from drover.sdk.entering import Streams

T = TypeVar("T")

_SHELL = "export TERM=xterm-256color; command -v bash >/dev/null && exec bash; exec sh"
_BYTES_A_SECOND = 1 << 20  # The socket has no back pressure, so a command that floods it is slowed here.
_FONTS = 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace'  # A canvas cannot read --mono.
_LOOK = {"fontSize": 13, "fontFamily": _FONTS, "theme": {"background": "#0f1218"}}


async def show(subject: Subject) -> None:
    visit, job, spec = subject.visit, subject.job, subject.found.job()
    if job.state.ended or not spec:
        Region(h.div(".panel")[empty("Nothing of this job runs", "Its logs remain.", sign="terminal")])
        return
    running: asyncio.Task[Any] | None = None

    def start(_: str) -> None:
        nonlocal running
        if running:
            running.cancel()
        running = visit.spawn(run())

    async def run() -> None:
        keys, sizes = asyncio.Queue[bytes](), asyncio.Queue[Size]()
        with screen.clear():
            terminal = ui.xterm(_LOOK, on_data=lambda typed: keys.put_nowait(typed.data.encode(errors="replace")))
        terminal.on_resize(lambda size: sizes.put_nowait((int(size.cols), int(size.rows))))

        async def write(data: bytes) -> None:
            terminal.write(data)
            await asyncio.sleep(len(data) / _BYTES_A_SECOND)

        news.show(h.p(".muted")[f"Waiting for {replica.value} to run…"])
        try:
            place = await visit.client.enter(job, replica=replica.value)
            news.show(None)
            terminal.fit()
            terminal.run_terminal_method("focus")
            streams = Streams(stdout=write, stderr=write, stdin=_each(keys), sizes=lambda: _each(sizes))
            news.show(h.p(".notice")[f"The shell ended with code {await place.stream(_SHELL, streams)}."])
        except DroverError as error:
            news.show(problem(error))

    names = [str(each) for each in spec.members()]
    with ui.element("div").classes("toolbar"):
        replica = ui.select(names, label="Replica", value=names[0] if names else None)
        Region(action("Open a shell", "open", style="primary")).on_action("open", start)
    news, screen = Region(), ui.element("div").classes("terminal-box")


async def _each(queue: asyncio.Queue[T]) -> AsyncIterator[T]:
    while True:
        yield await queue.get()
