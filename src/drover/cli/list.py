import contextlib
from collections.abc import AsyncGenerator, Sequence
from typing import Any

import click
import msgspec

from drover.cli.flags import complete_queues, everywhere_option
from drover.cli.output import Table, cards_asked, note, plain, print_data, span, state
from drover.cli.session import with_client
from drover.sdk import AsyncClient, JobInfo, fold_sweeps

_HEADER = ("NAMESPACE", "NAME", "KIND", "STATE", "REPLICAS", "CARDS", "AGE", "REASON")
_WIDE = ("QUEUE", "PRIORITY", "SUBMITTER", "MESSAGE")
_STATE, _AGE = _HEADER.index("STATE"), _HEADER.index("AGE")

Row = tuple[object, ...]


@click.command()
@everywhere_option
@click.option("-s", "--state", "states", metavar="STATE", multiple=True, help="Such as running, or pending,failed.")
@click.option("-k", "--kind", "kinds", metavar="KIND", multiple=True, help="Such as pytorch, or mpijob,tfjob.")
@click.option("-q", "--queue", shell_complete=complete_queues, help="Only the jobs of this queue.")
@click.option("-l", "--selector", metavar="LABELS", help="Only those with such labels, as in team=vision.")
@click.option("--submitter", metavar="USER", help="Only this user's.")
@click.option("--mine", is_flag=True, help="Only your own.")
@click.option("--unfold", is_flag=True, help="A row for each job of a sweep, as -o json and -o name always give.")
@click.option("-w", "--watch", is_flag=True, help="Go on, with a row or a line of JSON for each change.")
@click.option("-o", "--output", type=click.Choice(["wide", "name", "json", "yaml"]), help="More columns, or data.")
@with_client
async def command(
    client: AsyncClient, mine: bool, unfold: bool, watch: bool, output: str | None, **filters: Any
) -> None:
    """List jobs of every kind, oldest first. A sweep is one row, which counts those of its jobs that match.

    \b
    Examples:
      drover list
      drover list --state pending,running --mine --watch
      drover list -A -o json
    """
    if mine and filters["submitter"]:
        raise click.UsageError("--mine and --submitter both say whose jobs: choose one.")
    if watch and output in ("name", "yaml"):
        raise click.UsageError("--watch prints a table, or lines of JSON with -o json.")
    if mine:
        filters["submitter"] = (await client.whoami()).name
    columns = slice(0 if filters["all_namespaces"] else 1, None if output == "wide" else len(_HEADER))
    if watch:
        async with contextlib.aclosing(client.watch_list(**filters)) as lists:
            await (_watch_data(lists) if output == "json" else _watch_rows(lists, columns, unfold=unfold))
        return
    jobs = await client.list(**filters)
    if output in ("json", "yaml"):
        print_data(jobs, output)
    elif output == "name":
        click.echo("".join(f"{job.kind.lower()}/{job.name}\n" for job in jobs), nl=False)
    elif jobs:
        Table((_HEADER + _WIDE)[columns]).print(row[columns] for row in _rows(jobs, unfold=unfold).values())
    else:
        where = "" if filters.pop("all_namespaces") else f" in namespace {client.namespace}"
        note(f"There are no {'such ' * any(filters.values())}jobs{where}.")


async def _watch_rows(lists: AsyncGenerator[list[JobInfo], None], columns: slice, *, unfold: bool) -> None:
    table = Table((_HEADER + _WIDE)[columns])
    shown: dict[str, Row] = {}

    def ageless(row: Row) -> Row:
        return (*row[:_AGE], None, *row[_AGE + 1 :])[columns]

    async for jobs in lists:
        rows = _rows(jobs, unfold=unfold)
        changed = [row for key, row in rows.items() if key not in shown or ageless(row) != ageless(shown[key])]
        gone = [(*row[:_STATE], "Gone", *[None] * (len(row) - _STATE - 1)) for k, row in shown.items() if k not in rows]
        table.print(row[columns] for row in gone + changed)
        shown = rows


async def _watch_data(lists: AsyncGenerator[list[JobInfo], None]) -> None:
    shown: dict[str, JobInfo] = {}
    async for jobs in lists:
        latest = {job.uid: job for job in jobs}
        gone = [msgspec.to_builtins(job) | {"gone": True} for uid, job in shown.items() if uid not in latest]
        changed = [job for uid, job in latest.items() if shown.get(uid) != job]
        click.echo(msgspec.json.Encoder().encode_lines(gone + changed), nl=False)
        shown = latest


def _rows(jobs: Sequence[JobInfo], *, unfold: bool) -> dict[str, Row]:
    return {job.uid: _row(job) for job in (jobs if unfold else fold_sweeps(jobs))}


def _row(job: JobInfo) -> Row:
    tally = ", ".join(f"{count:,} {each.lower()}" for each, count in job.counts.items())
    texts = (f"Sweep: {tally}" if tally else job.reason, job.queue, job.priority_class, job.submitter, job.message)
    numbers = (job.size, cards_asked(job), span(job.created_at))
    return (job.namespace, job.name, job.kind, state(job.state), *numbers, *(text and plain(text) for text in texts))
