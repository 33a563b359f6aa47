"""`drover snapshot`"""

import asyncio
import time
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from drover.cli.completing import CLUSTER
from drover.cli.files import FILE, check_writable, write_whole
from drover.cli.flags import cluster_options
from drover.cli.output import note
from drover.cli.scheduler import DEFAULT_NAMES
from drover.errors import Forbidden
from drover.kube.client import Client
from drover.kube.config import load_config
from drover.model.words import counted
from drover.simulate.snapshot import Snapshot
from drover.simulate.survey import survey


@click.command()
@click.option("--out", type=FILE, help="By default, it is printed.")
@click.option(
    "--name",
    "names",
    metavar="NAME",
    multiple=True,
    default=DEFAULT_NAMES,
    help="A schedulerName that Drover serves, if the install changes them. May be repeated.",
)
@click.option("--network-label", "labels", metavar="KEY", multiple=True, help="As the scheduler is given them.")
@cluster_options
def command(out: Path | None, names: tuple[str, ...], labels: tuple[str, ...]) -> None:
    """Save the cluster's nodes, cards, queues and jobs, for `drover simulate`.

    It only reads. It keeps the names, labels and requests of pods, but not their commands or environment.

    \b
    Example:
      drover snapshot --out now.json && drover simulate --nodes now.json --add-nodes 4 --compare
    """
    check_writable([out])
    flags = click.get_current_context().meta.get(CLUSTER, {})

    async def take() -> Snapshot:
        async with Client(load_config(flags.get("kubeconfig"), flags.get("context"))) as client:
            return await survey(client, names, time.time())

    try:
        snapshot = asyncio.run(take())
    except Forbidden as error:
        hint = "A snapshot reads every namespace, so it is for the cluster's administrators."
        raise Forbidden(error.message, error.hint or hint) from None
    snapshot = replace(snapshot, site=replace(snapshot.site, network_labels=labels))
    text = msgspec.json.encode(snapshot).decode() + "\n"
    write_whole(out, text) if out else click.echo(text, nl=False)
    note(f"Saved {counted(len(snapshot.site.machines), 'node')} and {counted(len(snapshot.gangs), 'job')}.")
