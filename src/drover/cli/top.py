from collections.abc import Iterable, Sequence

import click

from drover.cli.completing import complete_nodes
from drover.cli.flags import cluster_options, everywhere_option, job_argument
from drover.cli.output import memory, note, output_option, plain, portion, print_data, print_table, span, state
from drover.cli.queue_tables import print_use
from drover.cli.session import with_client
from drover.errors import NotFound
from drover.model.words import counted
from drover.objects.schema import suggestion
from drover.sdk import AsyncClient, CardInfo, NodeInfo, UsageInfo
from drover.sdk.nodes import Holder
from drover.sdk.room import Room, total_room
from drover.sdk.words import drain_state, drain_words, places

_CARD_HEADER = ("NODE", "CARD", "MODEL", "MEMORY", "HEALTH", "ID", "HELD BY", "BUSY", "MEMORY USED")


@click.group()
@cluster_options
def command() -> None:
    """Show who holds which cards, and what is left.

    \b
    Examples:
      drover top node
      drover top job
    """


@command.command("queue")
@output_option
@with_client
async def queue(client: AsyncClient, output: str | None) -> None:
    """Show what each queue holds, against its quotas.

    \b
    Example:
      drover top queue
    """
    queues = await client.queues()
    print_data(queues, output) if output else print_use(queues)


@command.command("node")
@click.argument("names", metavar="[NODE]...", nargs=-1, shell_complete=complete_nodes)
@click.option("-d", "--details", is_flag=True, help="A row for each card. Naming a node does the same.")
@output_option
@with_client
async def node(client: AsyncClient, names: tuple[str, ...], details: bool, output: str | None) -> None:
    """Show each node's cards, and the largest job that the free ones would hold.

    In the map, # is held whole, a digit counts the shares of a card, . is free, ~ is free but degraded, and ! is out
    of service.

    \b
    Examples:
      drover top node
      drover top node node1
    """
    nodes = await client.nodes()
    if unknown := set(names) - (known := {each.name for each in nodes}):
        hint = suggestion(min(unknown), known) or "To see them all: drover top node"
        raise NotFound(f"There is no node {min(unknown)}.", hint)
    nodes = [each for each in nodes if each.name in names or not names]
    if output:
        print_data(nodes, output)
        return
    if details or names:
        print_table(_CARD_HEADER, (_card_row(each, card) for each in nodes for card in each.cards))
    else:
        print_table(("NODE", "STATE", "MODEL", "CARDS", "FREE", "MAP", "HELD BY", "BUSY"), map(_node_row, nodes))
    if rooms := total_room(room for each in nodes for room in each.room):
        click.echo()
        print_table(("MODEL", "FREE", "LARGEST JOB NOW", "ON ONE NODE", "LARGEST SHARE"), map(_room_row, rooms))
    click.echo(f"\n{sum(each.free for each in nodes)} of {sum(len(each.cards) for each in nodes)} cards are free.")
    for each in nodes:
        if each.quarantined:
            note(f"{each.name}: Quarantined, so it gets no new pods. For the evidence: drover node quarantined")
        if each.drain:
            note(f"{each.name}: {plain(drain_words(each.drain))}")
        for text in each.notes:
            note(f"{each.name}: {plain(text)}")
    if any(each.state is None for each in nodes):
        note("You may not read nodes, so any that is down or cordoned is counted too.")


@command.command("job")
@job_argument("names", metavar="[JOB]...", nargs=-1)
@everywhere_option
@click.option("-d", "--details", is_flag=True, help="A row for each card. Naming a job does the same.")
@output_option
@with_client
async def job(
    client: AsyncClient, names: tuple[str, ...], all_namespaces: bool, details: bool, output: str | None
) -> None:
    """Show the cards that jobs hold, and how busy they are. A shared card's use is that of all its holders.

    \b
    Examples:
      drover top job
      drover top job ddp
    """
    usage = await client.usage(all_namespaces=all_namespaces)
    if names:
        usage = [each for name in names for each in await _named(client, usage, name)]
    first = 0 if all_namespaces else 1
    if output:
        print_data(usage, output)
    elif not usage:
        note("No cards are held or asked for.")
    elif details or names:
        header = ("NAMESPACE", "NAME", "REPLICA", "NODE", "CARD", "MODEL", "SHARE", "BUSY", "MEMORY USED", "HEALTH")
        print_table(header[first:], (row[first:] for each in usage for row in _held_rows(each)))
    else:
        header = ("NAMESPACE", "NAME", "KIND", "STATE", "AGE", "ASKED", "HELD", "BUSY", "MEMORY USED", "CARDS")
        print_table(header[first:], (_job_row(each)[first:] for each in usage))
    for each in () if output else usage:
        if idle := {(held.node, held.card.index): held.card.idle_since for held in each.held if held.card.idle_since}:
            who = f"{each.namespace}/{each.name}" if all_namespaces else each.name
            flag = (
                f"{who} holds {counted(len(idle), 'idle card')}, for up to {span(min(idle.values()))}: {places(idle)}"
            )
            note(click.style(flag, fg="yellow"))


