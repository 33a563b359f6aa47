"""How much of which cards a pod counts for, as quotas and card-hours see it."""

from typing import NamedTuple

from drover.engine.host import Host
from drover.model.cards import ALL, GIB, Card, Demand, Load, Use, cards_needed, pod_use
from drover.model.pods import Shape

CARD = 1000
_USUAL_MIB = 16 * GIB  # Stands in for the size of a card that no agent lists.


class Weight(NamedTuple):
    resource: str  # The pool.
    model: str  # Empty if no agent lists the node's cards.
    thousandths: int


def weigh(host: Host, shape: Shape, held: Use | None = None) -> list[Weight]:
    """On that host, whether or not the pod fits there now. Give `Pod.cards` as `held` for one that is placed.

    A share counts as the larger of its parts of the card's memory and compute.
    """
    if not shape.demands:
        return []
    if not held and len(shape.demands) == 1 and len(host.models) == 1:
        return _presumed(host, shape.demands[0])
    held = held or pod_use(host.pick_cards(shape) or {}, shape.demands)
    totals: dict[tuple[str, str], int] = {}
    for card in host.cards:
        if card.id in held:
            key = card.resource, card.model
            totals[key] = totals.get(key, 0) + fraction(card, held[card.id])
    if not totals:
        for demand in _at_the_peak(shape):
            for resource, model, thousandths in _presumed(host, demand):
                totals[resource, model] = totals.get((resource, model), 0) + thousandths
    return [Weight(*key, thousandths) for key, thousandths in totals.items()]


def fraction(card: Card, load: Load) -> int:
    """In thousandths. They round down, so that the shares which fill a card never count as more than one."""
    if load.whole:
        return CARD
    memory = load.memory_mib * CARD // max(1, card.shareable_mib or card.memory_mib)
    return min(CARD, max(1, memory, load.compute * CARD // ALL))


def _presumed(host: Host, demand: Demand) -> list[Weight]:
    pool = [card for card in host.cards if card.resource == demand.resource]
    card = next(filter(demand.admits, pool), pool[0] if pool else None)
    if card is None:
        card = Card(id="", index=0, vendor="", model="", product="", resource="", memory_mib=_USUAL_MIB, tenants=2)
    return [Weight(demand.resource, card.model, demand.count * fraction(card, demand.load_on(card)))]


def _at_the_peak(shape: Shape) -> list[Demand]:
    """The demands that stand when the pod has most cards."""
    lasting = [demand for demand in shape.demands if not demand.transient]
    moments = [lasting]
    for position, demand in enumerate(shape.demands):
        if demand.transient:
            moments.append([*(each for each in shape.demands[:position] if not each.transient), demand])
    return max(moments, key=lambda demands: sum(cards_needed(demands).values()))
