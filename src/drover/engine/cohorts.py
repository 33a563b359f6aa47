"""Waiting gangs that differ only in age. Just the oldest has turns, so a long line costs no more than a short one."""

from bisect import bisect_left, insort

from drover.engine.census import Census
from drover.engine.gangs import Cohort, Gang


class Cohorts:
    def __init__(self, census: Census) -> None:
        self._census = census
        self._known: dict[object, Cohort] = {}

    def refile(self, gang: Gang, *, alone: bool) -> Gang | None:
        """Into the cohort that it now belongs to, if any. Returns the gang that is first in its place, if any."""
        likeness = None if alone else self._likeness(gang)
        if gang.cohort is not None and gang.cohort.likeness == likeness and gang.place[0] == gang.created:
            return None
        heir = self.leave(gang)
        if likeness is not None:
            gang.cohort = self._known.get(likeness) or self._known.setdefault(likeness, Cohort(likeness))
            gang.place = gang.created, gang.arrival
            insort(gang.cohort.members, gang, key=_place)
        return heir

    def leave(self, gang: Gang) -> Gang | None:
        """Returns the gang that is first in its place, if it was first."""
        cohort, gang.cohort = gang.cohort, None
        if cohort is None:
            return None
        index = 0 if cohort.members[0] is gang else bisect_left(cohort.members, gang.place, key=_place)
        del cohort.members[index]
        if not cohort.members:
            del self._known[cohort.likeness]
        return cohort.members[0] if cohort.members and not index else None

    def _likeness(self, gang: Gang) -> object:
        """All that a turn reads of it. None if it has anything of its own, such as a volume or a placed member."""
        group, pods = gang.group, []
        if group is None and not gang.key.lone:
            return None
        if group is not None and (
            group.terms.delay_tolerance or group.subgroups or len(gang.pods) < group.minimum.pods
        ):
            return None
        for pod in gang.pods.values():
            own = pod.obstacle or pod.claims or pod.company or pod.nominated or pod.terms.delay_tolerance
            if own or not pod.waits or (self._census.selectors and self._census.selecting(pod)):
                return None
            pods.append((pod.shape, pod.role, pod.priority, pod.preempts, pod.terms, pod.life.deadline))
        return gang.key.namespace, group and (group.minimum, group.terms, group.nearness), tuple(pods)


def _place(gang: Gang) -> tuple[float, int]:
    return gang.place
