"""What each queue holds, and the bounds on that."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, TypeVar

from msgspec import Struct

from drover.engine.queues import QueueTree
from drover.model.queues import Amounts

_MOST_CACHED = 4096
_NOTHING: Amounts = {}
_Key = TypeVar("_Key")


class Payer(NamedTuple):
    queue: str
    namespace: str
    submitter: str  # Empty if nobody stamped it. Its namespace then counts as its user.
    protected: bool

    @property
    def user(self) -> str:
        return self.submitter or f"namespace {self.namespace}"


class Account(NamedTuple):
    """All that a queue and its descendants hold; or only their protected work; or only one user's."""

    queue: str
    protected: bool = False
    user: str = ""


_whole = lru_cache(_MOST_CACHED)(Account)  # Making one costs more than reading it.


class Charge(Struct, frozen=True, gc=False):
    payer: Payer
    amounts: Amounts
    start: float = 0.0
    lone: bool = False  # For a pod that is in no gang.


class Accounts:
    """Like charges are counted up, and posted together when a total is next read."""

    def __init__(self, tree: QueueTree) -> None:
        self._tree = tree
        self._by_payer: dict[Payer, dict[str, int]] = {}
        self._totals: dict[Account, dict[str, int]] = {}
        self._bounds: dict[Payer, dict[Account, Amounts]] = {}
        self._unposted: dict[tuple[Payer, int], tuple[Amounts, int]] = {}

    def held(self, account: Account) -> Amounts:
        if self._unposted:
            self._post_all()
        return self._totals.get(account, _NOTHING)

    def held_under(self, queue: str) -> Amounts:
        return self.held(_whole(queue))

    def payers(self, account: Account) -> set[Payer]:
        """Those whose work is on it now."""
        self._post_all()
        return {payer for payer in self._by_payer if account in self.bounds(payer)}

    def bounds(self, payer: Payer) -> Mapping[Account, Amounts]:
        """Every account that the payer's work goes on, nearest first, with what it may hold."""
        if payer in self._bounds:
            return self._bounds[payer]
        bounds: dict[Account, Amounts] = {}
        for queue in self._tree.chain(payer.queue):
            if queue.user_limit:
                bounds[Account(queue.name, user=payer.user)] = queue.user_limit
            if queue.deserved and payer.protected:
                bounds[Account(queue.name, protected=True)] = queue.deserved
            bounds[Account(queue.name)] = queue.capability
        if len(self._bounds) >= _MOST_CACHED:
            self._bounds.clear()
        self._bounds[payer] = bounds
        return bounds

    def add(self, charge: Charge, sign: int = 1) -> None:
        key = charge.payer, id(charge.amounts)
        amounts, count = self._unposted.pop(key, (charge.amounts, 0))
        if count + sign:
            self._unposted[key] = amounts, count + sign
        if len(self._unposted) >= _MOST_CACHED:
            self._post_all()

    def regroup(self) -> None:
        """The queues have changed."""
        self._totals, self._bounds = {}, {}
        for payer, amounts in self._by_payer.items():
            for account in self.bounds(payer):
                _add(self._totals, account, amounts, 1)

    def _post_all(self) -> None:
        for (payer, _), (amounts, count) in self._unposted.items():
            _add(self._by_payer, payer, amounts, count)
            for account in self.bounds(payer):
                _add(self._totals, account, amounts, count)
        self._unposted.clear()


def _add(totals: dict[_Key, dict[str, int]], owner: _Key, amounts: Amounts, times: int) -> None:
    total = totals.setdefault(owner, {})
    for key, amount in amounts.items():
        if after := total.get(key, 0) + times * amount:
            total[key] = after
        else:
            total.pop(key, None)
    if not total:
        del totals[owner]
