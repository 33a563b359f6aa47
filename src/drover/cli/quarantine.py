"""The commands of `drover node` for nodes on which jobs keep failing."""

import click

from drover.cli.completing import complete_nodes
from drover.cli.output import note, output_option, plain, print_data, print_table, span
from drover.cli.session import with_client
from drover.errors import Forbidden
from drover.sdk import AsyncClient


@click.command()
@output_option
@with_client
async def quarantined(client: AsyncClient, output: str | None) -> None:
    """List the nodes that get no new pods because jobs kept failing on them, with the evidence.

    \b
    Example:
      drover node quarantined
    """
    nodes = await client.nodes()
    if nodes and all(node.state is None for node in nodes):
        raise Forbidden(
            "You may not read nodes.", "If a quarantine keeps a job of yours waiting, `drover why` says so."
        )
    found = [node for node in nodes if node.quarantined]
    if output:
        print_data([{"node": node.name, "quarantine": node.quarantine} for node in found], output)
        return
    if not found:
        note("No node is quarantined.")
        return
    rows: list[tuple[str, ...]] = []
    for node in found:
        if (record := node.quarantine) and record.evidence:
            rows += (
                (node.name, span(record.since), f"{span(each.at)} ago", plain(str(each))) for each in record.evidence
            )
        else:
            rows.append((node.name, "", "", "None: it was tainted by hand."))
    print_table(("NODE", "FOR", "FAILED", "EVIDENCE"), rows)
    note(f"Once it is mended: drover node release {found[0].name}")


@click.command()
@click.argument("nodes", metavar="NODE...", nargs=-1, required=True, shell_complete=complete_nodes)
@with_client
async def release(client: AsyncClient, nodes: tuple[str, ...]) -> None:
    """End the quarantine of nodes. The failures so far no longer count against them.

    \b
    Example:
      drover node release node2
    """
    released = await client.release(*nodes)
    for node in dict.fromkeys(nodes):
        click.echo(f"{node} is released." if node in released else f"{node} was not quarantined.")
