"""Which cards a pod gets: those in its annotation wherever that is possible."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from drover.agent.pods import Pod
from drover.engine.cards import assign_cards
from drover.model.cards import (
    IDLE,
    Assignment,
    Card,
    Demand,
    Grant,
    Load,
    Use,
    card_ids,
    cards_needed,
    pod_use,
    total_use,
)
from drover.model.topology import Topology


@dataclass(frozen=True)
class Claims:
    """What other pods have to do with the node's cards."""

    held: Use = field(default_factory=dict)  # By live pods. Never given.
    promised: Use = field(default_factory=dict)  # To bound pods that the kubelet has not admitted yet. Given last.
    draining: Use = field(default_factory=dict)  # By pods that are gone but may not have exited. The taker waits.

    def to_respect(self) -> Iterator[Use]:
        """From all of them down to the least that must be."""
        yield total_use((self.held, self.promised, self.draining))
        if self.draining:
            yield total_use((self.held, self.promised))
        if self.promised:
            yield self.held

    def left_on(self, card: Card) -> str:
        used = self.held.get(card.id, IDLE)
        if used.whole or used.tenants >= card.tenants:
            return f"card {card.index} takes no more containers"
        return (
            f"card {card.index} has {card.shareable_mib - used.memory_mib} MiB and {card.compute - used.compute}% left"
        )


def claims_of_others(uid: str, pods: Mapping[str, Pod], uses: Mapping[str, Use], adopted: Assignment) -> Claims:
    """`uses` is the ledger's. `adopted` is what another plugin has given to this pod's other containers."""
    live = {other for other, pod in pods.items() if pod.live} - {uid}
    waiting = (pods[other] for other in live - uses.keys())
    return Claims(
        held=total_use([pod_use(adopted, ()), *(uses[other] for other in live & uses.keys())]),
        promised=total_use(pod_use(pod.annotated or {}, demands) for pod in waiting if (demands := pod.demands)),
        draining=total_use(uses[other] for other in uses.keys() - live - {uid}),
    )


def choose(
    demands: Sequence[Demand],
    wanted: Assignment | None,
    cards: Sequence[Card],
    claims: Claims,
    topologies: Sequence[Topology] = (),
) -> Assignment | None:
    """None only if the pod does not fit beside the live ones."""
    # The scheduler takes cards from the front, and may be binding some at this moment, so take from the back.
    ordered = sorted(cards, key=lambda card: (card.id in claims.promised, card.id in claims.draining, -card.index))
    if wanted is not None and _is_sound(wanted, demands, {card.id: card for card in cards}):
        kept = _substitute(wanted, demands, ordered, claims)
        # A substitute may lie in another ring.
        if kept and (card_ids(kept) == card_ids(wanted) or not any(each.layouts for each in topologies)):
            return kept
    for use in claims.to_respect():
        # A scheduler that knows no layouts may send a pod that cannot keep to one. That is better than to fail it.
        if picked := assign_cards(demands, ordered, use, topologies) or assign_cards(demands, ordered, use):
            return {name: tuple(sorted(grants, key=lambda grant: grant.index)) for name, grants in picked.items()}
    return None


def can_hold(card: Card, loads: Collection[Load]) -> bool:
    """Unlike `Card.has_room` it is the same in any order: the kubelet does not admit pods as they were placed."""
    total = sum(loads, IDLE)
    if total.whole:
        return sum(load != IDLE for load in loads) == 1
    return total.memory_mib <= card.shareable_mib and total.compute <= card.compute and total.tenants <= card.tenants


def is_complete(assignment: Assignment, demands: Sequence[Demand], cards: Collection[Card]) -> bool:
    """Each container has as many of this node's cards as it asks for."""
    pools = {card.id: card.resource for card in cards}
    given = Counter((name, pools.get(grant.id)) for name, grants in assignment.items() for grant in set(grants))
    return all(given[demand.container, demand.resource] == demand.count for demand in demands)


def _is_sound(wanted: Assignment, demands: Sequence[Demand], cards: Mapping[str, Card]) -> bool:
    """It gives just what is asked for, and would fit on an empty node."""
    if not is_complete(wanted, demands, cards.values()) or wanted.keys() != {demand.container for demand in demands}:
        return False
    if sum(map(len, wanted.values())) != sum(demand.count for demand in demands):
        return False
    if all(d.plain for d in demands) and len(card_ids(wanted)) != sum(cards_needed(demands).values()):
        return False  # The pod would hold more than is counted for it.

    running: dict[str, list[Load]] = {}
    for demand, card, grant in _each_grant(wanted, demands, cards):
        loads = [*running.get(card.id, ()), grant.load]
        if grant.load != demand.load_on(card) or not can_hold(card, loads):
            return False
        if not demand.transient:
            running[card.id] = loads
    return True


def _substitute(
    wanted: Assignment, demands: Sequence[Demand], cards: Sequence[Card], claims: Claims
) -> Assignment | None:
    """Keep each card that has room. For any other take a spare, of the same model if there is one."""
    by_id, own = {card.id: card for card in cards}, pod_use(wanted, demands)
    granted = list(_each_grant(wanted, demands, by_id))

    def stands_in(spare: Card, card: Card, use: Use) -> bool:
        users = [demand for demand, given, _ in granted if given is card]
        suits = all(demand.admits(spare) and demand.load_on(spare) == demand.load_on(card) for demand in users)
        return suits and can_hold(spare, (use.get(spare.id, IDLE), own[card.id]))

    given: dict[str, Card] = {}
    for card in (by_id[id_] for id_ in own):
        spares = [each for each in cards if each.id not in own and each not in given.values()]
        spares.sort(key=lambda spare: spare.model != card.model)
        fitting = (spare for use in claims.to_respect() for spare in spares if stands_in(spare, card, use))
        chosen = card if stands_in(card, card, claims.held) else next(fitting, None)
        if chosen is None:
            return None
        given[card.id] = chosen
    return {
        name: tuple(Grant(given[each.id].index, given[each.id].id, each.memory_mib, each.compute) for each in grants)
        for name, grants in wanted.items()
    }


def _each_grant(
    assignment: Assignment, demands: Sequence[Demand], cards: Mapping[str, Card]
) -> Iterator[tuple[Demand, Card, Grant]]:
    for demand in demands:
        for grant in assignment[demand.container]:
            if cards[grant.id].resource == demand.resource:
                yield demand, cards[grant.id], grant
