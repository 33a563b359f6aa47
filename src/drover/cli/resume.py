import click

from drover.cli.flags import job_argument
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@job_argument("names", metavar="JOB...", nargs=-1, required=True)
@with_client
async def command(client: AsyncClient, names: tuple[str, ...]) -> None:
    """Put suspended jobs or sweeps back in their queue. Each runs its command anew, and spends no retry.

    \b
    Example:
      drover resume train
    """
    for job in await client.resume(*names):
        click.echo(f"{job.kind.lower()}/{job.name} resumed")
