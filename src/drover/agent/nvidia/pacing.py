"""How fast a container may launch kernels, given the time that it has had on its card. Times are in seconds.

Launches are spaced by what its kernels have lately cost, which keeps the card's use smooth. What it has overspent all
the same is a debt that slows it down, which makes the average exact.
"""

from dataclasses import dataclass

from drover.model.cards import ALL

_FIRST_COST = 0.02  # Dear, since kernels that are already queued cannot be taken back.
_DEAREST = 1.0  # The limiter charges no launch more than this, however long its kernels.
_MEMORY = 0.7  # How much of its weight the cost keeps from one reading to the next.
_LEAST_WEIGHT = 0.1
_UNSEEN = 0.005  # NVML gives whole percentages, so this much of a card can read as nothing.
_HORIZON = 1.0  # Over which a debt is paid off.
_SLOWEST = 0.25  # Of the share. A debt that asks for less is paid by standing still.
_MOST_CREDIT = 0.5
_MOST_DEBT = 30.0


@dataclass(frozen=True)
class Account:
    percent: int
    cost: float = _FIRST_COST  # Of one kernel, in time on the card.
    weight: float = _LEAST_WEIGHT  # How many kernels that is known from.
    debt: float = 0.0  # How long the share must stand idle to earn what it has spent. Below 0 it is in credit.

    @property
    def interval(self) -> float:
        """Between two kernels."""
        return self.cost / (self.percent / ALL * max(1 - self.debt / _HORIZON, _SLOWEST))

    @property
    def hold(self) -> float:
        """How long nothing may be launched."""
        return max(self.debt - _HORIZON * (1 - _SLOWEST), 0.0)

    def after(self, elapsed: float, used: float, kernels: int) -> "Account":
        share = self.percent / ALL
        debt = min(max(self.debt + used / share - elapsed, -_MOST_CREDIT), _MOST_DEBT)
        kept = max(self.weight * _MEMORY, _LEAST_WEIGHT)
        spent = max(used, _UNSEEN * elapsed if kernels else 0.0)
        cost = (kept * self.cost + spent) / (kept + kernels)
        return Account(self.percent, min(cost, _DEAREST * share), kept + kernels, debt)
