"""What a gang that could not start should be woken by."""

import math
from dataclasses import dataclass

from drover.engine.accounts import Account
from drover.engine.admission import Refusal
from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.holds import awaited_until
from drover.engine.line import Awaited, Change, Departure, File, Victims
from drover.engine.preemption import NO_PROSPECT, Prospect
from drover.model.queues import MODEL_PREFIX, ROOT


@dataclass(frozen=True, slots=True)
class Setback:
    """What its turn showed."""

    placed: float = float("inf")  # How many pods the plan had placed by then.
    refusal: Refusal = None
    hopeless: bool = False
    prospect: Prospect = NO_PROSPECT
    passes_at: tuple[float, ...] = ()  # When it overtakes the holders that keep it waiting, if it has a limit.
    stalled: bool = False  # It had none, behind the head of a strict queue.


def park(cluster: Cluster, bid: Bid, setback: Setback) -> None:
    ask, key = bid.ask, bid.key
    awaited: set[Awaited] = set()
    times = [setback.prospect.retry_at, ask.gang.foresight and ask.gang.foresight.review_at]
    times += (time for time in setback.passes_at if time < math.inf)
    if any(pod.claims for pod in ask.gang.pods.values()):
        awaited.add(Change.STORAGE)
    for ties in {pod.shape.ties for pod in ask.ready if pod.shape.ties}:
        awaited.update(term.pods for term in ties.required())
    if ask.ready and not setback.hopeless:
        awaited |= _of_others(cluster, bid, setback)
    if cluster.drains.by_node:
        times += cluster.drains.turning_points(ask.ready, bid.end, bid.now)
    if ask.fragments_only:
        awaited.add(Change.TAKEN)
        times.append(bid.patient_until)
    if hold := cluster.holds.get(key):
        awaited.add(Change.FREED)
        times += awaited_until(cluster, hold, bid.now).values()
    if reservation := cluster.reservations.get(key):
        awaited.update(Departure(pod.uid) for pod in reservation.leavers)
        times.append(reservation.review_at)
    cluster.line.park(key, awaited, min((time for time in times if time and time > bid.now), default=None))


def _of_others(cluster: Cluster, bid: Bid, setback: Setback) -> set[Awaited]:
    """What other gangs can do for it."""
    refusal = setback.refusal
    awaited: set[Awaited] = {refusal.account} if refusal else set()
    if not refusal or refusal.guaranteed or refusal.key.startswith(MODEL_PREFIX):
        awaited.update((Change.UNRESERVED, *(pod.shape.untied for pod in bid.ask.ready)))
    if bid.queue.strict:
        awaited.add(File(bid.queue.name))
    if setback.prospect.hopeful:
        awaited.add(Change.FREED)
    if bid.preempts and bid.ask.missing.pods:
        if not setback.prospect.borrower:
            awaited.add(Victims(refusal.account.queue if refusal else ROOT))
        elif bid.priority > cluster.books.preemptable.lowest_priority:
            awaited.update((Change.EXPOSED, Victims(bid.queue.name)))
        else:
            awaited.add(Change.EXPOSED)
        if cluster.books.preemptable:  # A queue that holds less may come within its entitlement.
            awaited.update(Account(queue.name) for queue in bid.chain[:-1])
    return awaited
