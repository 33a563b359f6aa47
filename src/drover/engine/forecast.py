"""Where and when a gang that cannot start now would first be able to, if nothing else started meanwhile."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from drover.engine.accounts import Account
from drover.engine.admission import is_bounded
from drover.engine.asks import choose, smallest_first
from drover.engine.bids import Bid
from drover.engine.clearing import Clearing, Unit
from drover.engine.cluster import Cluster
from drover.engine.distance import is_out_of_reach
from drover.engine.eligibility import Mask
from drover.engine.members import is_peculiar
from drover.engine.nodes import NodeTable
from drover.engine.promises import stand_in
from drover.engine.quota import Kept
from drover.engine.rights import Rights
from drover.engine.room import Supply
from drover.engine.vacating import Vacating
from drover.engine.victims import exposed, permitted, safe_until, units_of
from drover.model.pods import Pod, Shape

_MOST_CACHED = 1024
PATIENCE = 6 * 3600.0
"""Work with no limit is waited for until it has run this long, or half as long as the gang has waited."""


@dataclass(frozen=True, slots=True)
class Forecast:
    start: float | None  # None if it waits for work that declares no limit.
    seats: tuple[Pod, ...]
    leavers: tuple[Pod, ...]
    review_at: float | None


def can_ever_fit(cluster: Cluster, bid: Bid) -> bool:
    """By size, node rules and network, on empty nodes."""
    known, ask = cluster.ever_fitting, bid.ask
    if is_peculiar(ask.gang, ask.missing):
        return _can_ever_fit(cluster.nodes, bid)
    if (fits := known.get(likeness := ask.likeness)) is None:
        if len(known) >= _MOST_CACHED:
            known.clear()
        fits = known[likeness] = _can_ever_fit(cluster.nodes, bid)
    return fits


def _can_ever_fit(nodes: NodeTable, bid: Bid) -> bool:
    ever, ask = Supply(nodes, emptied=True), bid.ask
    pods = choose(smallest_first(ask.ready), ask.missing, ever.room) if len(ask.ready) > len(bid.needed) else None
    need = Counter(pod.shape for pod in pods or bid.needed)
    return not (ever.crowded(need) or ever.shortage(need) or is_out_of_reach(nodes, ask))


def reach(cluster: Cluster, bid: Bid) -> Mask:
    """The nodes that it competes for: those that could take one of its pods with cards, if it has any."""
    shapes = {pod.shape for pod in bid.needed}
    return _ever_suiting(cluster, {shape for shape in shapes if shape.demands} or shapes)


def _ever_suiting(cluster: Cluster, shapes: Iterable[Shape]) -> Mask:
    tariff = cluster.books.tariff
    masks = [tariff.suiting(shape) for shape in shapes]
    return reduce(or_, masks) if masks else np.zeros_like(cluster.nodes.present)


def forecast(cluster: Cluster, bid: Bid, kept: Kept, full: Account | None) -> Forecast | None:
    """None if work that has no end stands in its way wherever it might go. `full` is the account that stops it."""
    found = _forecast(cluster, bid, kept, _charged_to(cluster, full)) if full else None
    return found or _forecast(cluster, bid, kept, _in_the_way(cluster, bid))


def _forecast(cluster: Cluster, bid: Bid, kept: Kept, pods: Iterable[Pod]) -> Forecast | None:
    now = bid.now
    with Clearing(cluster, now) as clearing:
        rights = Rights(cluster.books, bid)
        evictable = _evictable(cluster, bid, rights)
        counted = {pod.uid for unit in evictable for pod in unit.pods}.union(cluster.books.leaving, bid.ask.gang.pods)
        ending = list(_ending(cluster, bid, [pod for pod in pods if pod.uid not in counted]))
        may_evict, waited = permitted(clearing, rights), set(ending)
        vacating = Vacating(clearing, bid, kept, lambda unit: unit in waited or may_evict(unit))
        seats = vacating.search([*evictable, *ending])
        if seats is None:
            return None
        seats = _sparing_idle_room(clearing, vacating, seats, ending)
        units = list(clearing.units)
        nodes = {seat.node for seat in seats}
        exiting = [pod for pod in clearing.exiting if pod.node in nodes or not units]
        start = max((now, *(unit.level[0] for unit in units), *(pod.gone_by for pod in exiting)))
        unknown = (unit.pods[0] for unit in units if unit in waited and unit.pods[0].end is None)
        review_at = min((_given_up_at(pod, bid) for pod in unknown), default=None)
        return Forecast(start if start < math.inf else None, tuple(seats), (*exiting, *clearing.lifted()), review_at)


def _ending(cluster: Cluster, bid: Bid, pods: Iterable[Pod]) -> Iterator[Unit]:
    """Those that the gang will wait for, each at the level of its end."""
    charges, tariff, horizon = cluster.books.charges, cluster.books.tariff, _horizon(bid)
    for pod in pods:
        if not (pod.finished or ((end := pod.end) is None and _is_endless(pod, horizon))):
            charge = charges.get(pod.uid)
            level = (math.inf if end is None else max(bid.now, end),)
            yield Unit((pod,), level, 1 + tariff.cards(charge.amounts) if charge else 1)


def _sparing_idle_room(clearing: Clearing, vacating: Vacating, seats: list[Pod], ending: list[Unit]) -> list[Pod]:
    """Where more ends by its start than it needs, the gang takes that room, and leaves others what is idle now."""
    nodes, mark = clearing.cluster.nodes, len(clearing.units)
    start = max((unit.level[0] for unit in clearing.units), default=math.inf)
    busy = {pod.node for pod in (*clearing.exiting, *clearing.lifted())}
    idle = [seat for seat in seats if seat.node not in busy and seat.shape.demands]
    surplus = [unit for unit in ending if unit.level[0] <= start < math.inf and unit not in clearing.units]
    if not (idle and surplus):
        return seats
    for unit in surplus:
        clearing.lift(unit)
    shape = idle[0].shape
    spare = Supply(nodes).room(shape) - sum(seat.shape == shape for seat in seats)
    spared = [stand_in(seat) for seat in idle if seat.shape == shape][: max(0, spare)]
    for pod in spared:
        nodes.add_pod(pod)
    moved = vacating.seats() if spared else None
    for pod in spared:
        nodes.remove_pod(pod)
    if moved is None:
        clearing.restore_all(keep=mark)
        return seats
    wanted = {seat.node for seat in moved}
    for unit in surplus:
        if unit.pods[0].node not in wanted:
            clearing.restore(unit)
    return moved


def _evictable(cluster: Cluster, bid: Bid, rights: Rights) -> list[Unit]:
    """Of what the gang may evict, that which it should not simply wait for."""
    pods = exposed(cluster, rights, bid.key) if bid.preempts else ()
    horizon = _horizon(bid)
    pods = (pod for pod in pods if (pod.end is None and _is_endless(pod, horizon)) or rights.was_lent(pod))
    timed: dict[Unit, Unit] = {}
    for unit in units_of(cluster, pods, bid.now):
        entails = tuple(timed[each] for each in unit.entails)
        timed[unit] = Unit(unit.pods, (max(bid.now, safe_until(unit)),), 1, entails)
    return list(timed.values())


def _in_the_way(cluster: Cluster, bid: Bid) -> Iterable[Pod]:
    nodes = cluster.nodes
    anywhere = bid.ask.tied or is_bounded(cluster, bid)
    rows = nodes.present if anywhere else _ever_suiting(cluster, {pod.shape for pod in bid.needed})
    return [pod for row in np.flatnonzero(rows).tolist() for pod in nodes.rows[row].pods.values()]


def _charged_to(cluster: Cluster, account: Account) -> list[Pod]:
    payers = cluster.books.accounts.payers(account)
    return [cluster.pods[uid] for uid, charge in cluster.books.charges.items() if charge.payer in payers]


def _is_endless(pod: Pod, horizon: float) -> bool:
    """Of a pod that declares no limit."""
    return pod.life.endless or pod.start <= horizon


def _horizon(bid: Bid) -> float:
    """The gang has given up on work that started by then. A millisecond keeps rounding from undoing that."""
    return min(bid.now - PATIENCE, (bid.now + bid.created) / 2) + 1e-3


def _given_up_at(pod: Pod, bid: Bid) -> float:
    """The longer a gang has waited, the longer it waits for later work. So in the end it outlasts any that ends."""
    return max(pod.start + PATIENCE, 2 * pod.start - bid.created)
