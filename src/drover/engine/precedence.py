"""Who goes before whom, and who may use room that is reserved for another gang."""

import math

from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.entitlement import Entitlements, beyond_deserved
from drover.engine.promises import Reservation
from drover.engine.queues import parting
from drover.engine.weights import CARD
from drover.model.neighbours import meets

_DAY = 86400


def pace(bid: Bid) -> float:
    """What each second of its wait counts for: short jobs delay others least, and wide ones fit seldom.

    Jobs without a limit all have the least pace. So they keep the order of their age, and a limit costs no place.
    """
    if bid.end == math.inf:
        return 1 / _DAY
    return math.sqrt(max(1.0, bid.tariff.cards(bid.need) / CARD)) / min(max(1, round(bid.end - bid.now)), _DAY)


def overtakes_at(bid: Bid, holder: Bid) -> float:
    """When its wait will count for more than the holder's, if they are one submitter's and both have limits."""
    alike = bid.payer == holder.payer and bid.priority == holder.priority and not bid.queue.strict
    if not alike or max(bid.end, holder.end) == math.inf or (ours := pace(bid)) <= (theirs := pace(holder)):
        return math.inf
    return math.floor(bid.created + (bid.created - holder.created) * theirs / (ours - theirs)) + 1


def outranks(cluster: Cluster, bid: Bid, holder: Bid) -> bool:
    """Turns and age do not count here: they are what a reservation protects its holder from."""
    books = cluster.books
    ours, theirs = parting(bid.chain, holder.chain)
    if not (ours and theirs):
        borrows = holder.preemptable and not bid.preemptable and beyond_deserved(books, holder.chain, holder.need)
        return bid.priority > holder.priority or (borrows and bid.priority == holder.priority)

    entitlements = Entitlements(books, [(bid.chain, bid.need), (holder.chain, holder.need)])
    for queue in ours:
        held, bound = books.accounts.held_under(queue.name), queue.guarantee
        if bound and all(
            held.get(key, 0) + bid.need[key] <= bound.get(key, 0) for key in entitlements.measures(queue, bid.need)
        ):
            return True
    senior = ours[-1].priority > theirs[-1].priority
    if holder.preemptable and not entitlements.covers(theirs[-1], holder.need):
        return senior or entitlements.covers(ours[-1], bid.need)
    return senior and (not bid.preemptable or entitlements.covers(ours[-1], bid.need))


def ends_in_time(bid: Bid, reservation: Reservation) -> bool:
    return reservation.start is not None and bid.end <= reservation.start


def can_yield(cluster: Cluster, bid: Bid, holder: Bid, reservation: Reservation) -> bool:
    """Whether the holder could evict it when the time comes."""
    budgets = cluster.budgets.get(bid.key.namespace, {}).values()
    return (
        bid.preemptable
        and holder.preempts
        and bid.ticket.safe_until <= max(bid.now, reservation.start or 0)
        and not any(meets(pod.labels, budget.selector) for budget in budgets for pod in bid.ask.ready)
    )
