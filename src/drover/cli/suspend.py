import click

from drover.cli.flags import job_argument
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@job_argument("names", metavar="JOB...", nargs=-1, required=True)
@with_client
async def command(client: AsyncClient, names: tuple[str, ...]) -> None:
    """Stop the pods of jobs or sweeps and free their cards, until `drover resume`.

    The pods get their grace period, in which they can save a checkpoint. Their logs go with them.

    \b
    Example:
      drover suspend train
    """
    for job in await client.suspend(*names):
        click.echo(f"{job.kind.lower()}/{job.name} suspended")
