import asyncio
from collections.abc import Awaitable, Callable, Sequence

import click
import msgspec

from drover.cli.completing import CLUSTER, complete_nodes
from drover.cli.flags import DURATION, cluster_options, together
from drover.cli.installing import dry_run_option, warn
from drover.cli.output import note, output_option, plain, print_data, print_table
from drover.errors import Conflict
from drover.install import namespace_moves, neighbours, node_moves, standing
from drover.kube.client import Client
from drover.kube.config import load_config
from drover.objects.resources import NAMESPACES, NODES

_move_options = together(
    click.option("--back", is_flag=True, help="Give them back to what ran them before."),
    click.option("--force", is_flag=True, help="Even if that would harm something that runs."),
    dry_run_option,
    click.option("--timeout", type=DURATION, default="2m", show_default=True, help="How long to wait for Drover."),
    output_option,
    cluster_options,
)


@click.group("move")
@cluster_options
def command() -> None:
    """Move teams and nodes to Drover from what ran them before, and back.

    \b
    Example:
      drover move namespace vision --dry-run
    """


@command.command()
@output_option
@cluster_options
def status(output: str | None) -> None:
    """Show what else the cluster has, and what has moved.

    \b
    Example:
      drover move status
    """

    async def show(client: Client) -> None:
        now, found = await standing.read(client), await neighbours.find(client)
        namespaces, nodes = await standing.moved(client, NAMESPACES), await standing.moved(client, NODES)
        if output:
            print_data({"found": found, "moveOver": now, "namespaces": namespaces, "nodes": nodes}, output)
            return
        if found:
            rows = [
                (each.project, each.role, "/".join(filter(None, (each.namespace, each.name))), len(each.nodes) or "")
                for each in found
            ]
            print_table(("PROJECT", "ROLE", "NAME", "NODES"), rows)
        click.echo("\n".join(now.in_words()) or "Drover serves the whole cluster.")
        click.echo(f"Moved namespaces: {', '.join(namespaces) or 'none'}\nMoved nodes: {', '.join(nodes) or 'none'}")

    _run(show)


@command.command()
@click.argument("names", metavar="NAMESPACE...", nargs=-1, required=True)
@_move_options
def namespace(names: Sequence[str], back: bool, force: bool, dry_run: bool, timeout: float, output: str | None) -> None:
    """Let Drover run the jobs of namespaces. Those that are running keep their pods and cards.

    \b
    Examples:
      drover move namespace vision
      drover move namespace vision --back
    """

    async def move(client: Client) -> None:
        now = await standing.read(client)
        await namespace_moves.check(client, now, names, back=back)
        keeps_jobs = back and "operator" not in now.namespaces
        jobs = [] if keeps_jobs else await namespace_moves.passages(client, names, back=back)
        hindrances = [f"{job.kind} {job.namespace}/{job.name}: {job.hindrance}" for job in jobs if job.hindrance]
        _heed(hindrances, "Wait for those jobs to end", force=force)
        for queue in () if back else await namespace_moves.unlinked(client, jobs):
            warn([plain(f"Nobody may submit to the queue {queue} until: drover queue link {queue} --group GROUP")])
        if not dry_run:
            await namespace_moves.relabel(client, names, back=back)
            await namespace_moves.wait(client, [job for job in jobs if back or not job.hindrance], timeout, back=back)
        if output:
            print_data({"namespaces": names, "back": back, "dryRun": dry_run, "jobs": jobs}, output)
            return
        if jobs:
            print_table(("NAMESPACE", "KIND", "JOB", "STATE"), (msgspec.structs.astuple(job)[:4] for job in jobs))
        _conclude(names, back=back, dry_run=dry_run)
        if back and now.controllers and not dry_run:
            note("The other controllers may have given up on these jobs. Restart them, so that they look again.")

    _run(move)


@command.command()
@click.argument("names", metavar="NODE...", nargs=-1, required=True, shell_complete=complete_nodes)
@_move_options
def node(names: Sequence[str], back: bool, force: bool, dry_run: bool, timeout: float, output: str | None) -> None:
    """Let Drover serve the cards of nodes. Pods that are running keep theirs.

    \b
    Examples:
      drover move node node1 node2
      drover move node node1 --back
    """

    async def move(client: Client) -> None:
        now = await standing.read(client)
        nodes = await node_moves.passages(client, now, names, back=back)
        hindrances = [f"{each.name}: {each.hindrance}" for each in nodes if each.hindrance]
        _heed(hindrances, "Empty those nodes with `drover node drain`", force=force)
        if not dry_run:
            await node_moves.relabel(client, names, back=back)
            if node_moves.AGENT in now.nodes:
                await node_moves.wait(client, names, timeout, back=back)
        if output:
            print_data({"nodes": nodes, "back": back, "dryRun": dry_run}, output)
            return
        _conclude(names, back=back, dry_run=dry_run)
        for each in nodes:
            if each.plugins and not back:
                note(f"On {each.name}, the agent gives way until you remove {' and '.join(each.plugins)}.")
            elif back and not each.plugins and node_moves.AGENT in now.nodes:
                note(f"{each.name} offers no cards until another device plugin runs on it.")

    _run(move)


def _heed(hindrances: Sequence[str], remedy: str, *, force: bool) -> None:
    if hindrances and not force:
        raise Conflict("\n  ".join(["Nothing was moved.", *map(plain, hindrances)]), f"{remedy}, or add --force.")
    warn(map(plain, hindrances))


def _conclude(names: Sequence[str], *, back: bool, dry_run: bool) -> None:
    verb = "Would move" if dry_run else "Moved"
    click.echo(f"{verb} {', '.join(dict.fromkeys(names))} {'back from' if back else 'to'} Drover.")


def _run(action: Callable[[Client], Awaitable[None]]) -> None:
    cluster = click.get_current_context().meta.get(CLUSTER, {})

    async def run() -> None:
        async with Client(load_config(cluster.get("kubeconfig"), cluster.get("context"))) as client:
            await action(client)

    asyncio.run(run())
