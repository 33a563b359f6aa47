"""What `submit` and `resubmit` share: how they can be stopped, and what they say of the jobs that they made."""

import asyncio
import contextlib
import dataclasses
import signal
from collections.abc import AsyncGenerator, Awaitable, Iterator, Sequence

import click

from drover.cli import following
from drover.cli.flags import together
from drover.cli.outlook import print_previews
from drover.cli.output import complain, note, output_option, plain, print_data
from drover.errors import TimedOut
from drover.sdk import AsyncClient, JobInfo, JobSpec, LogLine, fold_sweeps
from drover.sdk.intake import Manifest

_QUIET_SECONDS = 3

launch_options = together(
    click.option("--follow", is_flag=True, help="Stream the logs to the end, and exit with the job's code."),
    click.option("--dry-run", is_flag=True, help="Say if it would start now, later or never. With -o, print it."),
    click.option("--preview", is_flag=True, help="A dry run whose -o prints the answer, not the manifest."),
    output_option,
)


def check_launch(*, follow: bool, dry_run: bool, output: str | None) -> None:
    if follow and output:
        raise click.UsageError("--follow and --output both write to stdout: choose one.")
    if follow and dry_run:
        raise click.UsageError("A dry run has nothing to follow: choose one.")


@contextlib.contextmanager
def undone_if_stopped() -> Iterator[None]:
    """`timeout`, a cancelled CI job and a closed terminal then act as Ctrl-C does, which takes back what was made."""
    interrupt = signal.getsignal(signal.SIGINT)
    if not callable(interrupt):  # A shell starts background commands with it ignored.
        interrupt = signal.default_int_handler
    stops = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    before = {each: signal.signal(each, interrupt) for each in stops if signal.getsignal(each) is signal.SIG_DFL}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


async def create(submitting: Awaitable[list[JobInfo]]) -> list[JobInfo]:
    """A large upload or sweep takes a while, which must not pass in silence."""
    news = asyncio.get_running_loop().call_later(_QUIET_SECONDS, note, "Still submitting. Ctrl-C takes it all back.")
    try:
        with undone_if_stopped():
            return await submitting
    finally:
        news.cancel()


async def preview(
    client: AsyncClient, manifests: Sequence[Manifest], changes: JobSpec | None, output: str | None
) -> int:
    if output:
        print_data(await client.preview(*manifests, changes=changes), output)
        return 0
    try:
        print_previews(await client.preview(*manifests, changes=changes))
    except TimedOut as error:  # As where only the operator is installed.
        complain(error)
        click.echo("The cluster would accept it. When it would start is not known.")
    return 0


async def report(client: AsyncClient, jobs: Sequence[JobInfo], *, follow: bool, output: str | None) -> int:
    """Returns the exit code."""
    for warning in dict.fromkeys(warning for job in jobs for warning in job.warnings):
        note(f"warning: {plain(warning)}")
    if output:
        print_data(jobs, output)
        return 0
    for job in jobs:
        click.echo(f"{job.kind.lower()}/{job.name} created", err=follow)
    first = fold_sweeps(jobs)[0] if len(jobs) > 1 else jobs[0]
    named = first.name if first.namespace == client.default_namespace else f"-n {first.namespace} {first.name}"
    again = f"To follow it: drover {'wait' if first.counts else 'logs -f'} {named}"
    if not follow:
        note(again)
        return 0
    try:
        codes = [await following.follow(client, job, _lines(client, job), prefix=True) for job in jobs]
    except (asyncio.CancelledError, KeyboardInterrupt):  # Whoever presses Ctrl-C may think that the cards are free.
        note(f"\nThis did not stop {first.name}. To stop it: drover delete {named}")
        note(again)
        raise
    return next(filter(None, codes), 0)


async def _lines(client: AsyncClient, job: JobInfo) -> AsyncGenerator[LogLine, None]:
    """The jobs of a sweep have the same replicas, so their lines name the job too."""
    async with contextlib.aclosing(client.logs(job, follow=True)) as lines:
        async for line in lines:
            yield dataclasses.replace(line, replica=f"{job.name}/{line.replica}") if job.sweep else line
