"""Tries a bid against both the nodes and the quotas."""

from collections import Counter
from dataclasses import replace as amended
from functools import lru_cache

from msgspec.structs import replace

from drover.engine.asks import Ask
from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.packing import place_further, place_minimum
from drover.engine.quota import Excess, Kept, excess
from drover.engine.room import Supply
from drover.engine.tariff import summed
from drover.engine.transaction import Transaction
from drover.model.cards import Limits
from drover.model.pods import Shape
from drover.model.queues import MODEL_PREFIX, Amounts
from drover.model.terms import Ticket

Refusal = Excess | None
"""None stands for a lack of room."""


def admit(cluster: Cluster, bid: Bid, kept: Kept, ticket: Ticket | None = None) -> Transaction | Refusal:
    """An open transaction that places the gang's minimum; or, if it has that already, its next pod."""
    transaction, ask = Transaction(cluster, ticket or bid.ticket), bid.ask
    if not is_bounded(cluster, bid):
        return transaction if _place(transaction, ask) else None
    if refusal := excess(cluster.books, bid.payer, bid.need, kept):
        return refusal

    barred: list[str] = []
    while _place(transaction, ask):
        passed = excess(cluster.books, bid.payer, _taken_by(transaction), kept, has_room=True)
        if passed is None:
            return transaction
        transaction.roll_back()
        refusal = refusal if refusal and not refusal.final else passed
        if not passed.key.startswith(MODEL_PREFIX) or passed.key in barred:
            break
        barred.append(passed.key)  # Another model may do, of which the queue has more left.
        ask = _without_model(ask, passed.key)
    # A model of which it can never have enough is not what it waits for, if another would do.
    lacks_room = refusal and refusal.final and refusal.key in barred and _has_nodes(cluster, bid, ask)
    return None if lacks_room else refusal


def would_start(outcome: Transaction | Refusal) -> bool:
    """For a trial: whatever it placed is taken back."""
    if isinstance(outcome, Transaction):
        outcome.roll_back()
    return isinstance(outcome, Transaction)


def is_bounded(cluster: Cluster, bid: Bid) -> bool:
    return bool(cluster.books.tree.guaranteed()) or any(cluster.books.accounts.bounds(bid.payer).values())


def _taken_by(transaction: Transaction) -> Amounts:
    return summed(transaction.cluster.books.tariff.of(placement.pod) for placement in transaction.placements)


def _without_model(ask: Ask, key: str) -> Ask:
    model = key.removeprefix(MODEL_PREFIX)
    return amended(ask, ready=[replace(pod, shape=_barring(pod.shape, model)) for pod in ask.ready])


def _has_nodes(cluster: Cluster, bid: Bid, ask: Ask) -> bool:
    need = Counter(pod.shape for pod in bid.asking(ask).needed)
    return Supply(cluster.nodes, emptied=True).crowded(need) is None


def _place(transaction: Transaction, ask: Ask) -> bool:
    if ask.missing.pods:
        return place_minimum(transaction, ask)
    firsts = {pod.shape: pod for pod in reversed(ask.ready)}
    return any(place_further(transaction, ask, pod) for pod in reversed(firsts.values()))


@lru_cache(maxsize=1024)
def _barring(shape: Shape, model: str) -> Shape:
    demands = []
    for demand in shape.demands:
        limits = demand.limits or Limits()
        demands.append(replace(demand, limits=replace(limits, barred_models=(*limits.barred_models, model))))
    return replace(shape, demands=tuple(demands))
