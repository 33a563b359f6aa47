import click

from drover.cli import drain, quarantine
from drover.cli.completing import complete_nodes
from drover.cli.flags import cluster_options
from drover.cli.output import note, output_option, plain, print_data, print_table, span
from drover.cli.session import with_client
from drover.sdk import AsyncClient

_HEADER = ("NODE", "CARD", "CODE", "LEVEL", "AGE", "ENDED", "MESSAGE")

_node = click.argument("node", shell_complete=complete_nodes)
_cards = click.argument("cards", metavar="CARD...", nargs=-1, required=True)


@click.group()
@cluster_options
def command() -> None:
    """Drain nodes, show the faults of cards, and take cards out of service.

    \b
    Example:
      drover node faults
    """


command.add_command(drain.drain)
command.add_command(drain.drains)
command.add_command(drain.undrain)
command.add_command(quarantine.quarantined)
command.add_command(quarantine.release)


@command.command()
@click.argument("node", required=False, shell_complete=complete_nodes)
@click.option("--all", "ended", is_flag=True, help="Also the latest that have ended.")
@output_option
@with_client
async def faults(client: AsyncClient, node: str | None, ended: bool, output: str | None) -> None:
    """List the faults that stand on the cards of one node, or of all.

    \b
    Examples:
      drover node faults
      drover node faults node1 --all -o json
    """
    found = await client.faults(node, ended=ended)
    if output:
        print_data(found, output)
    elif not found:
        note(f"No card of {node} has a fault." if node else "No card has a fault.")
    else:
        rows = [
            (
                *(each.node, each.card, plain(each.code), each.level, span(each.since)),
                *(f"{span(each.ended)} ago" if each.ended else "", plain(each.message)),
            )
            for each in found
        ]
        shown = [column for column, name in enumerate(_HEADER) if ended or name != "ENDED"]
        # The slices of one chip have its faults, each.
        print_table([_HEADER[i] for i in shown], dict.fromkeys(tuple(row[i] for i in shown) for row in rows))


@command.command("cordon-card")
@_node
@_cards
@click.option("--reason", default="", help="Shown to every user with the card.")
@with_client
async def cordon_card(client: AsyncClient, node: str, cards: tuple[str, ...], reason: str) -> None:
    """Give these cards, named by index or ID, to no new pod. Pods that have them stay.

    \b
    Example:
      drover node cordon-card node1 3 --reason "Its fan rattles"
    """
    for index in await client.cordon_card(node, *cards, reason=reason):
        click.echo(f"Card {index} of {node} is cordoned.")


@command.command("uncordon-card")
@_node
@_cards
@with_client
async def uncordon_card(client: AsyncClient, node: str, cards: tuple[str, ...]) -> None:
    """Lift the cordon of these cards, and forget their faults. Those that the driver still shows come back.

    \b
    Example:
      drover node uncordon-card node1 3
    """
    for index in await client.uncordon_card(node, *cards):
        click.echo(f"Card {index} of {node} is uncordoned.")
