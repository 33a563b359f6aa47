"""Which running gangs could be moved out of a waiting one's way, and start again at once elsewhere."""

import math
from collections import Counter

from msgspec.structs import replace

from drover.engine.accounts import Charge
from drover.engine.bids import Bid
from drover.engine.clearing import Clearing, Unit
from drover.engine.cluster import Cluster
from drover.engine.members import as_members
from drover.engine.nodegroups import fenced
from drover.engine.quota import Kept, excess
from drover.engine.room import Supply
from drover.engine.seating import largest_first
from drover.engine.transaction import Transaction
from drover.engine.victims import units_of
from drover.model.pods import Pod

_ONE_MOVE = 1e15  # More than any work, so that the number of moves decides.


def movable(cluster: Cluster, bid: Bid) -> list[Unit]:
    """None unless enough is free in sum."""
    if Supply(cluster.nodes).shortage(Counter(pod.shape for pod in bid.needed)):
        return []
    pods = (pod for pods in cluster.books.preemptable.alike() for pod in pods if pod.gang != bid.key)
    units = units_of(cluster, pods, bid.now)
    # An elastic gang's optional pods may move, but its core would take them all along.
    units = [unit for unit in units if not unit.entails and all(_restarts_freely(cluster, pod) for pod in unit.pods)]
    return [Unit(unit.pods, (), _ONE_MOVE + unit.work) for unit in units]


def can_move(clearing: Clearing, bid: Bid, seats: list[Pod], kept: Kept) -> bool:
    """Whether all that is lifted finds room and quota again, with the gang in its seats."""
    cluster = clearing.cluster
    returning: list[Pod] = []
    for pod in clearing.lifted():
        again = fenced(
            replace(pod, node="", cards={}), cluster.books.tree.chain(cluster.books.charges[pod.uid].payer.queue)
        )
        returning += as_members(cluster.nodes, cluster.gangs[pod.gang], [again]) if pod.group else [again]
    returning = cluster.drains.kept_off(returning, math.inf)
    for seat in seats:
        cluster.nodes.add_pod(seat)
    transaction = Transaction(cluster)
    placed = all(map(transaction.place_best, largest_first(returning)))
    transaction.roll_back()
    for seat in seats:
        cluster.nodes.remove_pod(seat)
    return placed and _have_quota(clearing, bid, kept)


def _have_quota(clearing: Clearing, bid: Bid, kept: Kept) -> bool:
    books = clearing.cluster.books
    charges = [Charge(bid.payer, bid.need), *(books.charges[pod.uid] for pod in clearing.lifted())]
    passed = False
    for charge in charges:
        passed |= excess(books, charge.payer, charge.amounts, kept, has_room=True) is not None
        books.accounts.add(charge)
    for charge in charges:
        books.accounts.add(charge, -1)
    return not passed


def _restarts_freely(cluster: Cluster, pod: Pod) -> bool:
    """Where neighbours, volumes or the network tie a pod down, room alone does not show that it would start again."""
    group = cluster.gangs[pod.gang].group if pod.group else None
    chain = cluster.books.tree.chain(cluster.books.charges[pod.uid].payer.queue)
    tied = pod.company or pod.claims or (group and (group.nearness or group.subgroups))
    return pod.life.replaced and not tied and not any(queue.closed or queue.fault for queue in chain)
