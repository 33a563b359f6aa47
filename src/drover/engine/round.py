"""Gives each gang that is awake one turn."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from drover.engine import holds
from drover.engine.admission import Refusal, admit
from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.entitlement import beyond_deserved
from drover.engine.forecast import can_ever_fit
from drover.engine.parking import Setback, park
from drover.engine.plan import Plan
from drover.engine.preemption import move_aside, preempt
from drover.engine.promises import Hold
from drover.engine.quota import Excess
from drover.engine.reservations import Reservations
from drover.engine.roll import Roll
from drover.engine.transaction import Transaction
from drover.engine.turns import in_turn
from drover.engine.waits import Waits
from drover.model.disruption import Preemption
from drover.model.gangs import GangKey


class Round:
    def __init__(self, cluster: Cluster, now: float, plan: Plan, *, settling: bool = False) -> None:
        """A `settling` round wakes nobody merely to compete for reservations."""
        self._settling = settling
        self._cluster = cluster
        self._now = now
        self._plan = plan
        self._roll = Roll(cluster, now, plan)
        self._bids = self._roll.bids
        self._reservations = Reservations(cluster, self._bids, now)
        self._setbacks: dict[GangKey, Setback] = {}
        self._refused: dict[object, Setback] = {}  # By likeness. Room only shrinks, so a refusal stands.
        self._stalled: set[str] = set()  # Strict queues.
        self._released: list[Hold] = []

    def run(self) -> None:
        # 1. Take the gangs that something has happened to, or that freed room may help.
        self._gather()
        if self._bids:
            self._give_turns()
        # 6. Say why the rest wait, with the numbers that the plan leaves, and park them until something can help.
        self._park()

    def _give_turns(self) -> None:
        # 2. Those that have room already go first: the partly bound, preemptors, and holders whose time has come.
        rest = [bid for bid in list(self._bids.values()) if bid.ask.ready and bid.ask.missing.pods]
        rest = [bid for bid in sorted(rest, key=_urgency) if not (self._moor(bid) or self._keep_promise(bid, rest))]
        # 3. Each of the others gets its minimum, or evicts for it, or waits. Those that would borrow come last.
        for bid in self._owners_first(rest):
            with self._cluster.berths.opened(bid.key):
                self._take_turn(bid)
        # 4. Elastic gangs grow into what is left.
        growing = [bid for bid in self._bids.values() if bid.ask.ready and not bid.ask.missing.pods]
        for bid in in_turn(self._cluster.books, growing, self._now):
            self._grow(bid)
        # 5. If allowed, running gangs move into gaps that nobody wants, to clear room in one piece.
        if self._cluster.defragment and self._cluster.books.preemptable:
            self._defragment()

    def _gather(self) -> None:
        cluster, reservations = self._cluster, self._reservations
        self._roll.call()
        for key in [*cluster.holds, *cluster.reservations]:
            bid, gang = self._bids.get(key), cluster.gangs.get(key)
            if (bid and not (bid.ask.ready and bid.ask.missing.pods)) or not (bid or (gang and gang.reason)):
                self._release(key)
                reservations.end(key)
        for key, own in list(cluster.reservations.items()):
            if (bid := self._bids.get(key)) and reservations.fits(bid, reservations.binding(bid)):
                # Whoever is next for a reservation must have it before smaller gangs take what is left.
                reservations.ease(own)
                if not own.firm:
                    reservations.end(key)
        if reservations.eased:
            self._wake_eased()
            self._roll.call()

    def _wake_eased(self) -> None:
        while self._reservations.eased:
            self._cluster.line.wake_awaiting(self._reservations.eased.pop())

    def _moor(self, bid: Bid) -> bool:
        """Returns whether it has started, in the room that it kept and whatever else is free."""
        cluster = self._cluster
        if bid.key not in cluster.berths.of:
            return False
        with cluster.berths.opened(bid.key):
            if isinstance(outcome := admit(cluster, bid, self._reservations.enforce([])), Transaction):
                self._start(bid, outcome)
        return isinstance(outcome, Transaction)

    def _keep_promise(self, bid: Bid, others: list[Bid]) -> bool:
        """Returns whether that was its turn."""
        cluster, reservations = self._cluster, self._reservations
        if bid.partly_bound or bid.key in cluster.holds or any(pod.nominated for pod in bid.ask.ready):
            hold = holds.end_hold(cluster, bid.key)
            outcome = admit(cluster, bid, reservations.enforce([]))
            if hold and outcome is None:
                outcome = holds.take_seats(cluster, bid, hold)
            if hold and not isinstance(outcome, Transaction) and holds.stands(cluster, bid, hold):
                holds.resume_hold(cluster, bid.key, hold)
                return True
            self._released += [hold] if hold else []
            if isinstance(outcome, Transaction):
                self._start(bid, outcome)
                return True
            promised = hold or any(pod.nominated for pod in bid.ask.ready)
            if promised and (again := holds.once_exited(cluster, bid)):
                self._hold(bid, again)
                return True
        elif (own := cluster.reservations.get(bid.key)) and own.firm:
            if any(reservations.outranks(other, bid) for other in others if other is not bid):
                return False
            if isinstance(outcome := reservations.admit(bid), Transaction):
                self._start(bid, outcome)
                return True
        return False

    def _owners_first(self, bids: list[Bid]) -> Iterator[Bid]:
        books, borrowers = self._cluster.books, []
        for bid in in_turn(books, bids, self._now, self._roll.heir):
            if bid.preemptable and not bid.queue.strict and beyond_deserved(books, bid.chain, bid.need):
                borrowers.append(bid)
            else:
                yield bid
        yield from in_turn(books, borrowers, self._now, self._roll.heir)

    def _take_turn(self, bid: Bid) -> None:
        cluster, reservations = self._cluster, self._reservations
        if bid.queue.name in self._stalled:
            reservations.end(bid.key)
            self._setbacks[bid.key] = Setback(stalled=True)
            return
        ordinary = bid.key not in cluster.berths.of
        if (
            ordinary
            and self._refused
            and bid.key not in cluster.reservations
            and (known := self._refused.get(bid.likeness))
        ):
            self._setbacks[bid.key] = known
            return
        outcome = reservations.admit(bid)
        if isinstance(outcome, Transaction):
            self._start(bid, outcome)
        elif setback := self._press(bid, outcome):
            self._setbacks[bid.key] = setback
            if ordinary and bid.key not in cluster.reservations and not setback.passes_at:
                self._refused[bid.likeness] = setback

    def _press(self, bid: Bid, refusal: Refusal) -> Setback | None:
        """For a gang that does not fit as things are. None if room is now being made for it."""
        cluster, reservations = self._cluster, self._reservations
        setback = partial(Setback, len(self._plan.placements), refusal)
        if (refusal and refusal.final) or not can_ever_fit(cluster, bid):
            reservations.end(bid.key)
            return setback(hopeless=True)
        if bid.ask.fragments_only:
            return setback()
        ahead = reservations.in_the_way(bid)
        for each in ahead:
            each.firm = True
        found = preempt(cluster, bid, partial(reservations.enforce_on, bid))
        if isinstance(found, Preemption):
            self._hold(bid, found)
            return None
        foreseeable = (bool(ahead) and bid.key not in cluster.reservations) or reservations.claim(bid, refusal)
        if bid.key in cluster.reservations:
            self._roll.step_out(bid)
        if foreseeable and bid.queue.strict:
            self._stalled.add(bid.queue.name)
        passes_at = tuple(reservations.passes_at(bid, each) for each in ahead if bid.end < math.inf)
        return setback(prospect=found, passes_at=passes_at)

    def _start(self, bid: Bid, transaction: Transaction) -> None:
        self._roll.step_out(bid)
        self._reservations.note_borrowing(transaction.ticket)
        placements = transaction.commit()
        self._plan.placements += placements
        self._reservations.end(bid.key)
        self._cluster.berths.end(bid.key)
        del self._bids[bid.key]
        if len(placements) < len(bid.ask.ready) or bid.ask.obstacle:
            self._roll.read(bid.ask.gang)

    def _hold(self, bid: Bid, preemption: Preemption) -> None:
        self._roll.step_out(bid)
        self._cluster.berths.end(bid.key)
        holds.begin_hold(self._cluster, bid, preemption)
        self._plan.preemptions.append(preemption)
        self._reservations.end(bid.key)
        self._refused.clear()  # A victim may free more than the gang needs.

    def _release(self, key: GangKey) -> None:
        if hold := holds.end_hold(self._cluster, key):
            self._released.append(hold)

    def _grow(self, bid: Bid) -> None:
        key = bid.key
        while bid.ask.ready and isinstance(outcome := self._reservations.admit(bid), Transaction):
            placed = {placement.pod.uid for placement in outcome.placements}
            self._reservations.note_borrowing(outcome.ticket)
            self._plan.placements += outcome.commit()
            bid = bid.asking(replace(bid.ask, ready=[pod for pod in bid.ask.ready if pod.uid not in placed]))
        refusal = outcome if isinstance(outcome, Excess) else None
        self._bids[key], self._setbacks[key] = bid, Setback(placed=len(self._plan.placements), refusal=refusal)
        if not (bid.ask.ready or bid.ask.obstacle):
            del self._bids[key]

    def _defragment(self) -> None:
        """For one gang at a time, since nothing holds the room that the moved ones will go to."""
        cluster, reservations, tried = self._cluster, self._reservations, set()
        for key, setback in self._setbacks.items():
            bid = self._bids.get(key)
            if cluster.holds:
                return
            if bid is None or setback.stalled or setback.hopeless or bid.ask.fragments_only:
                continue
            if bid.ask.missing.pods and bid.likeness not in tried:
                tried.add(bid.likeness)
                found = move_aside(cluster, bid, reservations.enforce_on(bid))
                if isinstance(found, Preemption):
                    self._hold(bid, found)
                elif found.hopeful and not setback.prospect.hopeful:
                    self._setbacks[key] = replace(setback, prospect=found)

    def _park(self) -> None:
        cluster, reservations, line = self._cluster, self._reservations, self._cluster.line
        waits, followers, placed = Waits(cluster, reservations), self._roll.followers, len(self._plan.placements)
        again = [gang.key for gang in self._roll.heirs.values()]
        for key, bid in self._bids.items():
            gang, setback = bid.ask.gang, self._setbacks.get(key, Setback())
            wait = waits.of(bid, setback)
            (gang.cohort or gang).wait = wait.reason, wait.hopeless
            self._plan.reasons[key] = wait.reason
            if gang.cohort and line.refreshing and cluster.explains:
                followers += gang.cohort.members
            park(cluster, bid, setback)
            if setback.placed < placed and (bid.ask.tied or bid.ask.fragments_only):
                again.append(key)
        reservations.enforce([])
        self._plan.reasons.update((gang.key, gang.reason) for gang in followers if gang.cohort and gang.reason)

        if not self._settling:
            again += reservations.recalled & cluster.gangs.keys()
            self._wake_eased()
        for key in again:
            line.wake(key)
        for hold in self._released:
            for host in filter(None, (cluster.nodes.hosts.get(seat.node) for seat in hold.seats)):
                line.room_freed(host.row)
            for account in cluster.books.accounts.bounds(hold.charge.payer):
                line.wake_awaiting(account)


def _urgency(bid: Bid) -> tuple[bool, int, float, int]:
    return not bid.partly_bound, -bid.priority, bid.created, bid.ask.gang.arrival
