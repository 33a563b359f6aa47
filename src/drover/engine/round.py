"""Gives each gang that is awake one turn."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from drover.engine import holds
from drover.engine.admission import Refusal, admit
from drover.engine.bids import Bid, read_bid
from drover.engine.cluster import Cluster
from drover.engine.entitlement import beyond_deserved
from drover.engine.gangs import Gang
from drover.engine.line import Change, File
from drover.engine.parking import Setback, park
from drover.engine.plan import Plan
from drover.engine.precedence import outranks
from drover.engine.preemption import Prospect, move_aside, preempt
from drover.engine.promises import Hold
from drover.engine.reservations import Reservations
from drover.engine.transaction import Transaction
from drover.engine.turns import in_turn
from drover.engine.waits import Waits
from drover.model.disruption import Preemption
from drover.model.gangs import GangKey


class Round:
    def __init__(self, cluster: Cluster, now: float, plan: Plan) -> None:
        self._cluster = cluster
        self._now = now
        self._plan = plan
        self._bids: dict[GangKey, Bid] = {}  # Of those that still wait for something.
        self._reservations = Reservations(cluster, self._bids)
        self._setbacks: dict[GangKey, Setback] = {}
        self._refused: dict[object, Setback] = {}  # By likeness. Room only shrinks, so a refusal stands.
        self._stalled: set[str] = set()  # Strict queues.
        self._released: list[Hold] = []
        self._followers: list[Gang] = []  # Woken, but not first in their cohorts.
        self._heirs: dict[GangKey, Gang] = {}  # By the gang that has just left a cohort, its new first.

    def run(self) -> None:
        # 1. Take the gangs that something has happened to, or that freed room may help.
        self._gather()
        # 2. Those that have room already go first: the partly bound, preemptors, and holders whose time has come.
        rest = [bid for bid in list(self._bids.values()) if bid.ask.ready and bid.ask.missing.pods]
        rest = [bid for bid in sorted(rest, key=_urgency) if not self._keep_promise(bid, rest)]
        # 3. Each of the others gets its minimum, or evicts for it, or waits. Those that would borrow come last.
        for bid in self._owners_first(rest):
            self._take_turn(bid)
        # 4. Elastic gangs grow into what is left.
        growing = [bid for bid in self._bids.values() if bid.ask.ready and not bid.ask.missing.pods]
        for bid in in_turn(self._cluster.books, growing, self._now):
            self._grow(bid)
        # 5. If allowed, running gangs move into gaps that nobody wants, to clear room in one piece.
        if self._cluster.defragment and self._cluster.books.preemptable:
            self._defragment()
        # 6. Say why the rest wait, with the numbers that the plan leaves, and park them until something can help.
        self._park()

    def _gather(self) -> None:
        cluster, reservations = self._cluster, self._reservations
        self._read(cluster.line.take_awake(self._now))
        promised = [*cluster.holds, *cluster.reservations]
        if self._bids or any(key not in cluster.gangs or not cluster.gangs[key].reason for key in promised):
            for key in cluster.reservations.keys() & cluster.gangs.keys() - self._bids.keys():
                cluster.line.wake(key)
            self._read(cluster.line.take_awake(self._now))
        for key in promised:
            bid, gang = self._bids.get(key), cluster.gangs.get(key)
            if (bid and not (bid.ask.ready and bid.ask.missing.pods)) or not (bid or (gang and gang.reason)):
                self._release(key)
                reservations.end(key)

        holders = [self._bids[key] for key in cluster.reservations if key in self._bids]
        ripe = [bid for bid in holders if reservations.fits(bid, reservations.binding(bid))]
        for bid in ripe:
            if not cluster.reservations[bid.key].firm:
                reservations.end(bid.key)
        if ripe or reservations.ended:
            # Whoever is next for a reservation must have it before smaller gangs take what is left.
            cluster.line.wake_awaiting(Change.UNRESERVED)
            self._read(cluster.line.take_awake(self._now))
            reservations.ended = False

    def _read(self, keys: Iterable[GangKey]) -> None:
        cluster, line = self._cluster, self._cluster.line
        gangs = [cluster.gangs[key] for key in keys]
        for gang in gangs:
            if gang.reason:
                self._plan.retried.add(gang.key)
            self._plan.reasons.pop(gang.key, None)
            gang.wait = None, False
            if heir := cluster.cohorts.refile(
                gang, alone=gang.key in cluster.holds or gang.key in cluster.reservations
            ):
                line.wake(heir.key)
        for gang in gangs:
            if gang.cohort and gang.cohort.members[0] is not gang and gang.key not in self._bids:
                self._followers.append(gang)
            elif (bid := self._bid(gang)) and bid.queue.strict:
                line.wake_awaiting(File(bid.queue.name))
        if line.stirring:
            self._read(line.take_awake(self._now))

    def _bid(self, gang: Gang) -> Bid | None:
        bid = read_bid(self._cluster, gang, self._now)
        if not (bid.ask.ready or bid.ask.obstacle):
            return None
        self._bids[gang.key] = bid
        return bid

    def _step_out(self, bid: Bid) -> None:
        """Of its cohort."""
        if heir := self._cluster.cohorts.leave(bid.ask.gang):
            self._heirs[bid.key] = heir

    def _heir(self, bid: Bid) -> Bid | None:
        gang = self._heirs.pop(bid.key, None)
        if gang is None or gang.key in self._bids:
            return None
        self._cluster.line.drop(gang.key)
        self._plan.reasons.pop(gang.key, None)
        return heir if (heir := self._bid(gang)) and heir.ask.ready else None

    def _keep_promise(self, bid: Bid, others: list[Bid]) -> bool:
        """Returns whether that was its turn."""
        cluster, reservations = self._cluster, self._reservations
        if bid.partly_bound or bid.key in cluster.holds or any(pod.nominated for pod in bid.ask.ready):
            hold = holds.end_hold(cluster, bid.key)
            outcome = admit(cluster, bid, reservations.enforce([]))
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
            if any(outranks(cluster, other, bid) for other in others if other is not bid):
                return False
            if isinstance(outcome := reservations.admit(bid), Transaction):
                self._start(bid, outcome)
                return True
        return False

    def _owners_first(self, bids: list[Bid]) -> Iterator[Bid]:
        books, borrowers = self._cluster.books, []
        for bid in in_turn(books, bids, self._now, self._heir):
            if bid.preemptable and not bid.queue.strict and beyond_deserved(books, bid.chain, bid.need):
                borrowers.append(bid)
            else:
                yield bid
        yield from in_turn(books, borrowers, self._now, self._heir)

    def _take_turn(self, bid: Bid) -> None:
        cluster, reservations = self._cluster, self._reservations
        if bid.queue.name in self._stalled:
            reservations.end(bid.key)
            self._setbacks[bid.key] = Setback(stalled=True)
            return
        if self._refused and bid.key not in cluster.reservations and (known := self._refused.get(bid.likeness)):
            self._setbacks[bid.key] = known
            return
        outcome = reservations.admit(bid)
        if isinstance(outcome, Transaction):
            self._start(bid, outcome)
        elif setback := self._press(bid, outcome):
            self._setbacks[bid.key] = setback
            if bid.key not in cluster.reservations:
                self._refused[bid.likeness] = setback

    def _press(self, bid: Bid, refusal: Refusal) -> Setback | None:
        """For a gang that does not fit as things are. None if room is now being made for it."""
        cluster, reservations = self._cluster, self._reservations
        placed = len(self._plan.placements)
        if bid.ask.fragments_only:
            return Setback(placed=placed)
        ahead = reservations.in_the_way(bid)
        for each in ahead:
            each.firm = True
        kept = reservations.enforce(reservations.binding(bid))
        found = Prospect() if refusal and refusal.final else preempt(cluster, bid, kept)
        if isinstance(found, Preemption):
            self._hold(bid, found)
            return None
        foreseeable = (bool(ahead) and bid.key not in cluster.reservations) or reservations.claim(bid, refusal)
        if bid.key in cluster.reservations:
            self._step_out(bid)
        if foreseeable and bid.queue.strict:
            self._stalled.add(bid.queue.name)
        return Setback(placed=placed, prospect=found)

    def _start(self, bid: Bid, transaction: Transaction) -> None:
        self._step_out(bid)
        placements = transaction.commit()
        self._plan.placements += placements
        self._reservations.end(bid.key)
        del self._bids[bid.key]
        if len(placements) < len(bid.ask.ready) or bid.ask.obstacle:
            self._bids[bid.key] = read_bid(self._cluster, bid.ask.gang, self._now)

    def _hold(self, bid: Bid, preemption: Preemption) -> None:
        self._step_out(bid)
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
            self._plan.placements += outcome.commit()
            bid = bid.asking(replace(bid.ask, ready=[pod for pod in bid.ask.ready if pod.uid not in placed]))
        self._bids[key], self._setbacks[key] = bid, Setback(placed=len(self._plan.placements))
        if not (bid.ask.ready or bid.ask.obstacle):
            del self._bids[key]

    def _defragment(self) -> None:
        """For one gang at a time, since nothing holds the room that the moved ones will go to."""
        cluster, reservations, tried = self._cluster, self._reservations, set()
        for key, setback in self._setbacks.items():
            bid = self._bids.get(key)
            if cluster.holds:
                return
            if (
                bid
                and bid.ask.missing.pods
                and not (setback.stalled or bid.ask.fragments_only or bid.likeness in tried)
            ):
                tried.add(bid.likeness)
                found = move_aside(cluster, bid, reservations.enforce(reservations.binding(bid)))
                if isinstance(found, Preemption):
                    self._hold(bid, found)
                elif found.hopeful and not setback.prospect.hopeful:
                    self._setbacks[key] = replace(setback, prospect=found)

    def _park(self) -> None:
        cluster, reservations, line = self._cluster, self._reservations, self._cluster.line
        waits, again = Waits(cluster, reservations), []
        for key, bid in self._bids.items():
            setback = self._setbacks.get(key, Setback(placed=len(self._plan.placements)))
            wait = waits.behind(bid) if setback.stalled else waits.of(bid)
            gang = bid.ask.gang
            (gang.cohort or gang).wait = wait.reason, wait.hopeless
            self._plan.reasons[key] = wait.reason
            if gang.cohort and line.refreshing:
                self._followers += gang.cohort.members
            park(cluster, bid, wait, setback)
            if setback.placed < len(self._plan.placements) and (bid.ask.tied or bid.ask.fragments_only):
                again.append(key)
        reservations.enforce([])
        self._plan.reasons.update((gang.key, gang.reason) for gang in self._followers if gang.cohort and gang.reason)

        for key in (*again, *(gang.key for gang in self._heirs.values())):
            line.wake(key)
        if reservations.ended:
            line.wake_awaiting(Change.UNRESERVED)
        if reservations.moved:
            line.wake_awaiting(Change.RESEATED)
        for hold in self._released:
            for host in filter(None, (cluster.nodes.hosts.get(seat.node) for seat in hold.seats)):
                line.room_freed(host.row)
            for account in cluster.books.accounts.bounds(hold.charge.payer):
                line.wake_awaiting(account)


def _urgency(bid: Bid) -> tuple[bool, int, float, int]:
    return not bid.partly_bound, -bid.priority, bid.created, bid.ask.gang.arrival
