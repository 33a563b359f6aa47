"""One scheduling cycle: a cluster and the time in, a plan out."""

from drover.engine.cluster import Cluster
from drover.engine.evacuation import evacuate
from drover.engine.plan import Plan
from drover.engine.round import Round

_MOST_ROUNDS = 64
_MOST_FRUITLESS_ROUNDS = 6  # Reservations bear on one another, and nothing proves that they always settle.


def schedule(cluster: Cluster, now: float = 0.0) -> Plan:
    """The cluster already reflects the plan: placed pods are reserved, and victims are exiting."""
    books, line = cluster.books, cluster.line
    books.settle(now)
    cluster.berths.settle(cluster.gangs, now)
    plan = Plan(expired=[cluster.pods[uid] for uid in books.ends.take_due(now)])
    evacuate(cluster, now, plan)
    # A round can help a gang whose turn has passed: by placing a pod that it must be near, or ending a reservation.
    fruitless = 0
    for _ in range(_MOST_ROUNDS):
        before = len(plan.placements), len(plan.preemptions)
        Round(cluster, now, plan, settling=fruitless >= _MOST_FRUITLESS_ROUNDS).run()
        fruitless = fruitless + 1 if before == (len(plan.placements), len(plan.preemptions)) else 0
        if not line.stirring:
            break
    books.settle(now)
    line.refreshing = False
    times = (
        line.next_due(now),
        books.ends.earliest(),
        cluster.drains.next_review(now),
        cluster.berths.earliest_end(),
        now + 1 if line.stirring else None,
    )
    plan.wake_at = min((time for time in times if time is not None), default=None)
    return plan
