"""The running pods that may be preempted, filed so that a waiting gang need not look at each."""

import math
from collections import Counter
from collections.abc import Collection, Iterator

from drover.model.pods import Pod
from drover.model.queues import Amounts
from drover.model.terms import Ticket

_Kind = tuple[int, int, tuple[str, ...]]  # Its priority, the identity of its amounts, and whom it yields to.


class Preemptables:
    def __init__(self) -> None:
        self._queues: dict[str, dict[_Kind, dict[str, Pod]]] = {}
        self._places: dict[str, tuple[str, _Kind]] = {}  # By UID.
        self.marks: Counter[str] = Counter()
        """Of the waiting gangs that any of them yields to."""
        self.lowest_priority = math.inf
        """That any has ever had."""

    def __contains__(self, uid: str) -> bool:
        return uid in self._places

    def __len__(self) -> int:
        return len(self._places)

    def queues(self) -> Collection[str]:
        return self._queues.keys()

    def alike(self) -> Iterator[Collection[Pod]]:
        """In groups, such that a right against one pod is a right against each."""
        return (pods.values() for kinds in self._queues.values() for pods in kinds.values())

    def has_juniors(self, queue: str, priority: int) -> bool:
        return priority > self.lowest_priority and any(kind[0] < priority for kind in self._queues.get(queue, ()))

    def add(self, pod: Pod, ticket: Ticket, amounts: Amounts) -> None:
        kind = ticket.priority, id(amounts), ticket.yields_to
        self._queues.setdefault(ticket.queue, {}).setdefault(kind, {})[pod.uid] = pod
        self._places[pod.uid] = ticket.queue, kind
        self.lowest_priority = min(self.lowest_priority, ticket.priority)
        for mark in ticket.yields_to:
            self.marks[mark] += 1

    def discard(self, uid: str) -> None:
        if uid not in self._places:
            return
        queue, kind = self._places.pop(uid)
        kinds = self._queues[queue]
        del kinds[kind][uid]
        if not kinds[kind]:
            del kinds[kind]
        if not kinds:
            del self._queues[queue]
        for mark in kind[2]:
            self.marks[mark] -= 1
            if not self.marks[mark]:
                del self.marks[mark]
