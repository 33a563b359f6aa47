"""What each queue holds, and the bounds on that."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from drover.engine.queues import QueueTree
from drover.model.queues import Amounts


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


class Charge(Struct, frozen=True, gc=False):
    payer: Payer
    amounts: Amounts
    start: float = 0.0


class Accounts:
    def __init__(self, tree: QueueTree) -> None:
        self._tree = tree
        self._by_payer: dict[Payer, dict[str, int]] = {}
        self._totals: dict[Account, dict[str, int]] = {}
        self._bounds: dict[Payer, dict[Account, Amounts]] = {}

    def held(self, account: Account) -> Amounts:
        return self._totals.get(account, {})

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
        if payer in self._by_payer:
            self._bounds[payer] = bounds
        return bounds

    def add(self, charge: Charge, sign: int = 1) -> None:
        payer = charge.payer
        own = self._by_payer.setdefault(payer, {})
        _add(own, charge.amounts, sign)
        self._post(payer, charge.amounts, sign)
        if not own:
            del self._by_payer[payer], self._bounds[payer]

    def regroup(self) -> None:
        """The queues have changed."""
        self._totals, self._bounds = {}, {}
        for payer, amounts in self._by_payer.items():
            self._post(payer, amounts, 1)

    def _post(self, payer: Payer, amounts: Amounts, sign: int) -> None:
        for account in self.bounds(payer):
            total = self._totals.setdefault(account, {})
            _add(total, amounts, sign)
            if not total:
                del self._totals[account]


def _add(total: dict[str, int], amounts: Amounts, sign: int) -> None:
    for key, amount in amounts.items():
        if after := total.get(key, 0) + sign * amount:
            total[key] = after
        else:
            total.pop(key, None)
