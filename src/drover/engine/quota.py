"""Whether a queue may hold more."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from drover.engine.accounts import Account, Payer
from drover.engine.books import Books
from drover.model.queues import ROOT, Amounts

Kept = Mapping[Account, Amounts]
"""Quota that is set aside for waiting gangs."""


class Excess(NamedTuple):
    account: Account
    key: str
    need: int
    held: int
    bound: int
    kept: int = 0  # For waiting gangs.
    guaranteed: int = 0  # To other queues. The bound is then the whole cluster.

    @property
    def final(self) -> bool:
        """It would be passed even if nothing else ran."""
        return self.need > self.bound - self.guaranteed


def excess(books: Books, payer: Payer, need: Amounts, kept: Kept, *, has_room: bool = False) -> Excess | None:
    """The bound that `need` would pass: one that it can never meet before others, and cards before the rest."""
    found = []
    for account, bounds in books.accounts.bounds(payer).items():
        for key in bounds.keys() & need.keys() if bounds else ():
            held, aside = books.accounts.held(account).get(key, 0), kept.get(account, {}).get(key, 0)
            if held + aside + need[key] > bounds[key]:
                found.append(Excess(account, key, need[key], held, bounds[key], aside))
    for key in books.tree.guaranteed():
        short = key in need and _into_guarantees(books, payer, key, need[key])
        # A cluster that is full is no quota's doing.
        if short and (has_room or short.held + short.need <= short.bound):
            found.append(short)
    if len(found) == 1:
        return found[0]
    return min(found, key=lambda e: (not e.final, not books.tariff.counts_cards(e.key), e.key), default=None)


def _into_guarantees(books: Books, payer: Payer, key: str, need: int) -> Excess | None:
    tree, capacity = books.tree, books.tariff.capacity(key)
    own = {queue.name for queue in tree.chain(payer.queue)}

    def unmet(parent: str, held: Callable[[str], int], more: int) -> int:
        """Of the guarantees under it, once the payer's queue holds `more`."""
        return sum(
            max(
                queue.guarantee.get(key, 0) - held(queue.name) - more * (queue.name in own),
                unmet(queue.name, held, more),
            )
            for queue in tree.children(parent)
        )

    def now(queue: str) -> int:
        return books.accounts.held_under(queue).get(key, 0)

    def idle(_: str) -> int:
        return 0

    for held in (idle, now):
        after = unmet(ROOT, held, need)
        within_its_own = unmet(ROOT, held, 0) - after >= need
        if after and not within_its_own and held(ROOT) + need + after > capacity:
            return Excess(Account(ROOT), key, need, held(ROOT), capacity, guaranteed=after)
    return None
