"""A gang and its members."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from drover.model.gangs import GangKey, Group, Quorum
from drover.model.pods import Pod
from drover.model.reasons import Reason

_ONE_POD = Quorum(1)


@dataclass(slots=True, eq=False)
class Cohort:
    likeness: object
    members: list["Gang"] = field(default_factory=list)  # Oldest first.
    wait: tuple[Reason | None, bool] = (None, False)


class Foresight(NamedTuple):
    """The outcome of a forecast that led to no reservation."""

    basis: object
    review_at: float | None  # None if it has not been relied on since.
    made: float
    foreseeable: bool


class Gang:
    """A PodGroup's gang exists while it or any member does; a lone pod's, only while the pod waits."""

    __slots__ = ("arrival", "cohort", "foresight", "group", "key", "place", "pods", "wait")

    def __init__(self, key: GangKey, arrival: int) -> None:
        self.key = key
        self.arrival = arrival  # Breaks ties of age, which Kubernetes gives in whole seconds.
        self.group: Group | None = None
        self.pods: dict[str, Pod] = {}
        self.cohort: Cohort | None = None
        self.foresight: Foresight | None = None
        self.place = 0.0, arrival  # In its cohort.
        self.wait: tuple[Reason | None, bool] = None, False

    @property
    def reason(self) -> Reason | None:
        """Why it waited when it, or the first of its cohort, last had a turn."""
        return (self.cohort or self).wait[0]

    @property
    def hopeless(self) -> bool:
        """No amount of waiting will remove that reason."""
        return (self.cohort or self).wait[1]

    @property
    def minimum(self) -> Quorum:
        if self.group:
            return self.group.minimum
        return _ONE_POD if self.key.lone else Quorum(max(1, self.stated_quorum))

    @property
    def stated_quorum(self) -> int:
        """What its pods say of themselves, in place of a PodGroup."""
        return max((pod.quorum for pod in self.pods.values()), default=0)

    @property
    def created(self) -> float:
        return self.group.created if self.group else min([pod.created for pod in self.pods.values()] or [0.0])

    @property
    def waiting(self) -> list[Pod]:
        return [pod for pod in self.pods.values() if pod.waits]

    @property
    def missing(self) -> Quorum:
        """What must yet be placed to make the minimum."""
        return self.minimum.less(by_role(pod for pod in self.pods.values() if pod.counts))

    @property
    def binding(self) -> bool:
        return any(pod.reserved for pod in self.pods.values())


def by_role(pods: Iterable[Pod]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for pod in pods:
        counts[pod.role] = counts.get(pod.role, 0) + 1
    return counts
