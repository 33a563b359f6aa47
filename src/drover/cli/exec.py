import click

from drover.cli import terminal
from drover.cli.flags import WithCommand, container_option, job_argument, replica_option
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command(cls=WithCommand)
@job_argument()
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@replica_option()
@container_option
@click.option("-t/-T", "--tty/--no-tty", default=None, help="By default it has a terminal if you are on one.")
@click.option("-i", "--stdin", is_flag=True, expose_value=False, hidden=True)  # kubectl's habit; input always passes.
@with_client
async def command(
    client: AsyncClient, name: str, words: tuple[str, ...], replica: str | None, container: str | None, tty: bool | None
) -> int:
    """Run a command in a replica, or a shell if none is given, and exit with its code.

    If the replica has not started yet, this waits for it.

    \b
    Examples:
      drover exec ddp -- nvidia-smi
      drover exec ddp -r worker-0 -- sh -c 'ps aux | grep python'
    """
    return await terminal.run(client, await client.get(name), words, replica=replica, container=container, tty=tty)
