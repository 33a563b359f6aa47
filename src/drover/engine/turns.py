"""The order in which gangs have their turns.

Queues by priority and then by how little of their entitlement they hold; in a queue, by priority; then namespaces,
and in those submitters, by recent card-hours; then by how long each has waited for its size and time limit.
A turn that places pods changes the order of the rest.
"""

import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from drover.engine.bids import Bid
from drover.engine.books import Books
from drover.engine.entitlement import Entitlements
from drover.engine.precedence import pace

_Key = TypeVar("_Key", bound=Hashable)
_Rank = tuple[float, ...]

Heir = Callable[[Bid], Bid | None]
"""Gives, after a bid's turn, the next of its cohort if that should have one too."""


def in_turn(books: Books, bids: Sequence[Bid], now: float, heir: Heir = lambda _: None) -> Iterator[Bid]:
    """Take one, act on it, and only then take the next."""
    if not bids:
        return iter(())
    if len(bids) == 1:
        return _with_heirs(bids[0], heir)
    firsts = {bid.payer.queue: bid for bid in bids}
    claims = ((bid.chain, dict.fromkeys(bid.need, 1)) for bid in firsts.values()) if len(firsts) > 1 else ()
    return _Order(books, Entitlements(books, claims), now, heir).among_queues(list(bids), 1)


class _Order:
    def __init__(self, books: Books, entitlements: Entitlements, now: float, heir: Heir) -> None:
        self._books = books
        self._entitlements = entitlements
        self._now = now
        self._heir = heir

    def among_queues(self, bids: list[Bid], depth: int) -> Iterator[Bid]:
        """All are under one queue, which is `depth` down from the top."""
        if len(bids) == 1 or all(len(bid.chain) == depth for bid in bids):
            return self._in_queue(bids)

        def rank(bid: Bid) -> _Rank:
            queue = bid.chain[-1 - depth]
            return -queue.priority, self._entitlements.share(queue)

        # A running gang may grow in a queue that has since been given children.
        branches = _split(bids, lambda bid: bid.chain[-1 - depth].name if len(bid.chain) > depth else "")
        own = self._in_queue(branches.pop("", []))
        return chain(own, _merged([self.among_queues(each, depth + 1) for each in branches.values()], rank))

    def _in_queue(self, bids: list[Bid]) -> Iterator[Bid]:
        return _with_heirs(bids[0], self._heir) if len(bids) == 1 else self._by_priority(bids)

    def _by_priority(self, bids: list[Bid]) -> Iterator[Bid]:
        for _, equals in sorted(_split(bids, lambda bid: -bid.priority).items()):
            if equals[0].queue.strict:
                yield from self._by(_age, equals)
                continue
            namespaces = _split(equals, lambda bid: bid.payer.namespace).values()
            yield from _merged([self._in_namespace(each) for each in namespaces], lambda bid: self._spent(bid, 2))

    def _in_namespace(self, bids: list[Bid]) -> Iterator[Bid]:
        submitters = _split(bids, lambda bid: bid.payer.submitter).values()
        return _merged([self._by(_overdue, each) for each in submitters], lambda bid: self._spent(bid, 3))

    def _by(self, rank: Callable[[Bid], _Rank], bids: list[Bid]) -> Iterator[Bid]:
        heap = sorted((rank(bid), bid) for bid in bids)
        while heap:
            bid = heapq.heappop(heap)[1]
            yield bid
            if heir := self._heir(bid):
                heapq.heappush(heap, (rank(heir), heir))

    def _spent(self, bid: Bid, parts: int) -> _Rank:
        payer = bid.payer
        return (self._books.history.recent((payer.queue, payer.namespace, payer.submitter)[:parts], self._now),)


def _with_heirs(first: Bid, heir: Heir) -> Iterator[Bid]:
    bid: Bid | None = first
    while bid:
        yield bid
        bid = heir(bid)


def _age(bid: Bid) -> _Rank:
    return bid.created, bid.ask.gang.arrival


def _overdue(bid: Bid) -> _Rank:
    return -max(0.0, bid.now - bid.created) * pace(bid), *_age(bid)


def _split(bids: Iterable[Bid], key: Callable[[Bid], _Key]) -> dict[_Key, list[Bid]]:
    parts: dict[_Key, list[Bid]] = {}
    for bid in bids:
        parts.setdefault(key(bid), []).append(bid)
    return parts


def _merged(lines: list[Iterator[Bid]], rank: Callable[[Bid], _Rank]) -> Iterator[Bid]:
    """Only the line that has just had a turn can have changed its rank, so only that is ranked again."""
    if len(lines) == 1:
        yield from lines[0]
        return
    heap = [(rank(head), _age(head), head, line) for line in lines if (head := next(line, None))]
    heapq.heapify(heap)
    while heap:
        *_, bid, line = heapq.heappop(heap)
        yield bid
        if not heap:
            yield from line
        elif head := next(line, None):
            heapq.heappush(heap, (rank(head), _age(head), head, line))
