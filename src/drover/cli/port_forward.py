import contextlib
import re

import click

from drover.cli import following
from drover.cli.flags import job_argument, replica_option
from drover.cli.output import complain
from drover.cli.session import with_client
from drover.sdk import AsyncClient

address_option = click.option(
    "--address", default="127.0.0.1", show_default=True, help="Where to listen. Anyone who reaches it reaches the job."
)


def _ports(text: str) -> tuple[int | None, int]:
    match = re.fullmatch(r"(?:([0-9]{0,5}):)?([0-9]{1,5})", text)
    if not match or not 0 < int(match[2]) < 65536 or int(match[1] or 0) > 65535:
        raise click.BadParameter(f"{text!r} is not a port. Write 8080, or 9000:8080 for another port on this machine.")
    return None if match[1] is None else int(match[1] or 0), int(match[2])


@click.command()
@job_argument()
@click.argument("ports", metavar="[LOCAL:]PORT...", type=_ports, nargs=-1, required=True)
@replica_option()
@address_option
@with_client
async def command(
    client: AsyncClient, name: str, ports: tuple[tuple[int | None, int], ...], replica: str | None, address: str
) -> None:
    """Serve ports of a replica on this machine, through restarts, until the job ends.

    Without LOCAL it takes the same port here, or any free one if that is taken.

    \b
    Examples:
      drover port-forward ddp 8080
      drover port-forward ddp -r worker-0 9000:8080 :5678
    """
    job = await client.get(name)
    async with contextlib.AsyncExitStack() as stack:
        for local, remote in ports:
            opening = client.forward(job, remote, local_port=local, host=address, replica=replica, on_error=complain)
            async with following.narrating(client, job):
                forward = await stack.enter_async_context(opening)
            click.echo(f"{forward.host}:{forward.port} -> {job.name}:{remote}")
        following.conclude(await following.narrate(client, job), with_last_lines=False)
