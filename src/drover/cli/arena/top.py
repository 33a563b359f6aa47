"""`arena top`: the cards of nodes and of jobs."""

import asyncio
from collections.abc import AsyncIterator, Sequence

import click

from drover.cli.arena import views
from drover.cli.arena.jobs import find, find_all, instance_option, type_option
from drover.cli.arena.parsing import Group
from drover.cli.arena.session import with_client
from drover.errors import NotFound
from drover.objects.meta import Json
from drover.objects.schema import suggestion
from drover.sdk import AsyncClient, NodeInfo

_REFRESH_SECONDS = 2
_RULE = "-" * 83
_MODES = ("none", "n", "exclusive", "e", "share", "s", "topology", "t")
# By the first letter of a mode: arena's name for such a node, and the key that they stand under.
_TYPES = {
    "n": ("Normal", "normalNodes"),
    "e": ("GPUExclusive", "gpuExclusiveNodes"),
    "s": ("GPUShare", "gpuShareNodes"),
}

_refresh_option = click.option("-r", "--refresh", is_flag=True, help="Print it again every two seconds.")


@click.group(cls=Group)
def top() -> None:
    """Show who holds the cards."""


@top.command()
@click.argument("names", metavar="[NODE...]", nargs=-1)
@click.option("-d", "--details", is_flag=True, help="Also each card, and its holders.")
@click.option("--metric", is_flag=True, help="The same: the use of cards needs no Prometheus.")
@click.option("-m", "--gpu-mode", type=click.Choice(_MODES), help="A node is `share` while one of its cards is shared.")
@_refresh_option
@views.output_option
@with_client
async def node(
    client: AsyncClient,
    names: tuple[str, ...],
    details: bool,
    metric: bool,
    gpu_mode: str | None,
    refresh: bool,
    output: str,
) -> None:
    """Show each node's cards."""
    async for _ in _rounds(refresh):
        nodes = _chosen(await client.nodes(), names, gpu_mode)
        if output == "wide":
            _print_nodes(nodes, details=details or metric)
        else:
            keys = {key: [_as_data(it) for it in nodes if _mode(it) == mode] for mode, (_, key) in _TYPES.items()}
            views.print_data(keys, output)


@top.command()
@click.argument("name", metavar="[JOB]", required=False)
@views.everywhere_option
@type_option
@instance_option
@_refresh_option
@views.output_option
@with_client
async def job(
    client: AsyncClient,
    name: str | None,
    everywhere: bool,
    kind: str | None,
    instance: str | None,
    refresh: bool,
    output: str,
) -> None:
    """Show each job's cards, or the use of one job's."""
    if instance and not name:
        raise click.UsageError("--instance needs the name of its job.")
    async for _ in _rounds(refresh):
        jobs = [await find(client, name, kind)] if name else await find_all(client, kind, everywhere=everywhere)
        cards = await views.read_cards(client) if name or output != "wide" else {}
        if output != "wide":
            views.print_data([await views.as_data(client, each, cards) for each in jobs], output)
            continue
        views.print_jobs(jobs, "AGE", everywhere=everywhere)
        if name:
            replicas = [each for each in jobs[0].replicas if instance in (None, each.pod, each.name)]
            if instance and not replicas:
                raise NotFound(f"Job {name} has no instance {instance}.", f"See: arena get {name}")
            views.print_use(jobs[0], replicas, cards)
        active = [each for each in jobs if not each.state.ended]
        held, asked = sum(each.cards_held for each in active), sum(each.cards for each in active)
        click.echo(f"\nTotal Allocated/Requested GPUs of Training Jobs: {held}/{asked}")


async def _rounds(refresh: bool) -> AsyncIterator[None]:
    yield
    while refresh:
        await asyncio.sleep(_REFRESH_SECONDS)
        click.echo()
        yield


def _chosen(nodes: Sequence[NodeInfo], names: Sequence[str], gpu_mode: str | None) -> list[NodeInfo]:
    known = [each.name for each in nodes]
    for name in names:
        if name not in known:
            raise NotFound(f"There is no node {name}.", suggestion(name, known))
    mode = gpu_mode and gpu_mode[0].replace("t", "e")  # Whole cards are always chosen by their topology.
    return [each for each in nodes if (not names or each.name in names) and mode in (None, _mode(each))]


def _mode(node: NodeInfo) -> str:
    return (
        "s" if any(holder.memory_mib for card in node.cards for holder in card.holders) else "e" if node.cards else "n"
    )


def _allocated(node: NodeInfo) -> int:
    return sum(bool(card.holders) for card in node.cards)


def _as_data(node: NodeInfo) -> Json:
    holders = [(holder.namespace, holder.pod) for card in node.cards for holder in card.holders if holder.pod]
    return {
        "name": node.name,
        "ip": node.address or views.NOTHING,
        "status": {"Cordoned": "Ready,SchedulingDisabled"}.get(node.state or "", node.state or views.NOTHING),
        "role": ",".join(node.roles) or "<none>",
        "type": _TYPES[_mode(node)][0],
        "totalGPUs": len(node.cards),
        "allocatedGPUs": _allocated(node),
        "unhealthyGPUs": sum(card.fault is not None for card in node.cards),
        "gpuMetrics": [{"id": str(card.index), "uuid": card.id, **views.card_use(card)} for card in node.cards],
        "instances": [
            {"name": pod, "namespace": namespace, "requestGPUs": holders.count((namespace, pod))}
            for namespace, pod in dict.fromkeys(holders)
        ],
    }


def _print_nodes(nodes: Sequence[NodeInfo], *, details: bool) -> None:
    columns = {"NAME": "name", "IPADDRESS": "ip", "ROLE": "role", "STATUS": "status"}
    columns |= {"GPU(Total)": "totalGPUs", "GPU(Allocated)": "allocatedGPUs"}
    views.print_table([list(columns), *([data[key] for key in columns.values()] for data in map(_as_data, nodes))])
    for each in (each for each in nodes if details and each.cards):
        rows = (
            [
                *(card.index, card.model, card.health),
                *(f"{card.use.compute_percent}%", f"{card.use.memory_mib}/{card.memory_mib}"),
                ",".join(f"{it.namespace}/{it.pod}" if it.pod else "(hidden)" for it in card.holders) or "<none>",
            ]
            for card in each.cards
        )
        views.print_section(each.name, ["INDEX", "MODEL", "HEALTH", "DUTY_CYCLE", "MEMORY(MiB)", "INSTANCES"], rows)
    held, total = sum(map(_allocated, nodes)), sum(len(each.cards) for each in nodes)
    click.echo(f"{_RULE}\nAllocated/Total GPUs In Cluster:\n{held}/{total} ({held / max(total, 1):.1%})")
