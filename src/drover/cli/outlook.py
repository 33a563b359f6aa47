"""The scheduler's answers, for people to read."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import click
from msgspec.structs import replace

from drover.cli.output import note, plain, print_table, span, state
from drover.errors import DroverError
from drover.model.outlook import Other, Outlook, Verdict
from drover.model.progress import State
from drover.sdk import AsyncClient, Forecast, JobInfo

_GLANCE_SECONDS = 2.0
_VERDICTS = {
    Verdict.NOW: ("would start now", "green"),
    Verdict.LATER: ("would start later", "yellow"),
    Verdict.NEVER: ("would never start", "red"),
    Verdict.STARTED: ("would start now", "green"),
    Verdict.UNKNOWN: ("would be accepted", "cyan"),
}


async def glance(client: AsyncClient, job: JobInfo) -> Forecast | None:
    """For a job whose pods wait in line. The rest of what a command shows does not wait long for the scheduler."""
    if job.state in (State.PENDING, State.RESTARTING) and any(not replica.node for replica in job.replicas):
        try:
            return await client.why(job, timeout=_GLANCE_SECONDS)
        except DroverError:
            pass
    return None


def place_lines(outlook: Outlook) -> Iterator[str]:
    if outlook.place is not None:
        yield f"Place in line: {outlook.place}" + (f", in queue {plain(outlook.queue)}." if outlook.queue else ".")
    if outlook.start is not None and (outlook.basis or outlook.verdict is not Verdict.NOW):
        now = datetime.now(UTC)
        when = f"in {span(now, outlook.start)}" if outlook.start > now else "any moment now"
        clock = f"{outlook.start.astimezone():%Y-%m-%d %H:%M:%S}"
        yield f"Estimated start: {clock}, {when}. {plain(outlook.basis)}".rstrip()
    elif outlook.basis:
        yield f"Estimated start: unknown, as {plain(outlook.basis).removeprefix('No estimate: ')}"


def print_why(found: Forecast) -> None:
    status = f": {state(plain(found.state))}" if found.state else ""
    click.echo(f"{found.kind} {click.style(found.name, bold=True)} in namespace {found.namespace}{status}")
    if not found.message:
        click.echo("It has started." if found.verdict is Verdict.STARTED else "It is about to start.")
    _print_details(found, "Preempts")


def print_previews(previews: Sequence[Forecast]) -> None:
    for number, found in enumerate(previews):
        for warning in found.warnings:
            note(f"warning: {plain(warning)}")
        words, colour = _VERDICTS[found.verdict]
        queue = f", in queue {plain(found.queue)}" if found.queue else ""
        click.echo("\n" * bool(number) + f"{found.kind.lower()}/{found.name} {click.style(words, fg=colour)}{queue}.")
        # The scheduler's sentence on a preemption would speak of it as begun.
        _print_details(replace(found, message="") if found.verdict is Verdict.NOW else found, "Would preempt")
    alone = " Each job was judged as if it were the only one." if len(previews) > 1 else ""
    note(f"This was a dry run: nothing was changed.{alone}")


def _print_details(outlook: Outlook, preempts: str) -> None:
    reason = f"{plain(outlook.reason)}: " if outlook.reason else ""
    lines = (outlook.message and reason + plain(outlook.message), plain(outlook.remedy), *place_lines(outlook))
    for line in filter(None, lines):
        click.echo(line)
    if outlook.spots:
        click.echo()
        spots = ((plain(each.pod), each.node, ",".join(map(str, each.cards))) for each in outlook.spots)
        print_table(("POD", "NODE", "CARDS"), spots)
    for title, others in ((preempts, outlook.preempts), ("Ahead", outlook.ahead)):
        if others:
            click.echo()
            print_table((title.upper(), "QUEUE", "PODS", "CARDS"), _rows(others))


def _rows(others: Sequence[Other]) -> Iterator[tuple[object, ...]]:
    for other, same in itertools.groupby(others):
        count = len(list(same))
        unnamed = "(another namespace)" if count == 1 else f"({count} in other namespaces, each)"
        yield plain(other.name) or unnamed, plain(other.queue), other.pods, other.cards
