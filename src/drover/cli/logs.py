from datetime import UTC, datetime, timedelta

import click

from drover.cli import following
from drover.cli.flags import DURATION, container_option, job_argument, replica_option
from drover.cli.output import headline, note
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@job_argument()
@click.option("-f", "--follow", is_flag=True, help="Wait for pods, stream to the end, and exit with the job's code.")
@replica_option("Only this one, such as worker-0 or a rank, and with no prefix.")
@container_option
@click.option("--tail", type=click.IntRange(0, 10**9), metavar="LINES", help="Only the last lines of each replica.")
@click.option("--since", type=DURATION, help="Only lines newer than this, such as 10m.")
@click.option("--attempt", type=click.IntRange(1), metavar="NUMBER", help="What was saved of an attempt that failed.")
@click.option("--timestamps", is_flag=True, help="Put the time before each line.")
@click.option("-o", "--output", type=click.Choice(["json"]), help="Print each line as an object, on one line.")
@with_client
async def command(
    client: AsyncClient,
    name: str,
    follow: bool,
    replica: str | None,
    container: str | None,
    tail: int | None,
    since: float | None,
    attempt: int | None,
    timestamps: bool,
    output: str | None,
) -> int:
    """Print the logs of all of a job's replicas, merged, each line behind its replica's name.

    \b
    Examples:
      drover logs -f ddp
      drover logs ddp --replica worker-0 --tail 20
    """
    if attempt is not None and (follow or container):
        raise click.UsageError("--attempt prints what was saved, so it takes neither --follow nor --container.")
    job = await client.get(name)
    start = None if since is None else datetime.now(UTC) - timedelta(seconds=since)
    lines = client.logs(
        job, follow=follow, replica=replica, container=container, tail=tail, attempt=attempt, since=start
    )
    style = {"prefix": replica is None, "timestamps": timestamps, "as_json": bool(output)}
    if follow:
        return await following.follow(client, job, lines, **style)
    if not await following.print_logs(lines, **style) and tail != 0 and since is None:
        note(f"There are no logs. {headline(job)}")
        if job.first_failure and job.first_failure.logs and attempt is None:
            note(f"Some were saved: add --attempt {job.first_failure.attempt}")
    return 0
