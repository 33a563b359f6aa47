"""Finds room for a gang with required ties, where each pod that is placed changes where the next may go."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from drover.engine.asks import Ask, size
from drover.engine.eligibility import Mask
from drover.engine.nodes import NodeTable
from drover.engine.room import Supply
from drover.engine.ties import goes_first
from drover.engine.transaction import Transaction
from drover.model.gangs import Quorum
from drover.model.pods import Pod, Shape

_MOST_DOMAINS = 64


def seat(transaction: Transaction, ask: Ask, chosen: Sequence[Pod]) -> bool:
    """Place all that the gang is missing, or nothing. Other members stand in for those `chosen` that find no node."""
    mark, uids = len(transaction.placements), {pod.uid for pod in chosen}
    pods = [*largest_first(chosen), *(pod for pod in ask.ready if pod.uid not in uids)]
    if not fill(transaction, pods, ask.missing):
        return True
    if len(transaction.placements) == mark:
        return False

    # The first pod's domain may have drawn the others to where they do not all fit.
    first = transaction.placements[mark].pod.uid
    transaction.roll_back(keep=mark)
    leader = next(pod for pod in pods if pod.uid == first)
    others = [pod for pod in pods if pod is not leader]
    for row in _starts(transaction, leader.shape, Counter(pod.shape for pod in chosen)):
        transaction.place(leader, row)
        if not fill(transaction, others, ask.missing.less({leader.role: 1})):
            return True
        transaction.roll_back(keep=mark)
    return False


def largest_first(pods: Sequence[Pod]) -> list[Pod]:
    sizes = {shape: size(shape) for shape in {pod.shape for pod in pods}}
    return sorted(pods, key=lambda pod: sizes[pod.shape], reverse=True)


def fill(transaction: Transaction, pods: Sequence[Pod], missing: Quorum) -> list[Pod]:
    """Give pods their best nodes until nothing is missing. Returns those that are needed and found none.

    A pod that finds none is tried again after the others, since it may be waiting for one of them.
    """
    placed: Counter[str] = Counter()
    short = missing
    while True:
        before = short
        left: list[Pod] = []
        stuck: set[Shape] = set()
        for pod in pods:
            roles = dict(short.roles)
            if pod.role not in roles and short.pods <= sum(roles.values()):
                continue
            if pod.shape not in stuck and transaction.place_best(pod):
                placed[pod.role] += 1
                short = missing.less(placed)
            else:
                stuck.add(pod.shape)
                left.append(pod)
        if not short.pods:
            return []
        if short == before:
            return left
        pods = left


def _starts(transaction: Transaction, leader: Shape, need: Counter[Shape]) -> Iterator[int]:
    """The leader's best node in each domain that could hold its followers, best first."""
    nodes = transaction.cluster.nodes
    keys = {term.key for shape in need if shape.ties for term in shape.ties.company.near}
    if not keys:
        return
    _, domains = np.unique([nodes.domains(key) for key in sorted(keys)], axis=1, return_inverse=True)
    roomy = nodes.present.copy()
    for shape, count in need.items():
        roomy &= _could_hold(nodes, shape, count, leader)
    seen = set()
    for row in transaction.cluster.ranking.leading(leader, len(roomy)):
        if roomy[row] and domains.flat[row] not in seen:
            seen.add(domains.flat[row])
            yield row
        if len(seen) == _MOST_DOMAINS:
            return


def _could_hold(nodes: NodeTable, shape: Shape, count: int, leader: Shape) -> Mask:
    """Where the leader can go, if `count` pods of the shape must all follow it."""
    ties, mask = shape.ties, nodes.present
    if not (ties and leader.ties and goes_first(nodes, ties) and ties.company.near[0].pods in leader.ties.selected_by):
        return mask
    room = Supply(nodes).room_by_node(shape)
    for term in ties.company.apart:
        if term.pods in ties.selected_by:
            room = np.where(nodes.domains(term.key) > 0, np.minimum(room, 1), room)
    for term in ties.company.near:
        domains = nodes.domains(term.key)
        mask = mask & (np.bincount(domains, room)[domains] >= count)
    return mask
