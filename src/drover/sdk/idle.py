"""Who holds the cards that their nodes' agents have flagged as idle."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec import Struct

from drover.kube.client import Client, Selection
from drover.objects.jobpods import LIVE_PODS, JobPod
from drover.objects.nodecards import Inventory
from drover.objects.resources import PODS
from drover.objects.terms import SUBMITTER_ANNOTATION, TICKET_ANNOTATION, read_ticket
from drover.sdk.card_hours import user_of
from drover.sdk.nodes import holder_of, idle_since, loads_of, read_inventories


class IdleCard(Struct, rename="camel"):
    node: str
    index: int
    model: str
    since: datetime


class IdleInfo(Struct, rename="camel", kw_only=True):
    """A job, or a pod outside any."""

    name: str
    namespace: str
    kind: str
    user: str
    queue: str | None  # None for a pod that another scheduler placed.
    since: datetime  # Of the card that has been idle longest.
    cards: list[IdleCard]


async def list_idle(client: Client, namespace: str | None) -> list[IdleInfo]:
    if not (cards := _idle_cards(await read_inventories(client))):
        return []
    return holders_of_idle(cards, await client.list(PODS, Selection(namespace, fields=LIVE_PODS), into=JobPod))


def holders_of_idle(cards: Mapping[str, IdleCard], pods: Iterable[JobPod]) -> list[IdleInfo]:
    """Those who have been idle longest come first."""
    found: dict[tuple[str, str, str], IdleInfo] = {}
    for pod in pods:
        meta = pod.metadata
        ticket = read_ticket(meta.annotations.get(TICKET_ANNOTATION, ""))
        user = user_of(ticket.submitter if ticket else meta.annotations.get(SUBMITTER_ANNOTATION, ""), meta.namespace)
        for card, load in ((cards[card], load) for card, load in loads_of(pod).items() if card in cards):
            job = holder_of(pod, load).job
            kind, name = (meta.controller.kind, job) if job and meta.controller else ("Pod", meta.name)
            queue = ticket.queue if ticket else None
            first = IdleInfo(
                name=name, namespace=meta.namespace, kind=kind, user=user, queue=queue, since=card.since, cards=[]
            )
            info = found.setdefault((meta.namespace, kind, name), first)
            info.since = min(info.since, card.since)
            if card not in info.cards:
                info.cards.append(card)
    return sorted(found.values(), key=lambda info: (info.since, info.namespace, info.name))


def _idle_cards(inventories: Mapping[str, Inventory]) -> dict[str, IdleCard]:
    return {
        card.id: IdleCard(node, card.index, card.model, since)
        for node, inventory in inventories.items()
        for card in inventory.cards
        if (since := idle_since(card, inventory))
    }
