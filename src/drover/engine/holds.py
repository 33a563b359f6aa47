"""Holds room for a preemptor while its victims exit."""

from msgspec.structs import replace

from drover.engine.accounts import Charge
from drover.engine.bids import Bid
from drover.engine.clearing import OVERDUE, Clearing
from drover.engine.cluster import Cluster
from drover.engine.promises import Hold, stand_in
from drover.engine.quota import excess
from drover.engine.room import fits
from drover.engine.tariff import summed
from drover.engine.transaction import Transaction
from drover.engine.vacating import Vacating
from drover.model.disruption import Preemption
from drover.model.gangs import GangKey
from drover.model.pods import Shape


def begin_hold(cluster: Cluster, bid: Bid, preemption: Preemption) -> None:
    """The victims count as exiting from now on."""
    for eviction in preemption.evictions:
        for pod in eviction.pods:
            gone_by = bid.now + max(pod.life.grace, eviction.least_grace)
            cluster.put_pod(replace(pod, terminating=True, gone_by=gone_by))
    books, seats = cluster.books, preemption.seats
    nodes = {seat.node for seat in seats}
    exiting = {pod.uid for eviction in preemption.evictions for pod in eviction.pods}
    exiting.update(uid for uid, pod in books.leaving.items() if pod.node in nodes)
    charge = Charge(bid.payer, summed(map(books.tariff.of, seats)))
    # With nobody in its seats, it is quota that it waits for.
    resume_hold(cluster, bid.key, Hold(seats, charge, frozenset(exiting or books.leaving), cluster.epoch))


def resume_hold(cluster: Cluster, key: GangKey, hold: Hold) -> None:
    cluster.holds[key] = hold
    cluster.books.accounts.add(hold.charge)
    for seat in hold.seats:
        cluster.nodes.add_pod(stand_in(seat))


def end_hold(cluster: Cluster, key: GangKey) -> Hold | None:
    if hold := cluster.holds.pop(key, None):
        cluster.books.accounts.add(hold.charge, -1)
        for seat in hold.seats:
            cluster.nodes.remove_pod(stand_in(seat))
    return hold


def awaited_until(cluster: Cluster, hold: Hold, now: float) -> dict[str, float]:
    """By UID, when each pod that is still waited for will be overdue."""
    pods = filter(None, map(cluster.books.leaving.get, hold.exiting))
    return {pod.uid: pod.gone_by + OVERDUE for pod in pods if now < pod.gone_by + OVERDUE}


def stands(cluster: Cluster, bid: Bid, hold: Hold) -> bool:
    ready = {pod.uid for pod in bid.ask.ready}
    unchanged = hold.epoch == cluster.epoch and all(seat.uid in ready for seat in hold.seats)
    return unchanged and bool(awaited_until(cluster, hold, bid.now))


def take_seats(cluster: Cluster, bid: Bid, hold: Hold) -> Transaction | None:
    """For a gang whose own victims have gone, though those of a later hold on its nodes have not.

    That hold and its victims count twice for the same room, so here it keeps only its cards.
    """
    nodes, ready, own = cluster.nodes, {pod.uid: pod for pod in bid.ask.ready}, {seat.node for seat in hold.seats}
    others = [stand_in(seat) for each in cluster.holds.values() for seat in each.seats if seat.node in own]
    unchanged = hold.epoch == cluster.epoch and all(seat.uid in ready for seat in hold.seats)
    if not (others and unchanged and len(hold.seats) >= bid.ask.missing.pods) or bid.ask.tied:
        return None
    if not hold.exiting.isdisjoint(cluster.books.leaving) or excess(cluster.books, bid.payer, hold.charge.amounts, {}):
        return None
    for pod in others:
        nodes.remove_pod(pod)
        nodes.add_pod(replace(pod, shape=Shape(requests=())))
    transaction = Transaction(cluster, bid.ticket)
    for seat in hold.seats:
        if not fits(nodes, ready[seat.uid].shape, row := nodes.hosts[seat.node].row):
            transaction.roll_back()
            break
        transaction.place(ready[seat.uid], row)
    for pod in others:
        nodes.remove_pod(replace(pod, shape=Shape(requests=())))
        nodes.add_pod(pod)
    return transaction if transaction.placements else None


def once_exited(cluster: Cluster, bid: Bid) -> Preemption | None:
    """Seats that need no further eviction. This is also how a new leader takes a hold over."""
    with Clearing(cluster, bid.now) as clearing:
        seats = Vacating(clearing, bid, {}, lambda _: False).seats() if clearing.exiting else None
    return Preemption(gang=bid.key, seats=tuple(seats), evictions=()) if seats else None
