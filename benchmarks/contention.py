"""What queues cost the engine when the cluster is full: `python -m benchmarks.contention`.

The baseline for each case is the same decision where nothing stands in the way.
"""

import gc
import time
from collections.abc import Callable

from msgspec.structs import replace

from benchmarks.engine import GPU, empty_cluster, shape_of
from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.engine.plan import Plan
from drover.model.gangs import GangKey, Group, Quorum
from drover.model.pods import Pod
from drover.model.queues import Queue
from drover.model.terms import NO_TERMS, Terms
from drover.scheduler.loop import OBJECTS_BETWEEN_COLLECTIONS

NODES = 1000
WIDTH = 128
WAITING = 10_000


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    print(f"Milliseconds of CPU on {NODES:,} nodes of 8 cards")
    print(f"{'':58}{'engine':>8}{'baseline':>10}")
    for cards in (8, 1):
        _row(f"reclaim {WIDTH} nodes from {NODES * 8 // cards:,} borrowers", _reclaim(cards), _reclaim(0))
    full, quiet = _backlog(WAITING), _backlog(0)
    for index, title in enumerate(("a new pod that fits", "a pod ends, and the next starts")):
        _row(f"{title}, {WAITING:,} waiting", full[index], quiet[index])


def _row(title: str, seconds: float, baseline: float) -> None:
    print(f"{title:58}{1000 * seconds:8,.1f}{1000 * baseline:10,.1f}")


def _reclaim(cards: int) -> float:
    cluster = empty_cluster(NODES)
    cluster.put_queue("owner", Queue(name="owner", deserved={GPU: WIDTH * 8000}))
    if cards:
        _fill(cluster, cards, Terms(preemptable=True))
    cluster.put_group(Group(key=GangKey("bench", "wide"), minimum=Quorum(WIDTH), terms=Terms(queue="owner")))
    for number in range(WIDTH):
        cluster.put_pod(_pod(f"wide-{number}", 8, group="wide"))
    return _timed(
        cluster,
        lambda plan: WIDTH * 8 // cards == len(plan.preemptions[0].evictions) if cards else bool(plan.placements),
    )


def _backlog(waiting: int) -> tuple[float, float]:
    cluster = empty_cluster(NODES)
    _fill(cluster, 8, Terms(time_limit=3600))
    for number in range(waiting + 1):
        cluster.put_pod(_pod(f"waiting-{number}", 8, terms=Terms(submitter=f"user{number % 20}")))
    schedule(cluster, 60)
    cluster.put_pod(_pod("new", 0))
    arrival = _timed(cluster, lambda plan: len(plan.placements) == 1)
    cluster.remove_pod("running-0")
    return arrival, _timed(cluster, lambda plan: len(plan.placements) == 1)


def _fill(cluster: Cluster, cards: int, terms: Terms) -> None:
    for number in range(NODES * 8 // cards):
        cluster.put_pod(_pod(f"running-{number}", cards, terms=terms))
    for placement in schedule(cluster).placements:
        cluster.put_pod(replace(placement.pod, reserved=False))


def _pod(name: str, cards: int, *, group: str = "", terms: Terms = NO_TERMS) -> Pod:
    return Pod(uid=name, namespace="bench", name=name, shape=shape_of(cards, 4000), group=group, terms=terms)


def _timed(cluster: Cluster, is_right: Callable[[Plan], bool]) -> float:
    started = time.process_time()
    plan = schedule(cluster, 60)
    seconds = time.process_time() - started
    if not is_right(plan):
        raise SystemExit("The engine did not make the decision that was to be timed.")
    return seconds


if __name__ == "__main__":
    main()
