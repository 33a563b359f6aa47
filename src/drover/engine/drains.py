"""The nodes that are to be empty by a time, and the work that they still take."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from drover.engine.alarms import Alarms
from drover.model.nodes import NODE_NAME, Drain, Fence, Requirement
from drover.model.pods import Pod, Shape

MARGIN = 10.0
"""After its grace, a pod needs a moment more to be gone."""

SHORTEST_USEFUL_LIMIT = 120.0

_SOON = 0.001
_DUE = "due for maintenance before it would end"


def gone_by(end: float, pods: Iterable[Pod]) -> float:
    """For pods that are told to stop at `end`."""
    return end + max((pod.life.grace for pod in pods), default=0) + MARGIN


class Drains:
    def __init__(self) -> None:
        self.by_node: dict[str, Drain] = {}
        self.reviews: Alarms[str] = Alarms()
        """When the work on each of those nodes is next to be looked at."""
        self.held_up: set[str] = set()
        """Nodes with work that is due to move, and cannot yet."""
        self._soonest: list[tuple[float, str]] | None = None
        self._fences: dict[int, Fence] = {}  # By how many of the soonest they shut out.

    def set(self, node: str, drain: Drain | None) -> None:
        if self.by_node.get(node) == drain:
            return
        if drain:
            self.by_node[node] = drain
        else:
            del self.by_node[node]
        self._soonest, self._fences = None, {}
        self.reviews.set(node, 0)

    def note_change(self, node: str = "") -> None:
        """Of a pod on that node, or of a disruption budget."""
        if node in self.by_node:
            self.reviews.set(node, 0)
        while self.held_up:
            self.reviews.set(self.held_up.pop(), 0)

    def review_all(self) -> None:
        for node in self.by_node:
            self.reviews.set(node, 0)

    def next_review(self, now: float) -> float | None:
        return None if (time := self.reviews.earliest()) is None else max(time, now + _SOON)

    def closed_to(self, gone: float) -> tuple[str, ...]:
        """The nodes that do not take work which would be gone only then, the soonest first."""
        fence = self._fence(gone)
        return fence.within[0][0].values if fence else ()

    def turning_points(self, pods: list[Pod], end: float, now: float) -> Iterator[float]:
        """When a waiting gang next loses a node, a time limit next stops being a remedy, and a node next closes."""
        soonest = self._sorted()
        for lead in (gone_by(end, pods) - now, gone_by(SHORTEST_USEFUL_LIMIT, pods), 0):
            if (first := bisect_left(soonest, (now + lead, ""))) < len(soonest):
                yield soonest[first][0] - lead + 1

    def kept_off(self, pods: list[Pod], end: float) -> list[Pod]:
        """The pods of a gang that is told to stop at `end`, each barred from the nodes that it would outstay."""
        fence = self._fence(gone_by(end, pods))
        return [replace(pod, shape=_behind(pod.shape, fence)) for pod in pods] if fence else pods

    def _sorted(self) -> list[tuple[float, str]]:
        if self._soonest is None:
            self._soonest = sorted((drain.by, node) for node, drain in self.by_node.items())
        return self._soonest

    def _fence(self, gone: float) -> Fence | None:
        count = bisect_left(self._sorted(), (gone, ""))
        if count and count not in self._fences:
            names = tuple(node for _, node in self._sorted()[:count])
            self._fences[count] = Fence(((Requirement(NODE_NAME, "NotIn", names),),), _DUE)
        return self._fences.get(count)


def let_on(pod: Pod) -> Pod:
    """As if no node were drained."""
    rules = pod.shape.rules
    fences = tuple(fence for fence in rules.fences if fence.outside != _DUE)
    return (
        pod if fences == rules.fences else replace(pod, shape=replace(pod.shape, rules=replace(rules, fences=fences)))
    )


@lru_cache(maxsize=1024)
def _behind(shape: Shape, fence: Fence) -> Shape:
    return replace(shape, rules=replace(shape.rules, fences=(*shape.rules.fences, fence)))
