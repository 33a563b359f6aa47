"""What each queue is entitled to: its `deserved`, or else its weight's part of what those beside it leave."""

from collections.abc import Iterable

from drover.engine.books import Books
from drover.engine.queues import Chain
from drover.model.nodes import CPU, MEMORY
from drover.model.queues import ROOT, Amounts, Queue


class Entitlements:
    """As they stand when first asked for. Only queues that hold a resource, or claim it, have a part of it."""

    def __init__(self, books: Books, claims: Iterable[tuple[Chain, Amounts]]) -> None:
        self._books = books
        self._claims: dict[str, list[Amounts]] = {}
        for chain, need in claims:
            for queue in chain[:-1]:
                self._claims.setdefault(queue.name, []).append(need)
        self._known: dict[tuple[str, str], float] = {}

    def of(self, queue: Queue, key: str) -> float:
        if (queue.name, key) not in self._known:
            amount = queue.deserved[key] if key in queue.deserved else self._by_weight(queue, key)
            amount = max(amount, queue.guarantee.get(key, 0))
            self._known[queue.name, key] = min(amount, queue.capability.get(key, amount))
        return self._known[queue.name, key]

    def held(self, queue: Queue, key: str) -> int:
        return self._books.accounts.held_under(queue.name).get(key, 0)

    def measures(self, queue: Queue, amounts: Amounts) -> set[str]:
        """By which of its resources such work is judged: those that the queue states, and cards in any case."""
        tariff, stated = self._books.tariff, queue.deserved.keys() & amounts.keys()
        if not any(map(tariff.counts_cards, stated)):
            stated |= tariff.pools & amounts.keys()
        return stated or {CPU, MEMORY} & amounts.keys()

    def covers(self, queue: Queue, need: Amounts) -> bool:
        return all(self.held(queue, key) + need[key] <= self.of(queue, key) for key in self.measures(queue, need))

    def share(self, queue: Queue) -> float:
        """The largest part that it holds of any entitlement."""
        held = self._books.accounts.held_under(queue.name)
        return max((held[key] / max(1.0, self.of(queue, key)) for key in self.measures(queue, held)), default=0.0)

    def _by_weight(self, queue: Queue, key: str) -> float:
        if queue.name == ROOT:
            return self._books.tariff.capacity(key)
        parent = self._books.tree.chain(queue.name)[1]
        left, weights = self.of(parent, key), queue.weight
        held_under = self._books.accounts.held_under
        for other in self._books.tree.children(parent.name):
            wanted = held_under(other.name).get(key, 0)
            for need in self._claims.get(other.name, ()):
                wanted += need.get(key, 0)
            if other.name == queue.name or not wanted:
                continue
            if key in other.deserved:
                left -= min(wanted, other.deserved[key])
            else:
                weights += other.weight
        return max(0.0, left) * queue.weight / weights


def beyond_deserved(books: Books, chain: Chain, need: Amounts) -> bool:
    """Whether it would take some queue past a quota that the queue states."""
    return any(
        books.accounts.held_under(queue.name).get(key, 0) + need[key] > queue.deserved[key]
        for queue in chain
        if queue.deserved
        for key in queue.deserved.keys() & need.keys()
    )
