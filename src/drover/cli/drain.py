"""The commands of `drover node` that empty nodes for maintenance."""

from collections.abc import Sequence
from datetime import UTC, datetime

import click

from drover.cli.completing import complete_nodes
from drover.cli.flags import DURATION
from drover.cli.output import note, output_option, plain, print_data, print_table, span
from drover.cli.session import with_client
from drover.sdk import AsyncClient, DrainInfo
from drover.sdk.deadlines import read_deadline, spelled

_nodes = click.argument("nodes", metavar="NODE...", nargs=-1, required=True, shell_complete=complete_nodes)
_timeout = click.option("--timeout", type=DURATION, help="With --wait, give up after this long, with exit code 75.")


@click.command()
@_nodes
@click.option(
    "--by",
    metavar="TIME",
    required=True,
    help="When they must be empty: now, 2h, 18:00, 'tomorrow 6am' or an ISO date. In this machine's time zone, "
    "unless it names one.",
)
@click.option("--reason", default="", help="Shown to the owners of the jobs that are moved or kept off.")
@click.option("--wait", is_flag=True, help="Return only once they are drained.")
@_timeout
@output_option
@with_client
async def drain(
    client: AsyncClient,
    nodes: tuple[str, ...],
    by: str,
    reason: str,
    wait: bool,
    timeout: float | None,
    output: str | None,
) -> None:
    """Have nodes empty by a time. Until then they take only work that will end in time.

    The owners of what runs there are warned. At the last moment that leaves them their checkpoint grace, gangs are
    moved whole, and spend no retry. The nodes stay closed until `drover node undrain`. Repeat it for another time.

    \b
    Examples:
      drover node drain node1 node2 --by 18:00 --reason "New firmware"
      drover node drain node1 --by now --wait
    """
    now = datetime.now(UTC)
    moment = read_deadline(by, now)
    found = await client.drain(*nodes, by=moment, reason=reason)
    for each in found:
        when = f"by {spelled(moment)}, in {span(now.replace(microsecond=0), moment)}"
        when = when if moment > now else "as soon as its work has had its grace"
        there = f" It now runs {_occupants(each)}." if each.occupants else ""
        click.echo(f"{each.node} will be empty {when}.{there}", err=bool(output))
    if wait or timeout is not None:
        found = await client.wait_drained(*nodes, timeout=timeout)
        for each in found:
            click.echo(f"{each.node} is drained.", err=bool(output))
    if output:
        print_data(found, output)


@click.command()
@_nodes
@with_client
async def undrain(client: AsyncClient, nodes: tuple[str, ...]) -> None:
    """Call a drain off, or put nodes back in service after one.

    \b
    Example:
      drover node undrain node1 node2
    """
    drained = await client.undrain(*nodes)
    for node in dict.fromkeys(nodes):
        click.echo(f"{node} is no longer drained." if node in drained else f"{node} was not drained.")


@click.command()
@click.argument("nodes", metavar="[NODE]...", nargs=-1, shell_complete=complete_nodes)
@click.option("--wait", is_flag=True, help="First wait until they are drained.")
@_timeout
@output_option
@with_client
async def drains(
    client: AsyncClient, nodes: tuple[str, ...], wait: bool, timeout: float | None, output: str | None
) -> None:
    """List the drains, and what still runs on their nodes.

    \b
    Examples:
      drover node drains
      drover node drains node1 --wait --timeout 3h
    """
    found = await client.drains(*nodes)
    if (wait or timeout is not None) and (awaited := nodes or [each.node for each in found]):
        found = await client.wait_drained(*awaited, timeout=timeout)
    if output:
        print_data(found, output)
    elif not found:
        note("No drain is planned.")
    else:
        _print(found)


def _print(found: Sequence[DrainInfo]) -> None:
    rows = [
        (each.node, each.state, spelled(each.by.astimezone()), plain(each.reason), _occupants(each)) for each in found
    ]
    print_table(("NODE", "STATE", "EMPTY BY", "REASON", "STILL THERE"), rows)
    for each in found:
        for one in each.occupants if each.state == "Draining" else ():
            if not one.leaving:
                why = (
                    one.warning
                    or "Drover's scheduler has not moved it. It leaves other schedulers' pods to kubectl drain."
                )
                note(f"{one.namespace}/{one.pod}: {plain(why)}")


def _occupants(drain: DrainInfo) -> str:
    return ", ".join(dict.fromkeys(f"{each.namespace}/{each.job or each.pod}" for each in drain.occupants))