async def _named(client: AsyncClient, usage: list[UsageInfo], name: str) -> list[UsageInfo]:
    if found := [each for each in usage if name in (each.name, f"{each.kind.lower()}/{each.name}")]:
        return found
    job = await client.get(name)
    return [each for each in usage if (each.namespace, each.kind, each.name) == (job.namespace, job.kind, job.name)]


def _node_row(node: NodeInfo) -> tuple[object, ...]:
    models = ",".join(dict.fromkeys(card.model for card in node.cards))
    holders = ", ".join(dict.fromkeys(_name(holder) for card in node.cards for holder in card.holders))
    marks, held = "".join(map(_mark, node.cards)), [card for card in node.cards if card.holders]
    states = ",".join(filter(None, (node.state, drain_state(node), "Quarantined" if node.quarantined else None)))
    return (node.name, states, models, len(node.cards), node.free, marks, holders, _busy(held))


def _card_row(node: NodeInfo, card: CardInfo) -> tuple[object, ...]:
    holders = ", ".join(_name(each) + (f" ({_share(each)})" if each.memory_mib else "") for each in card.holders)
    facts = (node.name, card.index, card.model, f"{card.memory_mib}Mi", _health(card), card.id)
    return (*facts, holders, _busy([card]), _memory_used([card]))


def _room_row(room: Room) -> tuple[object, ...]:
    count, each = room.largest_job
    largest = f"{counted(count, 'worker')} of {counted(each, 'card')}" if each else None
    share = memory(room.share_mib // 1024 * 1024 or room.share_mib) if room.share_mib else None  # Never rounded up.
    return (room.model, f"{room.free}/{room.cards}", largest, room.worker or None, share)


def _job_row(job: UsageInfo) -> tuple[object, ...]:
    cards = [each.card for each in job.held]
    where = places((each.node, each.card.index) for each in job.held)
    facts = (job.namespace, job.name, job.kind, state(job.state), span(job.created_at))
    return (*facts, job.cards, len(cards), _busy(cards), _memory_used(cards), where)


def _held_rows(job: UsageInfo) -> Iterable[tuple[object, ...]]:
    for each in job.held:
        card, holder = each.card, each.card.holders[0]
        facts = (job.namespace, job.name, holder.replica, each.node, card.index, card.model, _share(holder))
        yield (*facts, _busy([card]), _memory_used([card]), _health(card))
    if not job.held:
        yield (job.namespace, job.name, *[None] * 8)


def _mark(card: CardInfo) -> str:
    if card.fault is not None:
        return click.style("!", fg="red")
    if not card.holders:
        return click.style("~", fg="yellow") if card.warning else "."
    mark = str(min(len(card.holders), 9)) if card.holders[0].memory_mib else "#"
    return click.style(mark, fg="yellow" if card.warning else "cyan")


def _name(holder: Holder) -> str:
    return f"{holder.namespace}/{holder.job or holder.pod}" if holder.pod else "(another namespace)"


def _share(holder: Holder) -> str:
    return portion(holder.memory_mib, holder.compute) if holder.memory_mib else "whole"


def _health(card: CardInfo) -> str:
    if card.fault is not None:
        return click.style(plain(card.fault), fg="red")
    return click.style(f"Degraded: {plain(card.warning)}", fg="yellow") if card.warning else card.health


def _busy(cards: Sequence[CardInfo]) -> str:
    measured = [card.use.compute_percent for card in cards if not card.unmeasured]
    return f"{sum(measured) // len(measured)}%" if measured else ""


def _memory_used(cards: Sequence[CardInfo]) -> str:
    return memory(sum({card.id: card.use.memory_mib for card in cards}.values())) if cards else ""
