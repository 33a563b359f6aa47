"""arena's commands on jobs that exist. They see a job of any kind, however it was made."""

import contextlib
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from drover.cli import following, terminal
from drover.cli.arena import views
from drover.cli.arena.parsing import Command
from drover.cli.arena.session import report, with_client
from drover.cli.flags import DURATION, container_option
from drover.errors import InvalidInput, NotFound
from drover.objects.jobpods import CODE_CONTAINER
from drover.sdk import AsyncClient, JobInfo, State

_KINDS = {"mj": "mpijob", "py": "pytorchjob", "volcano": "vcjob", "volcanojob": "vcjob"}

type_option = click.option(
    "-T",
    "--type",
    "kind",
    callback=lambda ctx, param, value: value and _KINDS.get(value.lower(), value),
    help="Such as mpijob: for where two jobs have one name.",
)
instance_option = click.option("-i", "--instance", help="A pod's name. By default, the chief or launcher.")


async def find(client: AsyncClient, name: str, kind: str | None) -> JobInfo:
    return await client.get(f"{kind}/{name}" if kind else name)


async def find_all(client: AsyncClient, kind: str | None, *, everywhere: bool) -> list[JobInfo]:
    """Newest first."""
    return (await client.list(replicas=True, all_namespaces=everywhere, kinds=[kind] if kind else []))[::-1]


@click.command("list", cls=Command)
@views.everywhere_option
@type_option
@views.output_option
@with_client
async def list_jobs(client: AsyncClient, everywhere: bool, kind: str | None, output: str) -> None:
    """List jobs."""
    jobs = await find_all(client, kind, everywhere=everywhere)
    if output == "wide":
        views.print_jobs(jobs, "DURATION", everywhere=everywhere)
    else:
        views.print_data([await views.as_data(client, job) for job in jobs], output)


@click.command(cls=Command)
@click.argument("name", metavar="JOB")
@type_option
@click.option("-e", "--events", is_flag=True, help="Also its events.")
@click.option("-g", "--gpus", is_flag=True, help="Also the use of its cards.")
@views.output_option
@with_client
async def get(client: AsyncClient, name: str, kind: str | None, events: bool, gpus: bool, output: str) -> None:
    """Show a job."""
    job, cards = await find(client, name, kind), await views.read_cards(client) if gpus else {}
    data = await views.as_data(client, job, cards)
    if output != "wide":
        views.print_data(data, output)
        return
    _print_summary(job)
    rows = (
        [
            *(each.pod, views.pod_status(each), views.short_span(each.created_at)),
            *(str(each.chief).lower(), each.cards_asked, each.node or views.NOTHING),
        ]
        for each in job.replicas
    )
    views.print_section("Instances", ["NAME", "STATUS", "AGE", "IS_CHIEF", "GPU(Requested)", "NODE"], rows)
    if gpus:
        views.print_use(job, job.replicas, cards)
    if job.tensorboard:
        address = data["tensorboard"] or f"this machine, through: drover tensorboard {job.name}"
        click.echo(f"\nTensorboard:\n  Your tensorboard will be available on:\n  {address}")
    if events:
        found = await client.events(job)
        lines = ([it.about, it.severity, views.short_span(it.at), f"[{it.reason}] {it.message}"] for it in found)
        views.print_section("Events", ["SOURCE", "TYPE", "AGE", "MESSAGE"], lines)
    if job.reason and job.state is not State.SUCCEEDED:
        report("info", job.message)  # arena has no line for why a job waits or has failed.


