"""A job's state in a replay."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from drover.model.gangs import GangKey, Group, Quorum
from drover.model.pods import Life, Pod, Shape
from drover.model.terms import Terms
from drover.simulate.record import Fate, Stint
from drover.simulate.workload import Piece

GRACE = 30
_NAMESPACE = "(simulated)"  # No real one can have this name.
_LIFE = Life(replaced=True, grace=GRACE)


@dataclass(slots=True, eq=False)
class Run:
    fate: Fate
    group: Group | None
    pods: dict[str, Pod]  # By UID, as they are submitted.
    sizes: dict[str, int]  # Likewise, their cards in thousandths.
    left: float  # Of its work, when its attempt began.
    since: float  # When it began to wait, or to run.
    running: bool = False
    wanted: int = 0  # What it adds to the cards that are waited for.
    attempt: int = 0  # Rises whenever it stops, so that what was due to happen to it lapses.
    stints: dict[str, Stint] = field(default_factory=dict)  # Of the pods that are on nodes.

    @property
    def key(self) -> GangKey:
        return next(iter(self.pods.values())).gang

    @property
    def cards(self) -> int:
        return sum(self.sizes.values())

    @property
    def limit(self) -> float:
        return self.fate.job.terms.time_limit or math.inf


def make_run(number: int, fate: Fate, shape: Callable[[Piece], Shape], *, with_terms: bool) -> Run:
    """Without terms, it has only its time limit."""
    job = fate.job
    if job.found:
        group, pods = job.found.group, list(job.found.pods)
    else:
        terms = job.terms if with_terms else Terms(time_limit=job.terms.time_limit)
        key, size = GangKey(_NAMESPACE, str(number)), len(job.pods)
        group = Group(key=key, minimum=Quorum(size), created=job.arrival, terms=terms) if size > 1 else None
        pods = [
            Pod(
                uid=(uid := f"{number}-{index}"),
                namespace=_NAMESPACE,
                name=uid,
                shape=shape(piece),
                group=key.name if group else "",
                priority=job.priority if with_terms else 0,
                terms=terms,
                life=_LIFE,
                created=job.arrival,
            )
            for index, piece in enumerate(job.pods)
        ]
    sizes = {pod.uid: piece.cards for pod, piece in zip(pods, job.pods, strict=True)}
    return Run(fate, group, {pod.uid: pod for pod in pods}, sizes, job.duration, job.arrival)
