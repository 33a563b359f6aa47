import re

import click

from drover.cli.flags import container_option, replica_option
from drover.cli.following import narrating
from drover.cli.launching import undone_if_stopped
from drover.cli.output import note, plain
from drover.cli.session import with_client
from drover.sdk import AsyncClient

_REMOTE = re.compile(r"(?![A-Za-z]:\\)((?:[A-Za-z][A-Za-z.]*/)?[a-z0-9][-a-z0-9.]*):(.*)", re.DOTALL)


@click.command()
@click.argument("source", type=click.Path(readable=False))
@click.argument("destination", type=click.Path(readable=False))
@replica_option()
@container_option
@with_client
async def command(
    client: AsyncClient, source: str, destination: str, replica: str | None, container: str | None
) -> None:
    """Copy a file or a folder to or from a running replica. Write the remote side as JOB:PATH.

    As with `cp -r`, it goes into the destination if that is a folder. The image needs sh and tar.

    \b
    Examples:
      drover cp ddp:/tmp/checkpoints .
      drover cp config.yaml ddp:/tmp -r worker-0
    """
    sent, taken = _REMOTE.fullmatch(source), _REMOTE.fullmatch(destination)
    if (remote := sent or taken) is None or (sent and taken):
        raise click.UsageError("Exactly one side must be JOB:PATH. Put ./ before a local name that has a colon.")
    job, path = await client.get(remote[1]), remote[2]
    async with narrating(client, job):
        await client.enter(job, replica=replica, container=container)
    with undone_if_stopped():
        if sent:
            copy = str(await client.download(job, path, destination, replica=replica, container=container))
        else:
            copy = f"{job.name}:{await client.upload(job, source, path, replica=replica, container=container)}"
    note(f"Copied to {plain(copy)}")
