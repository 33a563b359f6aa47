"""Who may use room that is reserved for another gang."""

from drover.engine.accounts import Account
from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.entitlement import Entitlements, beyond_deserved
from drover.engine.promises import Reservation
from drover.engine.queues import parting
from drover.model.neighbours import meets


def outranks(cluster: Cluster, bid: Bid, holder: Bid) -> bool:
    """Turns and age do not count here: they are what a reservation protects its holder from."""
    books = cluster.books
    ours, theirs = parting(bid.chain, holder.chain)
    if not (ours and theirs):
        borrows = holder.preemptable and not bid.preemptable and beyond_deserved(books, holder.chain, holder.need)
        return bid.priority > holder.priority or (borrows and bid.priority == holder.priority)

    entitlements = Entitlements(books, [(bid.chain, bid.need), (holder.chain, holder.need)])
    for queue in ours:
        held, keys = books.accounts.held(Account(queue.name)), entitlements.measures(queue, bid.need)
        if queue.guarantee and all(held.get(key, 0) + bid.need[key] <= queue.guarantee.get(key, 0) for key in keys):
            return True
    covered = entitlements.covers(ours[-1], bid.need)
    if holder.preemptable and not entitlements.covers(theirs[-1], holder.need):
        return covered or ours[-1].priority > theirs[-1].priority
    return (covered or not bid.preemptable) and ours[-1].priority > theirs[-1].priority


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
