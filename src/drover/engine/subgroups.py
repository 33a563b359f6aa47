"""Sorts a gang's pods into the subgroups that its PodGroup defines."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from drover.model.neighbours import meets
from drover.model.network import Subgroups
from drover.model.pods import Pod


@dataclass(slots=True)
class Subgroup:
    policy: Subgroups
    waiting: list[Pod] = field(default_factory=list)
    seated: list[Pod] = field(default_factory=list)
    succeeded: int = 0

    @property
    def lacking(self) -> int:
        return max(0, self.policy.size - len(self.seated) - self.succeeded)

    @property
    def viable(self) -> bool:
        return len(self.waiting) >= self.lacking


def divide(
    policies: Sequence[Subgroups], waiting: Sequence[Pod], seated: Sequence[Pod], succeeded: Sequence[Pod]
) -> tuple[list[Subgroup], list[Pod]]:
    """The subgroups, those that have begun first; and the waiting pods that are in none."""
    subgroups: dict[object, Subgroup] = {}

    def subgroup_of(pod: Pod) -> Subgroup | None:
        for position, policy in enumerate(policies):
            if meets(pod.labels, policy.labels) and all(key in pod.labels for key in policy.keys):
                return subgroups.setdefault((position, *map(pod.labels.get, policy.keys)), Subgroup(policy))
        return None

    for pod in seated:
        if found := subgroup_of(pod):
            found.seated.append(pod)
    for pod in succeeded:
        if found := subgroup_of(pod):
            found.succeeded += 1
    loose: list[Pod] = []
    for pod in waiting:
        (found.waiting if (found := subgroup_of(pod)) else loose).append(pod)
    return list(subgroups.values()), loose
