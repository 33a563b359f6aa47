"""Chooses whom to evict for a gang: nobody, unless the whole gang then starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from drover.engine.bids import Bid
from drover.engine.clearing import Clearing, Unit
from drover.engine.cluster import Cluster
from drover.engine.defragment import can_move, movable
from drover.engine.openings import can_serve_several
from drover.engine.quota import Kept
from drover.engine.rights import Rights
from drover.engine.vacating import Vacating
from drover.engine.victims import exposed, going_with, permitted, safe_until, units_of, within_budgets
from drover.model.disruption import Eviction, Ground, Preemption
from drover.model.gangs import GangKey
from drover.model.pods import Pod

_MOST_GUESSES = 8


@dataclass(frozen=True, slots=True)
class Prospect:
    """No way was found now."""

    hopeful: bool = False  # There are victims, who may be enough once other room is freed.
    retry_at: float | None = None  # When the first of those that are too fresh may go.
    borrower: bool = False  # It can take nothing back until its own queue holds less.


NO_PROSPECT = Prospect()
_BORROWER = Prospect(borrower=True)


@dataclass(frozen=True, slots=True)
class _Proposal:
    seats: list[Pod]
    units: list[Unit]

    @property
    def cost(self) -> tuple[tuple[float, ...], float]:
        return max((unit.level for unit in self.units), default=()), sum(unit.work for unit in self.units)


def preempt(cluster: Cluster, bid: Bid, enforce: Callable[[], Kept]) -> Preemption | Prospect:
    """It changes nothing. `enforce` puts the reservations into force, and is called only if there may be victims."""
    if not (bid.preempts and cluster.books.preemptable):
        return NO_PROSPECT
    now = bid.now
    if Rights(cluster.books, bid).are_void():
        return _BORROWER
    kept = enforce()
    with Clearing(cluster, now) as clearing:
        rights = Rights(cluster.books, bid)
        units = units_of(cluster, exposed(cluster, rights, bid.key), now)
        ripe = [unit for unit in units if safe_until(unit) <= now]
        if units and (found := _cheapest(clearing, bid, kept, ripe, permitted(clearing, rights))):
            return _preemption(cluster, bid, found, lambda pods: rights.against(pods) or Ground.RECLAIM)
    return _prospect(units, now)


def move_aside(cluster: Cluster, bid: Bid, kept: Kept) -> Preemption | Prospect:
    """Evicts, with no right but that they can start again at once elsewhere. It changes nothing."""
    units = movable(cluster, bid)
    with Clearing(cluster, bid.now) as clearing:

        def permits(unit: Unit) -> bool:
            return within_budgets(clearing, going_with(clearing, unit))

        ripe = [unit for unit in units if safe_until(unit) <= bid.now]
        if ripe and (found := _cheapest(clearing, bid, kept, ripe, permits, moving=True)):
            return _preemption(cluster, bid, found, lambda _: Ground.DEFRAGMENT)
    return _prospect(units, bid.now)


def _prospect(units: list[Unit], now: float) -> Prospect:
    return Prospect(bool(units), min((time for unit in units if (time := safe_until(unit)) > now), default=None))


def _cheapest(
    clearing: Clearing,
    bid: Bid,
    kept: Kept,
    units: list[Unit],
    permits: Callable[[Unit], bool],
    *,
    moving: bool = False,
) -> _Proposal | None:
    vacating = Vacating(clearing, bid, kept, permits)
    ways = (False, True) if len(bid.needed) > 1 and can_serve_several(clearing.cluster, bid.needed, units) else (False,)
    proposals: list[_Proposal] = []
    for skip in range(_MOST_GUESSES):
        stranded = False
        for pro_rata in ways:
            if seats := vacating.search(units, pro_rata=pro_rata, skip=skip):
                if moving and not can_move(clearing, bid, seats, kept):
                    stranded = True
                else:
                    proposals.append(_Proposal(seats, list(clearing.units)))
        if proposals or not (vacating.denied or stranded):
            break
    clearing.restore_all()
    return min(proposals, key=lambda proposal: proposal.cost, default=None)


def _preemption(
    cluster: Cluster, bid: Bid, found: _Proposal, ground_of: Callable[[Sequence[Pod]], Ground]
) -> Preemption:
    by_gang: dict[GangKey, list[Pod]] = {}
    for unit in found.units:
        by_gang.setdefault(unit.pods[0].gang, []).extend(unit.pods)
    evictions = []
    for key, pods in by_gang.items():
        ground, queue = ground_of(pods), cluster.books.charges[pods[0].uid].payer.queue
        message, grace = _told(bid, key, queue, ground), cluster.books.tree.chain(queue)[0].checkpoint_grace
        evictions.append(Eviction(gang=key, pods=tuple(pods), ground=ground, message=message, least_grace=grace))
    return Preemption(gang=bid.key, seats=tuple(found.seats), evictions=tuple(evictions))


def _told(bid: Bid, victim: GangKey, queue: str, ground: Ground) -> str:
    owner = f" of {bid.payer.submitter[:253]}" if bid.payer.submitter else ""
    who = f"{bid.key.name if bid.key.namespace == victim.namespace else 'a job'}{owner} in queue {bid.queue.name}"
    match ground:
        case Ground.PRIORITY:
            return f"Preempted by {who}, which has a higher priority ({bid.priority})."
        case Ground.RECLAIM:
            return f"Preempted by {who}: queue {queue} held more than its share, and this job may overcommit."
        case Ground.BACKFILL:
            return f"Preempted by {who}, which was ahead in line and had lent its room until it could start."
        case _:
            return f"Moved to make room in one piece for {who}."
