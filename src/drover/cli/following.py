"""Shows a job as it goes: its logs on stdout, and what it is doing on stderr."""

import asyncio
import contextlib
import zlib
from collections.abc import AsyncGenerator, AsyncIterator

import click
import msgspec

from drover.cli.output import headline, note, plain
from drover.sdk import AsyncClient, JobInfo, LogLine

_PREFIX_COLOURS = ("cyan", "magenta", "blue", "yellow", "green", "bright_red")
_FLEETING_SECONDS = 0.5  # A state that passes sooner than this is not worth a line.


async def print_logs(
    lines: AsyncGenerator[LogLine, None], *, prefix: bool, timestamps: bool = False, as_json: bool = False
) -> int:
    """Returns how many lines there were."""
    count = 0
    async with contextlib.aclosing(lines):
        async for line in lines:
            click.echo(_as_json(line) if as_json else _shown(line, prefix=prefix, timestamps=timestamps))
            count += 1
    return count


async def narrate(client: AsyncClient, job: JobInfo) -> JobInfo:
    """Say each thing that the job waits for or does, until it has ended, and return it then."""
    timer, said = None, ""
    try:
        async with contextlib.aclosing(client.watch(job)) as changes:
            async for job in changes:
                if (line := f"{job.name}: {headline(job)}") == said or job.state.ended:
                    continue
                if timer is not None:
                    timer.cancel()
                timer, said = asyncio.get_running_loop().call_later(_FLEETING_SECONDS, note, line), line
    finally:
        if timer is not None:
            timer.cancel()
    return job


@contextlib.asynccontextmanager
async def narrating(client: AsyncClient, job: JobInfo) -> AsyncIterator["asyncio.Task[JobInfo]"]:
    """Narrate while the block lasts."""
    task = asyncio.create_task(narrate(client, job))
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def follow(client: AsyncClient, job: JobInfo, logs: AsyncGenerator[LogLine, None], **style: bool) -> int:
    """Returns the job's exit code."""
    async with narrating(client, job) as ended:
        await print_logs(logs, **style)
        return conclude(await ended, with_last_lines=False)


def conclude(job: JobInfo, *, with_last_lines: bool) -> int:
    note(f"{job.name}: {headline(job)}")
    if with_last_lines and job.exit_code and job.first_failure:
        for line in job.first_failure.last_lines:
            note(f"  [{job.first_failure.replica}] {plain(line)}")
    return job.exit_code or 0


def _as_json(line: LogLine) -> bytes:
    return msgspec.json.encode({name: value for name, value in msgspec.to_builtins(line).items() if value is not None})


def _shown(line: LogLine, *, prefix: bool, timestamps: bool) -> str:
    source = f"{line.replica}/{line.container}" if line.container else line.replica
    colour = _PREFIX_COLOURS[zlib.crc32(line.replica.encode()) % len(_PREFIX_COLOURS)]
    # A progress bar goes back to the start of its line, and would write over the prefix.
    text = line.text.rstrip("\r").rpartition("\r")[2] if prefix or timestamps else line.text
    return " ".join([*[click.style(f"[{source}]", fg=colour)] * prefix, *[line.timestamp] * timestamps, text])
