"""Against starvation: the first gang that cannot start has room, or quota, kept for it.

There is one reservation for each set of nodes that gangs compete for, and one for each account that is full.
"""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from drover.engine.admission import Refusal, admit, is_bounded, would_start
from drover.engine.bids import Bid, read_bid
from drover.engine.cluster import Cluster
from drover.engine.forecast import forecast, reach
from drover.engine.gangs import Foresight
from drover.engine.keeping import Keeper
from drover.engine.line import Awaited, Change
from drover.engine.precedence import can_yield, ends_in_time, outranks, overtakes_at
from drover.engine.promises import Reservation
from drover.engine.quota import Kept
from drover.engine.room import Supply
from drover.engine.transaction import Transaction
from drover.model.gangs import GangKey
from drover.model.pods import Pod
from drover.model.terms import Ticket

_MOST_FORECASTS = 32  # In one round.
_TRUSTED_SECONDS = 300.0  # A forecast is, while all that it waits for are still there.
_SECONDS_A_POD = 1e-4  # And for this long in any case, since it costs in proportion to the pods.


class Reservations:
    """For one round."""

    def __init__(self, cluster: Cluster, bids: Mapping[GangKey, Bid], now: float) -> None:
        self._cluster = cluster
        self._book = cluster.reservations
        self._bids = bids
        self._now = now
        self._keeper = Keeper(cluster)
        self._absent: dict[GangKey, Bid] = {}  # Of holders that have no turn.
        self._outranks: dict[tuple[object, GangKey], bool] = {}
        self._confirmed: set[GangKey] = set()  # Holders that have had their turn.
        self._forecasts = 0
        self.eased: set[Awaited] = set()
        """What those wait for whom an ended or changed reservation may help."""
        self.recalled: set[GangKey] = set()
        """Rivals, which must have turns in one round for it to be seen who is first."""

    def binding(self, bid: Bid) -> list[Reservation]:
        if not self._book:
            return []
        accounts = self._cluster.books.accounts.bounds(bid.payer)
        bearing = (each for each in self._book.values() if each.seats or not each.accounts.isdisjoint(accounts))
        return [each for each in bearing if each.gang != bid.key and not self.outranks(bid, self._holder(each))]

    def outranks(self, bid: Bid, holder: Bid) -> bool:
        key = bid.key, holder.key
        if key not in self._outranks:
            self._outranks[key] = outranks(self._cluster, bid, holder)
        return self._outranks[key]

    def passes_at(self, bid: Bid, reservation: Reservation) -> float:
        return overtakes_at(bid, self._holder(reservation))

    def enforce(self, reservations: list[Reservation]) -> Kept:
        return self._keeper.enforce(reservations)

    def enforce_on(self, bid: Bid) -> Kept:
        return self.enforce(self.binding(bid))

    def admit(self, bid: Bid) -> Transaction | Refusal:
        """Outside reserved room if it can be; else inside, if it will be out of the holder's way."""
        if self._book and not is_bounded(self._cluster, bid) and self._has_no_seat(bid):
            return None
        binding = self.binding(bid)
        outcome = admit(self._cluster, bid, self.enforce(binding))
        if isinstance(outcome, Transaction) or not binding:
            return outcome
        standing = [each for each in binding if not ends_in_time(bid, each) and self._now < self.passes_at(bid, each)]
        lenders = [each for each in standing if can_yield(self._cluster, bid, self._holder(each), each)]
        if len(standing) == len(binding) and not lenders:
            return outcome
        marks = {*bid.ticket.yields_to, *(self._holder(each).mark for each in lenders)}
        ticket = replace(bid.ticket, yields_to=tuple(sorted(marks)))
        return admit(self._cluster, bid, self.enforce([each for each in standing if each not in lenders]), ticket)

    def note_borrowing(self, ticket: Ticket | None) -> None:
        """A reservation whose room has been lent must still be there to call it back."""
        for each in self._book.values() if ticket and ticket.yields_to else ():
            each.firm |= ticket is not None and self._holder(each).mark in ticket.yields_to

    def in_the_way(self, bid: Bid) -> list[Reservation]:
        """Those that alone keep it from starting."""
        if not self._book or self._has_no_seat(bid) or not (self.fits(bid, []) and (binding := self.binding(bid))):
            return []
        return [each for each in binding if len(binding) == 1 or not self.fits(bid, [each])] or binding

    def fits(self, bid: Bid, enforced: list[Reservation]) -> bool:
        cluster, kept = self._cluster, self.enforce(enforced)
        if bid.key.lone and bid.ask.ready and not (bid.ask.fragments_only or is_bounded(cluster, bid)):
            return cluster.ranking.best(bid.ask.ready[0].shape) is not None  # No trial is needed.
        return would_start(admit(cluster, bid, kept))

    def claim(self, bid: Bid, refusal: Refusal) -> bool:
        """For a gang that cannot start, but could on empty nodes. False if work without an end is in its way."""
        cluster, gang, own = self._cluster, bid.ask.gang, self._book.get(bid.key)
        self._confirmed.add(bid.key)
        on_quota = refusal if refusal and not refusal.guaranteed else None
        rivals = [] if own and (own.seats or on_quota) else self._rivals(bid, on_quota)
        wins = self._displaces(bid, rivals)
        for each in () if wins else rivals:
            each.contested = True
        if not (wins or own or bid.queue.strict) or (not own and self._forecasts >= _MOST_FORECASTS):
            return True

        basis = bid.ask.likeness, cluster.epoch, wins, on_quota and on_quota.account
        unripe = own is not None and own.basis == basis and self._now < (own.review_at or math.inf)
        if own and unripe and (until := self._trusted_until(own.made, own.leavers)):
            own.review_at = min(own.review_at or until, until) if own.made < self._now else own.review_at
            return True
        if (known := gang.foresight) and known.basis == basis and (until := self._trusted_until(known.made)):
            gang.foresight = known._replace(review_at=until if known.made < self._now else None)
            return known.foreseeable

        displaced = rivals if wins else []
        self._forecasts += 1
        kept = self.enforce([each for each in self.binding(bid) if each not in displaced])
        found = forecast(cluster, bid, kept, on_quota.account if on_quota else None)
        if found is None or not (wins or own):
            gang.foresight = Foresight(basis, None, self._now, found is not None)
            self.end(bid.key)
            return found is not None
        gang.foresight = None
        for each in displaced:
            self.end(each.gang)
        bounded = (account for account, bounds in cluster.books.accounts.bounds(bid.payer).items() if bounds)
        self._book[bid.key] = new = Reservation(
            gang=bid.key,
            start=found.start,
            seats=found.seats if wins and not on_quota else (),
            accounts=frozenset([on_quota.account] if on_quota else bounded),
            need=bid.need,
            leavers=found.leavers,
            review_at=found.review_at,
            basis=basis,
            made=self._now,
            firm=bool(own and own.firm),
            contested=bool(displaced or (own and own.contested)),
        )
        if own and _outline(own) != _outline(new):
            self.ease(own)
        return True

    def end(self, key: GangKey) -> None:
        if ended := self._book.pop(key, None):
            self.ease(ended)

    def ease(self, reservation: Reservation) -> None:
        self.eased |= reservation.accounts | ({Change.UNRESERVED} if reservation.seats else set())

    def _has_no_seat(self, bid: Bid) -> bool:
        """No node has the cards for any of its pods, whatever is reserved. In a full cluster most turns end here."""
        self.enforce([])
        supply = Supply(self._cluster.nodes)
        for demands in {pod.shape.demands for pod in bid.ask.ready}:
            if not (demands and demands[0].plain) or demands[0].count <= supply.of(demands[0].resource).max():
                return False
        return True

    def _holder(self, reservation: Reservation) -> Bid:
        key = reservation.gang
        if key not in self._bids and key not in self._absent:
            self._absent[key] = read_bid(self._cluster, self._cluster.gangs[key], self._now)
        return self._bids.get(key) or self._absent[key]

    def _trusted_until(self, made: float, leavers: tuple[Pod, ...] = ()) -> float | None:
        """None if a forecast that was made then must be made again."""
        pods, now = self._cluster.pods, self._now
        staying = all((known := pods.get(pod.uid)) and known.holds for pod in leavers)
        until = made + (_TRUSTED_SECONDS if staying else _SECONDS_A_POD * len(pods))
        return until if now < until or now == made else None

    def _rivals(self, bid: Bid, on_quota: Refusal) -> list[Reservation]:
        """One that it outranks is no rival: both may stand."""
        others = self.binding(bid)
        if on_quota:
            return [each for each in others if on_quota.account in each.accounts]
        if not others:
            return []
        hosts, wanted = self._cluster.nodes.hosts, reach(self._cluster, bid)
        return [each for each in others if any(s.node in hosts and wanted[hosts[s.node].row] for s in each.seats)]

    def _displaces(self, bid: Bid, rivals: list[Reservation]) -> bool:
        """It does if its turn has come before all of theirs, and none has kept anyone waiting."""
        if any(each.firm or each.gang in self._confirmed or self.outranks(self._holder(each), bid) for each in rivals):
            return False
        holders = {each.gang for each in rivals}
        if not holders <= self._bids.keys():
            self.recalled |= {bid.key, *holders}
        return holders <= self._bids.keys()


def _outline(reservation: Reservation) -> object:
    return (
        reservation.start,
        reservation.accounts,
        sorted((seat.node, *sorted(seat.cards)) for seat in reservation.seats),
    )
