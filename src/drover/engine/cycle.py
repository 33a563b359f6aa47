"""One scheduling cycle: a cluster in, a plan out."""

from collections.abc import Iterable
from dataclasses import dataclass

from drover.engine.asks import Ask, read_ask
from drover.engine.cluster import Cluster
from drover.engine.explain import explain
from drover.engine.line import STORAGE, Awaited
from drover.engine.objections import explain_ties
from drover.engine.packing import place_further, place_minimum
from drover.engine.transaction import Placement, Transaction
from drover.model.gangs import GangKey
from drover.model.reasons import Reason


@dataclass(frozen=True, slots=True)
class Plan:
    placements: list[Placement]  # Reserved in the cluster already, gang after gang.
    reasons: dict[GangKey, Reason]  # For each gang that had a turn and still waits. A parked one keeps its own.


def schedule(cluster: Cluster) -> Plan:
    # 1. Take the gangs that something has happened to, or that freed room may help.
    asks = _gather(cluster, cluster.line.take_awake())
    # 2. Put them in order.
    asks.sort(key=_turn)
    # 3. Give each its minimum or nothing, then as many further pods as fit. One that fails blocks nobody.
    placements, unsatisfied = _place(cluster, asks)
    # 4. Say why the rest wait. This comes last, so that the numbers are those that the plan leaves.
    reasons = _explain(cluster, unsatisfied)
    # 5. Park them until something changes that can help.
    for ask in unsatisfied:
        ask.gang.reason = reasons[ask.gang.key]
        cluster.line.park(ask.gang.key, _awaited(ask))
    return Plan(placements, reasons)


def _gather(cluster: Cluster, keys: Iterable[GangKey]) -> list[Ask]:
    asks = []
    for key in keys:
        gang = cluster.gangs[key]
        gang.reason = None
        ask = read_ask(cluster, gang)
        if ask.ready or ask.obstacle:
            asks.append(ask)
    return asks


def _turn(ask: Ask) -> tuple[bool, int, float, int]:
    """A partly bound gang holds room that it cannot use, so it goes first; then priority; then age."""
    gang = ask.gang
    partly_bound = 0 < ask.missing.pods < gang.minimum.pods
    priority = ask.ready[0].priority if ask.ready else 0
    created = gang.group.created if gang.group else min(pod.created for pod in gang.pods.values())
    return not partly_bound, -priority, created, gang.arrival


def _place(cluster: Cluster, asks: Iterable[Ask]) -> tuple[list[Placement], list[Ask]]:
    """Returns the placements, and what the gangs still ask for after them."""
    placements, unsatisfied = _place_each(cluster, asks)
    placed = placements
    # A pod that was placed may be the very one that an earlier gang's affinity or spread was waiting for.
    while placed and (tied := [ask for ask in unsatisfied if ask.tied]):
        placed, still = _place_each(cluster, tied)
        placements = placements + placed
        unsatisfied = [ask for ask in unsatisfied if not ask.tied] + still
    return placements, unsatisfied


def _place_each(cluster: Cluster, asks: Iterable[Ask]) -> tuple[list[Placement], list[Ask]]:
    placements: list[Placement] = []
    unsatisfied: list[Ask] = []
    refused: set[object] = set()  # Room only shrinks in a pass, so what was refused once stays refused.
    for ask in asks:
        if not ask.ready or (refused and ask.likeness in refused):
            unsatisfied.append(ask)
            continue
        placed = _place_gang(cluster, ask)
        placements += placed
        if not placed:
            refused.add(ask.likeness)
            unsatisfied.append(ask)
        elif len(placed) < len(ask.ready) or ask.obstacle:
            unsatisfied.append(read_ask(cluster, ask.gang))
    return placements, unsatisfied


def _place_gang(cluster: Cluster, ask: Ask) -> list[Placement]:
    transaction = Transaction(cluster)
    if place_minimum(transaction, ask) and len(transaction.placements) < len(ask.ready):
        required = {placement.pod.uid for placement in transaction.placements}
        for pod in ask.ready:
            if pod.uid not in required:
                place_further(transaction, ask, pod)
    return transaction.commit()


def _explain(cluster: Cluster, asks: Iterable[Ask]) -> dict[GangKey, Reason]:
    reasons: dict[GangKey, Reason] = {}
    explained: dict[object, Reason] = {}
    for ask in asks:
        if ask.obstacle and not ask.ready:
            reasons[ask.gang.key] = ask.obstacle
            continue
        likeness = ask.likeness
        if likeness not in explained:
            by_ties = explain_ties(cluster, ask) if ask.tied else None
            explained[likeness] = by_ties or explain(cluster.nodes, ask)
        reasons[ask.gang.key] = explained[likeness]
    return reasons


def _awaited(ask: Ask) -> set[Awaited]:
    awaited: set[Awaited] = set()
    for shape in {pod.shape for pod in ask.ready}:
        awaited.add(shape.untied)
        if shape.ties:
            awaited.update(term.pods for term in shape.ties.required())
    if any(pod.claims for pod in ask.gang.pods.values()):
        awaited.add(STORAGE)
    return awaited
