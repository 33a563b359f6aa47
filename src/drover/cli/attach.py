import click

from drover.cli import terminal
from drover.cli.flags import container_option, job_argument, replica_option
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@job_argument()
@replica_option()
@container_option
@click.option("--main", is_flag=True, help="Join the replica's own command instead, as at a debugger's prompt.")
@with_client
async def command(client: AsyncClient, name: str, replica: str | None, container: str | None, main: bool) -> int:
    """Open a shell in a replica: bash, or else sh. Leaving it leaves the job running.

    \b
    Examples:
      drover attach ddp
      drover attach ddp -r worker-0 --main
    """
    join = terminal.join_main if main else terminal.run
    return await join(client, await client.get(name), replica=replica, container=container)
