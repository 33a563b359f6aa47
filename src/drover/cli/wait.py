import click

from drover.cli import following
from drover.cli.flags import DURATION, job_argument
from drover.cli.output import output_option, print_data
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@job_argument()
@click.option("--timeout", type=DURATION, help="Give up after this long (90, 90s, 1h30m), with exit code 75.")
@output_option
@with_client
async def command(client: AsyncClient, name: str, timeout: float | None, output: str | None) -> int:
    """Wait for a job to end. Exit with 0, or with the code of the replica that failed first.

    \b
    Examples:
      drover wait ddp && echo trained
      drover wait ddp --timeout 2h
    """
    job = await client.get(name)
    async with following.narrating(client, job):
        ended = job if job.state.ended else await client.wait(job, timeout=timeout)
    if output:
        print_data(ended, output)
    return following.conclude(ended, with_last_lines=True)
