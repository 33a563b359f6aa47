"""A job's logs: merged or of one replica, followed, searched and saved."""

import asyncio
import contextlib
import re
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from nicegui import ui

from drover.console.access import Access
from drover.console.frame import search_box
from drover.console.job.subject import Subject
from drover.console.markup import link, problem
from drover.console.region import Region
from drover.errors import DroverError
from drover.sdk import JobInfo

MOST_LINES = 10_000  # In a browser. The download has all.
_LONGEST_LINE = 2_000
_BATCH_SECONDS = 0.2
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Log(ui.element, component="../static/log.js"):
    pass


async def show(subject: Subject) -> None:
    visit, job, spec = subject.visit, subject.job, subject.found.job()
    reading: asyncio.Task[Any] | None = None

    def choose(**changes: object) -> None:
        nonlocal reading
        visit.set_query(**changes)
        if reading:
            reading.cancel()
        reading = visit.spawn(read())

    def search(words: str) -> None:
        visit.set_query(q=words)
        view.props["search"] = words
        view.update()

    async def read() -> None:
        waiting: deque[tuple[str, str]] = deque(maxlen=MOST_LINES)
        replica, attempt = visit.query.get("replica"), attempt_in(visit.query)
        tail = MOST_LINES if replica else max(MOST_LINES // max(job.size, 1), 20)
        lines = visit.client.logs(job, follow=True, replica=replica, attempt=attempt, tail=tail)

        async def gather() -> None:
            try:
                async with contextlib.aclosing(lines):
                    async for line in lines:
                        waiting.append((line.replica, as_shown(line.text)))
            except DroverError as error:
                trouble.show(problem(error))

        trouble.show(None)
        view.run_method("clear")
        async with asyncio.TaskGroup() as group:
            gathering = group.create_task(gather())
            while waiting or not gathering.done():
                await asyncio.sleep(_BATCH_SECONDS)
                if waiting:
                    view.run_method("add", list(waiting), MOST_LINES)
                    waiting.clear()

    def select(field: str, options: list[str]) -> None:
        value = visit.query.get(field) or None
        choices = [*dict.fromkeys([*options, *filter(None, [value])])]
        ui.select(choices, label=field.capitalize(), value=value, clearable=True).on_value_change(
            lambda event: choose(**{field: event.value})
        )

    def explain_silence(latest: JobInfo | None) -> None:
        view.props["silence"] = silence(latest)
        view.update()

    def download() -> None:
        chosen = {name: visit.query.get(name) for name in ("replica", "attempt")}
        ui.download.from_url(link(f"/jobs/{job.namespace}/{job.name}/log", kind=job.kind, **chosen))

    with ui.element("div").classes("toolbar"):
        search_box("Search the log", visit.query.get("q", ""), search)
        select("replica", [str(replica) for replica in spec.members()] if spec else [])
        if saved := [str(each.attempt) for each in (*job.earlier_failures, job.first_failure) if each and each.logs]:
            select("attempt", saved)
    trouble = Region()
    view = _Log().on("download", download)
    view.props["search"] = visit.query.get("q", "")
    reading = visit.spawn(read())
    await subject.follow(explain_silence)


def silence(job: JobInfo | None) -> str:
    """What to say in place of a count of no lines."""
    if job is None or job.state.runs or job.state.ended:
        return ""
    return f"The job is {job.state}. Its lines appear here once it runs."


def as_shown(text: str) -> str:
    """As a terminal would leave it: a progress bar shows only its last state."""
    return _CONTROL.sub("", text.rstrip("\r").rpartition("\r")[2])[:_LONGEST_LINE]


def attempt_in(query: dict[str, str]) -> int | None:
    written = query.get("attempt", "")[:9]
    return int(written) if written.isdecimal() else None


async def whole(access: Access, job: JobInfo, query: dict[str, str]) -> AsyncIterator[str]:
    try:
        async with contextlib.aclosing(
            access.logs(job, replica=query.get("replica"), attempt=attempt_in(query))
        ) as lines:
            async for line in lines:
                yield f"{line.timestamp} {line.replica} {line.text}\n"
    except DroverError as error:
        yield f"The log ends early: {error.message}\n"
