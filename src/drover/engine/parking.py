"""What a gang that could not start should be woken by."""

from dataclasses import dataclass

from drover.engine.accounts import Account
from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.holds import awaited_until
from drover.engine.line import Awaited, Change, File
from drover.engine.preemption import Prospect
from drover.engine.waits import Wait
from drover.model.reasons import Code

_NO_PROSPECT = Prospect()


@dataclass(frozen=True, slots=True)
class Setback:
    """What its turn showed."""

    placed: float = float("inf")  # How many pods the plan had placed by then.
    prospect: Prospect = _NO_PROSPECT
    stalled: bool = False  # It had none, behind the head of a strict queue.


def park(cluster: Cluster, bid: Bid, wait: Wait, setback: Setback) -> None:
    ask, key = bid.ask, bid.key
    awaited: set[Awaited] = set()
    times = [setback.prospect.retry_at]
    if any(pod.claims for pod in ask.gang.pods.values()):
        awaited.add(Change.STORAGE)
    for shape in {pod.shape for pod in ask.ready}:
        if not wait.hopeless:
            awaited.add(shape.untied)
        if shape.ties:
            awaited.update(term.pods for term in shape.ties.required())
    if ask.ready and not wait.hopeless:
        awaited |= _of_the_line(cluster, bid, wait, setback)
    if ask.fragments_only:
        awaited.add(Change.TAKEN)
        times.append(bid.patient_until)
    if hold := cluster.holds.get(key):
        awaited.add(Change.FREED)
        times += awaited_until(cluster, hold, bid.now).values()
    if reservation := cluster.reservations.get(key):
        awaited.add(Change.FREED)
        times.append(reservation.review_at)
    cluster.line.park(key, awaited, min((time for time in times if time and time > bid.now), default=None))


def _of_the_line(cluster: Cluster, bid: Bid, wait: Wait, setback: Setback) -> set[Awaited]:
    """What other gangs' doings can change for it, besides freeing room for one of its pods."""
    awaited: set[Awaited] = {Change.UNRESERVED}
    if wait.excess:
        awaited.add(wait.excess.account)
    if wait.reason.code is Code.TURN:
        awaited.update((Change.RESEATED, *cluster.books.accounts.bounds(bid.payer)))
    if bid.queue.strict:
        awaited.add(File(bid.queue.name))
    if setback.prospect.hopeful:
        awaited.add(Change.FREED)
    if bid.preempts and bid.ask.missing.pods:
        awaited.add(Change.VICTIMS)
        if cluster.books.preemptable:  # A queue that holds less may come within its entitlement.
            awaited.update(Account(queue.name) for queue in bid.chain[:-1])
    return awaited
