"""The faults of cards, and an administrator's orders to take cards out of service."""

import asyncio
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from drover.errors import Conflict, Forbidden, InvalidInput, NotFound, TimedOut
from drover.kube.client import Client
from drover.kube.errors import NotServed
from drover.model.cards import Card, vendors_name
from drover.model.faults import Level, Scope
from drover.objects.cordons import CORDONED, CORDONS_ANNOTATION, Order, read_orders, write_orders
from drover.objects.meta import Named, Wire
from drover.objects.nodecards import NodeCards
from drover.objects.remarks import check_reason
from drover.objects.resources import NODE_CARDS, NODES
from drover.objects.schema import suggestion
from drover.sdk.jobs import not_installed

_OBEYED_WITHIN_SECONDS = 20.0
_POLL_SECONDS = 0.2
_TRIES = 5


class FaultInfo(Wire, kw_only=True):
    node: str
    card: int  # Its index.
    card_id: str
    code: str
    level: Level
    scope: Scope
    message: str
    since: datetime
    ended: datetime | None = None
    vendor_level: str = ""


async def list_faults(client: Client, node: str | None, *, ended: bool) -> list[FaultInfo]:
    try:
        nodes = [await _cards_of(client, node)] if node else await client.list(NODE_CARDS, into=NodeCards)
    except NotServed:
        raise not_installed("NodeCards") from None
    faults = [fault for each in nodes for fault in _faults(each) if ended or fault.ended is None]
    return sorted(faults, key=lambda fault: (fault.node, fault.card, fault.since))


async def order_cards(
    client: Client, node: str, names: Sequence[int | str], *, cordon: bool, reason: str = ""
) -> list[int]:
    """Returns the cards' indices once the node's agent has obeyed."""
    reason = check_reason(reason)
    if not names:
        raise InvalidInput("No card is named.", "Give the index or the ID of one.")
    cards = (await _cards_of(client, node)).status.cards
    chosen = {card.id: card.index for name in names for card in _named(cards, str(name), node)}
    try:
        await _write(client, node, dict.fromkeys(chosen, Order(cordon, datetime.now(UTC), reason)), cards)
    except Forbidden as error:
        raise Forbidden(error.message, error.hint or "Cards are an administrator's to cordon and uncordon.") from None

    deadline = time.monotonic() + _OBEYED_WITHIN_SECONDS
    while True:
        cordoned = {each.card_id for each in await list_faults(client, node, ended=False) if each.code == CORDONED}
        if all((card in cordoned) == cordon for card in chosen):
            return sorted(set(chosen.values()))
        if time.monotonic() > deadline:
            raise TimedOut(f"The agent of {node} has not answered.", "The order is stored, and holds once it runs.")
        await asyncio.sleep(_POLL_SECONDS)


async def _cards_of(client: Client, node: str) -> NodeCards:
    try:
        return await client.get(NODE_CARDS, node, into=NodeCards)
    except NotServed:
        raise not_installed("NodeCards") from None
    except NotFound:
        known = [each.metadata.name for each in await client.list(NODE_CARDS, into=Named)]
        hint = suggestion(node, known) or "See: drover top node"
        raise NotFound(f"There is no node {node[:253]!r} with cards.", hint) from None


def _faults(node: NodeCards) -> list[FaultInfo]:
    indices = {card.id: card.index for card in node.status.cards}
    return [
        FaultInfo(
            node=node.metadata.name,
            card=indices[fault.card],
            card_id=fault.card,
            code=fault.code,
            level=fault.level,
            scope=fault.scope,
            message=fault.message,
            since=fault.since,
            ended=fault.ended,
            vendor_level=fault.vendor_level,
        )
        for fault in node.status.faults
        if fault.card in indices
    ]


def _named(cards: Sequence[Card], name: str, node: str) -> list[Card]:
    """A sliced chip's index or ID stands for all its slices."""
    wanted = name.strip().lower()
    names = ((card, (str(card.index), card.id, vendors_name(card.id), card.parent)) for card in cards)
    if found := [card for card, own in names if wanted and wanted in map(str.lower, own)]:
        return found
    indices = ", ".join(map(str, sorted({card.index for card in cards})))
    raise NotFound(
        f"Node {node} has no card {name[:80]!r}.", f"Give an ID, or one of its indices: {indices or 'none'}."
    )


async def _write(client: Client, node: str, new: dict[str, Order], cards: Sequence[Card]) -> None:
    """A cordon outlasts a card's absence, since it may come back."""
    present = {card.id for card in cards}
    for tries_left in reversed(range(_TRIES)):
        meta = (await client.get(NODES, node, into=Named)).metadata
        kept = {
            id_: each for id_, each in (read_orders(meta.annotations) or {}).items() if each.cordoned or id_ in present
        }
        annotations = {CORDONS_ANNOTATION: write_orders(kept | new)}
        try:
            await client.patch(
                NODES, node, {"metadata": {"resourceVersion": meta.resource_version, "annotations": annotations}}
            )
            return
        except Conflict:
            if not tries_left:
                raise
