"""Finds the cheapest running work whose going would let a gang start. Preemption and forecasts both ask here.

Units are lifted, likeliest first, until the real placement succeeds. Then each is put back if it can be spared.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count, islice

from drover.engine.admission import admit
from drover.engine.asks import size
from drover.engine.bids import Bid
from drover.engine.clearing import Clearing, Unit
from drover.engine.openings import Opening, openings
from drover.engine.quota import Kept, excess
from drover.engine.room import Supply, fits
from drover.engine.tariff import summed
from drover.engine.transaction import Transaction
from drover.model.pods import Pod

_MOST_REPLACEMENTS = 2048  # Of pods, in trying whether the gang could do without a unit by going elsewhere.


class Vacating:
    """`permits` is asked just before a unit is lifted, since what has gone before may change its answer."""

    def __init__(self, clearing: Clearing, bid: Bid, kept: Kept, permits: Callable[[Unit], bool]) -> None:
        self._clearing = clearing
        self._cluster = clearing.cluster
        self._bid = bid
        self._kept = kept
        self._permits = permits
        self.denied = False
        """Some unit was not permitted, so another order might have ended otherwise."""

    def seats(self) -> list[Pod] | None:
        """Where the gang would go with the clearing as it is."""
        outcome = admit(self._cluster, self._bid, self._kept)
        if not isinstance(outcome, Transaction):
            return None
        seats = [placement.pod for placement in outcome.placements]
        outcome.roll_back()
        return seats

    def search(self, units: Sequence[Unit], *, pro_rata: bool = False, skip: int = 0) -> list[Pod] | None:
        """The gang's seats, with just those units left lifted that it needs gone. `skip` drops the best guesses."""
        self._clearing.restore_all()
        if not self._free_quota(units):
            return None
        seats = self.seats()
        if seats is None:
            shape, wanted = max(Counter(pod.shape for pod in self._bid.needed).items(), key=lambda e: size(e[0]))
            left = [unit for unit in units if unit not in self._clearing.units]
            guesses = islice(openings(self._cluster, shape, left, pro_rata=pro_rata), skip, None)
            lifts = (opening for opening in guesses if self._lift(opening))
            lacking = max(1, wanted - Supply(self._cluster.nodes).room(shape))
            for step in chain((lacking,), (2**power for power in count())):
                if not list(islice(lifts, step)):
                    return None
                if seats := self.seats():
                    break
        return self._spare(seats) if seats and len(self._clearing.units) > 1 else seats

    def _free_quota(self, units: Sequence[Unit]) -> bool:
        books, bid = self._cluster.books, self._bid
        passed = excess(books, bid.payer, bid.need, self._kept)
        for unit in sorted(units, key=_cost) if passed else ():
            if passed is None:
                break
            charge = books.charges.get(unit.pods[0].uid)
            helps = charge and passed.account in books.accounts.bounds(charge.payer)
            if helps and any(passed.key in books.charges[pod.uid].amounts for pod in unit.pods):
                self._lift(Opening(False, unit.level, unit.work, [unit]))
                passed = excess(books, bid.payer, bid.need, self._kept)
        return passed is None

    def _lift(self, opening: Opening) -> bool:
        """All of it, or none."""
        mark = len(self._clearing.units)
        for unit in opening.units:
            if unit in self._clearing.units:
                continue
            if not self._permits(unit):
                self.denied = True
                self._clearing.restore_all(keep=mark)
                return False
            self._clearing.lift(unit)
        return True

    def _spare(self, seats: list[Pod]) -> list[Pod]:
        if not self._bid.ask.tied:
            by_node: dict[str, list[Pod]] = {}
            for seat in seats:
                by_node.setdefault(seat.node, []).append(seat)
            books, payer = self._cluster.books, self._bid.payer
            need = summed(map(books.tariff.of, seats))

            def keeps_its_nodes(unit: Unit) -> bool:
                nodes = {pod.node for pod in unit.pods}
                reseated = self._reseated(seat for node in nodes for seat in by_node.get(node, ()))
                if reseated is None or excess(books, payer, need, self._kept, has_room=True):
                    return False
                by_node.update({node: [seat for seat in reseated if seat.node == node] for node in nodes})
                return True

            before = list(self._clearing.units)
            # The placement is a heuristic, so it may not find again what is known to fit.
            if again := self.seats() if self._restore_each(keeps_its_nodes) else seats:
                seats = again
            else:
                for unit in before:
                    if unit not in self._clearing.units:
                        self._clearing.lift(unit)
        affordable = self._bid.ask.tied or len(self._clearing.units) * len(seats) <= _MOST_REPLACEMENTS
        if affordable and self._restore_each(lambda _: self.seats() is not None):
            seats = self.seats() or seats
        return seats

    def _restore_each(self, can_stay: Callable[[Unit], bool]) -> bool:
        """Dearest first, but a gang's core before its optional pods. Returns whether any stays."""
        clearing, before = self._clearing, len(self._clearing.units)
        for unit in sorted(
            clearing.units, key=lambda unit: (not clearing.is_entailed(unit), _cost(unit)), reverse=True
        ):
            if not clearing.is_entailed(unit):
                clearing.restore(unit)
                if not can_stay(unit):
                    clearing.lift(unit)
        return len(clearing.units) < before

    def _reseated(self, seats: Iterable[Pod]) -> list[Pod] | None:
        """The same pods on the same nodes, perhaps with other cards."""
        nodes, transaction = self._cluster.nodes, Transaction(self._cluster, self._bid.ticket)
        try:
            for seat in seats:
                row = nodes.hosts[seat.node].row
                if not fits(nodes, seat.shape, row):
                    return None
                transaction.place(seat, row)
            return [placement.pod for placement in transaction.placements]
        finally:
            transaction.roll_back()


def _cost(unit: Unit) -> tuple[tuple[float, ...], float]:
    return unit.level, unit.whole_work
