"""Whose place a waiting gang may take.

No right here can be turned round: a victim that comes back has none against the gang that evicted it.
"""

from collections.abc import Sequence

from drover.engine.bids import Bid
from drover.engine.books import Books
from drover.engine.entitlement import Entitlements
from drover.engine.queues import parting
from drover.engine.tariff import summed
from drover.model.disruption import Ground
from drover.model.pods import Pod
from drover.model.queues import MODEL_PREFIX, Amounts, Queue


class Rights:
    """The victims' side is judged by the accounts as they stand, so that no more is taken than was borrowed."""

    def __init__(self, books: Books, bid: Bid) -> None:
        self._books = books
        self._bid = bid
        self._claims: dict[frozenset[str], tuple[Amounts, Entitlements]] = {}
        self._covered: dict[tuple[str, frozenset[str]], bool] = {}

    def are_void(self) -> bool:
        """A quick look that settles it for most gangs: it would borrow, and has no juniors and no room to call back."""
        books, bid = self._books, self._bid
        if not bid.preemptable or books.preemptable.has_juniors(bid.queue.name, bid.priority):
            return False
        if books.preemptable.marks and bid.mark in books.preemptable.marks:
            return False
        return all(map(self._would_borrow, bid.chain[:-1]))

    def was_lent(self, pod: Pod) -> bool:
        """Its room, out of that which is reserved for the gang."""
        return bool(pod.ticket and pod.ticket.yields_to and self._bid.mark in pod.ticket.yields_to)

    def against(self, pods: Sequence[Pod]) -> Ground | None:
        """They are preemptable, and of one gang."""
        bid, ticket = self._bid, pods[0].ticket
        if ticket is None:
            return None
        if all(map(self.was_lent, pods)):
            return Ground.BACKFILL
        charges = self._books.charges
        amounts = summed(charges[pod.uid].amounts for pod in pods) if len(pods) > 1 else charges[pods[0].uid].amounts
        if ticket.queue != bid.queue.name:
            return Ground.RECLAIM if self._reclaims(ticket.queue, amounts) else None
        if ticket.priority < bid.priority:
            return Ground.PRIORITY
        equal = ticket.priority == bid.priority and not bid.preemptable
        return Ground.RECLAIM if equal and self._is_borrowed(amounts) else None

    def _would_borrow(self, queue: Queue) -> bool:
        """Even once all that is exiting, in any queue, has gone."""
        books, need = self._books, self._bid.need
        held = books.accounts.held_under(queue.name)
        exiting = summed(books.charges[uid].amounts for uid in books.leaving if uid in books.charges)
        return any(
            held.get(key, 0) - exiting.get(key, 0) + need[key] > max(queue.deserved[key], queue.guarantee.get(key, 0))
            for key in queue.deserved.keys() & need.keys()
        )

    def _is_borrowed(self, amounts: Amounts) -> bool:
        """With the gang started, its own queue would hold this beyond its quota."""
        queue, (need, _) = self._bid.queue, self._claim(amounts)
        held = self._books.accounts.held_under(queue.name)
        keys = queue.deserved.keys() & need.keys() & amounts.keys()
        return any(held.get(key, 0) + need[key] > queue.deserved[key] for key in keys)

    def _reclaims(self, queue: str, amounts: Amounts) -> bool:
        ours, theirs = parting(self._bid.chain, self._books.tree.chain(queue))
        if not (ours and theirs and all(each.reclaimable for each in theirs)):
            return False
        claimant = ours[-1]
        if self._is_covered(claimant, amounts) and all(self._is_over(each, claimant, amounts) for each in theirs):
            return True
        return len(theirs) == 1 and self._evens_out(claimant, theirs[0], amounts)

    def _is_covered(self, claimant: Queue, amounts: Amounts) -> bool:
        """Judged once, before any of the claimant's own work is lifted, which might later be spared."""
        need, entitlements = self._claim(amounts)
        key = claimant.name, frozenset(need)
        if key not in self._covered:
            # Protected work is held to a stated quota in any case, and the queue's borrowing is no fault of its own.
            stated = not self._bid.preemptable and entitlements.measures(claimant, need) <= claimant.deserved.keys()
            self._covered[key] = stated or entitlements.covers(claimant, need)
        return self._covered[key]

    def _is_over(self, holder: Queue, claimant: Queue, amounts: Amounts) -> bool:
        need, entitlements = self._claim(amounts)
        keys = entitlements.measures(holder, amounts)
        if keys.isdisjoint(holder.deserved):
            keys |= claimant.deserved.keys() & amounts.keys()
        return any(entitlements.held(holder, key) > entitlements.of(holder, key) for key in keys & need.keys())

    def _evens_out(self, claimant: Queue, holder: Queue, amounts: Amounts) -> bool:
        """Two queues that both borrow from a third divide that by weight too."""
        if not amounts.keys().isdisjoint(holder.deserved):
            return False
        need, entitlements = self._claim(amounts)
        keys = entitlements.measures(claimant, need)
        if keys != entitlements.measures(holder, amounts) or not keys.isdisjoint(claimant.deserved):
            return False
        for key in keys:
            left = entitlements.held(holder, key) - amounts[key]
            wanted = entitlements.held(claimant, key) + need[key]
            if left < holder.guarantee.get(key, 0) or wanted * holder.weight > left * claimant.weight:
                return False
        return bool(keys)

    def _claim(self, amounts: Amounts) -> tuple[Amounts, Entitlements]:
        """What the gang would count for on the model of card that these amounts are of."""
        bid, tariff = self._bid, self._books.tariff
        kinds = frozenset(filter(tariff.counts_cards, amounts))
        if kinds not in self._claims:
            need = dict(bid.need)
            cards = sum(need.get(pool, 0) for pool in kinds & tariff.pools)
            if cards and not any(key.startswith(MODEL_PREFIX) for key in need):
                need |= dict.fromkeys(kinds - tariff.pools, cards)
            self._claims[kinds] = need, Entitlements(self._books, [(bid.chain, need)])
        return self._claims[kinds]
