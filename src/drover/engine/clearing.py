"""The cluster as it would be with some pods gone."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from msgspec import Struct

from drover.engine.cluster import Cluster
from drover.model.pods import Pod

OVERDUE = 120.0
"""A pod that is still there this long after its grace has ended is not waited for."""


class Unit(Struct, frozen=True, eq=False):
    """Pods that go together. Of two sets of units, the one with the lower top `level` costs less; then `work` tells."""

    pods: tuple[Pod, ...]
    level: tuple[float, ...]
    work: float
    entails: tuple["Unit", ...] = ()  # These cannot stay without it.

    @property
    def whole_work(self) -> float:
        return self.work + sum(each.work for each in self.entails) if self.entails else self.work


class Clearing:
    """A context in which the pods that are exiting have gone, and others can be lifted. All are back afterwards."""

    def __init__(self, cluster: Cluster, now: float) -> None:
        self.cluster = cluster
        self.exiting = [pod for pod in cluster.books.leaving.values() if now < pod.gone_by + OVERDUE]
        self.units: dict[Unit, None] = {}  # In the order lifted.
        self._bound: Counter[Unit] = Counter()

    def __enter__(self) -> Self:
        self._move(self.exiting, -1)
        return self

    def __exit__(self, *_: object) -> None:
        self.restore_all()
        self._move(self.exiting, 1)

    def lift(self, unit: Unit) -> None:
        for each in (*unit.entails, unit):
            if each not in self.units:
                self.units[each] = None
                self._move(each.pods, -1)
        self._bound.update(unit.entails)

    def restore(self, unit: Unit) -> None:
        """What it entails stays lifted, but may now be restored too."""
        del self.units[unit]
        self._bound.subtract(unit.entails)
        self._move(unit.pods, 1)

    def restore_all(self, keep: int = 0) -> None:
        for unit in reversed(list(self.units)[keep:]):
            self.restore(unit)

    def is_entailed(self, unit: Unit) -> bool:
        return self._bound[unit] > 0

    def lifted(self) -> list[Pod]:
        return [pod for unit in self.units for pod in unit.pods]

    def _move(self, pods: Iterable[Pod], sign: int) -> None:
        nodes, books = self.cluster.nodes, self.cluster.books
        for pod in pods:
            if sign > 0:
                nodes.add_pod(pod)
            else:
                nodes.remove_pod(pod)
            if charge := books.charges.get(pod.uid):
                books.accounts.add(charge, sign)