@click.command(cls=Command)
@click.argument("name", metavar="JOB")
@type_option
@instance_option
@container_option
@click.option("-f", "--follow", is_flag=True, help="Stream until the job ends.")
@click.option("-t", "--tail", type=click.IntRange(-1, 10**9), default=-1, help="Only the last lines.")
@click.option("--since", type=DURATION, help="Only lines newer than this, such as 5m.")
@click.option("--since-time", type=click.DateTime(["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M:%S.%f%z"]), metavar="RFC3339")
@click.option("--timestamps", is_flag=True, help="Put the time before each line.")
@with_client
async def logs(
    client: AsyncClient,
    name: str,
    kind: str | None,
    instance: str | None,
    container: str | None,
    follow: bool,
    tail: int,
    since: float | None,
    since_time: datetime | None,
    timestamps: bool,
) -> None:
    """Print the log of one of a job's pods."""
    if since is not None and since_time is not None:
        raise InvalidInput("--since and --since-time say the same thing.", "Keep one.")
    job = await find(client, name, kind)
    start = since_time if since is None else datetime.now(UTC) - timedelta(seconds=since)

    async def show(**where: Any) -> int:
        last = None if tail < 0 else tail
        lines = client.logs(job, follow=follow, replica=instance or "0", tail=last, since=start, **where)
        return await following.print_logs(lines, prefix=False, timestamps=timestamps)

    if await show(container=container) or container or follow or job.state.runs or job.state is State.SUCCEEDED:
        return
    failure = job.first_failure if job.state is State.FAILED else None
    # It may be fetching its code, or its pod may have been cleaned up after a peer failed.
    elsewhere: list[dict[str, Any]] = [{"container": CODE_CONTAINER}]
    for where in elsewhere + ([{"attempt": failure.attempt}] if failure else []):
        with contextlib.suppress(NotFound, InvalidInput):
            if await show(**where):
                break
    report("info", f"The job is {views.status(job)}. {job.message}")


@click.command(cls=Command)
@click.argument("name", metavar="JOB")
@click.argument("words", metavar="[COMMAND...]", nargs=-1)
@type_option
@instance_option
@container_option
@with_client
async def attach(
    client: AsyncClient,
    name: str,
    words: tuple[str, ...],
    kind: str | None,
    instance: str | None,
    container: str | None,
) -> int:
    """Open a shell in one of a job's pods."""
    return await terminal.run(client, await find(client, name, kind), words, replica=instance, container=container)


@click.command(cls=Command)
@click.argument("names", metavar="JOB...", nargs=-1, required=True)
@type_option
@with_client
async def delete(client: AsyncClient, names: tuple[str, ...], kind: str | None) -> None:
    """Delete jobs, with all that was made for them."""
    for name in dict.fromkeys(names):
        try:
            await client.delete(f"{kind}/{name}" if kind else name)
        except NotFound as error:  # Scripts delete a job before they submit it, under `set -e`.
            report("warn", f"{error.message} It is skipped.")
        else:
            report("info", f"The training job {name} has been deleted successfully")


@click.command(cls=Command)
@click.option("-s", "--since", type=DURATION, required=True, help="Those submitted longer ago than this, such as 3h.")
@views.everywhere_option
@with_client
async def prune(client: AsyncClient, since: float, everywhere: bool) -> None:
    """Delete old jobs that have ended."""
    ended = await client.list(all_namespaces=everywhere, states=[State.SUCCEEDED, State.FAILED])
    old = [job for job in ended if views.seconds(job.created_at) >= since]
    for job in old:
        with contextlib.suppress(NotFound):
            await client.delete(job)
            click.echo(f"Delete {views.trainer(job)} {job.name} with Age {views.short_span(job.created_at)}")
    if not old:
        click.echo("No job need to be deleted")


COMMANDS = (list_jobs, get, logs, attach, delete, prune)


def _print_summary(job: JobInfo) -> None:
    def local(moment: datetime | None) -> str:
        return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""

    views.print_table(
        [
            ("Name:", job.name),
            ("Status:", views.status(job)),
            ("Namespace:", job.namespace),
            ("Priority:", job.priority_class or views.NOTHING),
            ("Trainer:", views.trainer(job).upper()),
            ("Duration:", views.short_span(job.created_at, job.ended_at)),
            ("CreateTime:", local(job.created_at)),
            ("EndTime:", local(job.ended_at)),
        ]
    )
