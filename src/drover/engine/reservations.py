"""Against starvation: the first gang that cannot start has room, or quota, kept for it.

There is one reservation for each set of nodes that gangs compete for, and one for each account that is full.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from drover.engine.admission import Refusal, admit
from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.forecast import can_ever_fit, forecast, reach
from drover.engine.keeping import Keeper
from drover.engine.precedence import can_yield, ends_in_time, outranks
from drover.engine.promises import Reservation
from drover.engine.quota import Kept
from drover.engine.transaction import Transaction
from drover.model.gangs import GangKey

_MOST_FORECASTS = 32  # In one round.
_SECONDS_A_POD = 1e-4  # A forecast costs in proportion to the pods, so it is trusted for longer where they are many.


class Reservations:
    """For one round, in which every holder has a bid."""

    def __init__(self, cluster: Cluster, bids: Mapping[GangKey, Bid]) -> None:
        self._cluster = cluster
        self._book = cluster.reservations
        self._bids = bids
        self._keeper = Keeper(cluster)
        self._confirmed: set[GangKey] = set()  # Holders that have had their turn.
        self._forecasts = 0
        self.ended = self.moved = False

    def binding(self, bid: Bid) -> list[Reservation]:
        others = (each for key, each in self._book.items() if key != bid.key)
        return [each for each in others if not outranks(self._cluster, bid, self._bids[each.gang])]

    def enforce(self, reservations: list[Reservation]) -> Kept:
        return self._keeper.enforce(reservations)

    def admit(self, bid: Bid) -> Transaction | Refusal:
        """Outside reserved room if it can be; else inside, if it will be out of the holder's way."""
        binding = self.binding(bid)
        outcome = admit(self._cluster, bid, self.enforce(binding))
        if isinstance(outcome, Transaction) or not binding:
            return outcome
        standing = [each for each in binding if not ends_in_time(bid, each)]
        lenders = [each for each in standing if can_yield(self._cluster, bid, self._bids[each.gang], each)]
        if len(standing) == len(binding) and not lenders:
            return outcome
        marks = {*bid.ticket.yields_to, *(self._bids[each.gang].mark for each in lenders)}
        ticket = replace(bid.ticket, yields_to=tuple(sorted(marks)))
        outcome = admit(self._cluster, bid, self.enforce([each for each in standing if each not in lenders]), ticket)
        if isinstance(outcome, Transaction):
            for each in lenders:
                each.firm = True
        return outcome

    def in_the_way(self, bid: Bid) -> list[Reservation]:
        """Those that alone keep it from starting."""
        binding = self.binding(bid)
        if not (binding and self.fits(bid, [])):
            return []
        return [each for each in binding if len(binding) == 1 or not self.fits(bid, [each])] or binding

    def fits(self, bid: Bid, enforced: list[Reservation]) -> bool:
        outcome = admit(self._cluster, bid, self.enforce(enforced))
        if isinstance(outcome, Transaction):
            outcome.roll_back()
        return isinstance(outcome, Transaction)

    def claim(self, bid: Bid, refusal: Refusal) -> bool:
        """For a gang that cannot start. False if it is known that waiting will not bring it its room."""
        cluster, own = self._cluster, self._book.get(bid.key)
        self._confirmed.add(bid.key)
        if (refusal and refusal.final) or not can_ever_fit(cluster.nodes, bid):
            self.end(bid.key)
            return False
        on_quota = refusal if refusal and not refusal.guaranteed else None
        rivals = self._rivals(bid, on_quota)
        wins = (own and (own.seats or on_quota)) or all(self._displaces(bid, each) for each in rivals)
        for each in () if wins else rivals:
            each.contested = True
        if not (wins or own or bid.queue.strict) or (not own and self._forecasts >= _MOST_FORECASTS):
            return True

        basis = bid.ask.likeness, cluster.epoch, bool(wins), on_quota and on_quota.account
        if own and own.basis == basis and bid.now - own.made <= _SECONDS_A_POD * len(cluster.pods):
            return True
        displaced = rivals if wins and not (own and (own.seats or on_quota)) else []
        self._forecasts += 1
        found = forecast(cluster, bid, self.enforce([each for each in self.binding(bid) if each not in displaced]))
        if found is None:
            self.end(bid.key)
            return False
        if not (wins or own):
            return True

        for each in displaced:
            del self._book[each.gang]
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
            made=bid.now,
            firm=bool(own and own.firm),
            contested=bool(displaced or (own and own.contested)),
        )
        self.moved |= bool(displaced) or (own is not None and _outline(own) != _outline(new))
        return True

    def end(self, key: GangKey) -> None:
        self.ended |= self._book.pop(key, None) is not None

    def _rivals(self, bid: Bid, on_quota: Refusal) -> list[Reservation]:
        """One that it outranks is no rival: both may stand."""
        others = self.binding(bid)
        if on_quota:
            return [each for each in others if on_quota.account in each.accounts]
        if not others:
            return []
        hosts, wanted = self._cluster.nodes.hosts, reach(self._cluster.nodes, bid)
        return [each for each in others if any(s.node in hosts and wanted[hosts[s.node].row] for s in each.seats)]

    def _displaces(self, bid: Bid, reservation: Reservation) -> bool:
        earlier = not (reservation.firm or reservation.gang in self._confirmed)
        return earlier and not outranks(self._cluster, self._bids[reservation.gang], bid)


def _outline(reservation: Reservation) -> object:
    return (
        reservation.start,
        reservation.accounts,
        sorted((seat.node, *sorted(seat.cards)) for seat in reservation.seats),
    )
