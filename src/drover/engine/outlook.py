"""Answers "when?" by running the real cycle ahead on a virtual clock.

That uses the cluster up, so give it a copy.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from drover.engine.accounts import Charge
from drover.engine.bids import Bid, read_bid
from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.engine.drains import gone_by
from drover.engine.plan import Plan
from drover.engine.quantities import cards
from drover.engine.turns import in_turn
from drover.model.gangs import GangKey, Group, Quorum
from drover.model.outlook import Other, Outlook, Spot, Verdict
from drover.model.pods import Pod
from drover.model.reasons import Code

_LONGEST_LIST = 64
_TRIAL = "(trial)"  # No real gang can have this name.

_BY_LIMITS = "If every job runs to its declared time limit and nothing arrives that goes first."
_BY_LAPSE = "If nothing ends or arrives meanwhile: what holds it back lapses then."
_NO_LIMITS = "No estimate: work that it waits for declares no time limit."
_DRAINED = "No estimate: it waits for maintenance to be over, or for work that declares no time limit."
_TOO_LONG = "No estimate: the line is too long to work through."
_NOT_IN_LINE = "No estimate: it does not wait for room."


def add_trial(cluster: Cluster, pods: Sequence[Pod], group: Group | None, now: float) -> GangKey:
    key = GangKey(pods[0].namespace, _TRIAL)
    cluster.put_group(replace(group, key=key, created=now) if group else Group(key=key, minimum=Quorum(1), created=now))
    for number, pod in enumerate(pods):
        cluster.put_pod(replace(pod, uid=f"{_TRIAL}{number}", group=_TRIAL, created=now))
    return key


def foresee(cluster: Cluster, key: GangKey, now: float, out_of_time: Callable[[], bool]) -> Outlook:
    """The gang must exist."""
    gang = cluster.gangs[key]
    queue = read_bid(cluster, gang, now).queue.name
    if not gang.missing.pods:
        return Outlook(verdict=Verdict.STARTED, queue=queue)
    cluster.line.wake(key)
    plan = schedule(cluster, now)
    if placed := [placement.pod for placement in plan.placements if placement.pod.gang == key]:
        return Outlook(verdict=Verdict.NOW, queue=queue, start=_time(now), spots=_spots(cluster, placed))
    if gang.reason is None:
        return Outlook(verdict=Verdict.LATER, queue=queue, reason=Code.INCOMPLETE, message="It has no pods waiting.")

    said = gang.reason
    outlook = Outlook(verdict=Verdict.LATER, queue=queue, reason=said.code, message=said.message, remedy=said.remedy)
    if gang.hopeless:
        return replace(outlook, verdict=Verdict.NEVER)
    if hold := cluster.holds.get(key):
        exiting = [pod for uid, pod in cluster.books.leaving.items() if uid in hold.exiting]
        return replace(
            outlook,
            verdict=Verdict.NOW,
            start=_time(max((now, *(pod.gone_by for pod in exiting)))),
            basis="If the pods in its way take all of their grace periods.",
            spots=_spots(cluster, hold.seats),
            preempts=_victims(cluster, exiting, key.namespace),
        )
    bid = read_bid(cluster, gang, now)
    if not bid.ask.ready:
        return replace(outlook, basis=_NOT_IN_LINE)
    ahead = _ahead(cluster, bid)
    others = [
        _other(each.key, key.namespace, each.queue.name, len(each.needed), cluster.books.tariff.cards(each.need))
        for each in ahead[:_LONGEST_LIST]
    ]
    start, basis = _Future(cluster, now).start_of(key, plan, out_of_time)
    return replace(outlook, place=len(ahead) + 1, ahead=others, start=start, basis=basis)


def _ahead(cluster: Cluster, bid: Bid) -> list[Bid]:
    """Those that want the same kind of card, in the order that their turns would come if each started."""
    books, now = cluster.books, bid.now
    waiting = (gang for gang in cluster.gangs.values() if gang.reason and not gang.hopeless)
    bids = [each for gang in waiting if (each := read_bid(cluster, gang, now)).ask.ready and each.ask.missing.pods]
    pools = books.tariff.pools & bid.need.keys()
    bids = [each for each in bids if pools & each.need.keys() or not (pools or books.tariff.cards(each.need))]
    promised = {*cluster.holds, *(key for key, reservation in cluster.reservations.items() if reservation.firm)}
    ahead: list[Bid] = []
    for part in (True, False):
        for each in in_turn(books, [each for each in bids if (each.key in promised) is part], now):
            if each.key == bid.key:
                break
            ahead.append(each)
            books.accounts.add(Charge(each.payer, each.need))
            books.history.begin(each.payer, books.tariff.weight(each.need), now)
        if bid.key in promised:
            break
    for each in ahead:
        books.accounts.add(Charge(each.payer, each.need), -1)
        books.history.end(each.payer, books.tariff.weight(each.need))
    books.history.settle(now)
    return ahead


class _Future:
    """In it, pods end when they say they will, and those that do not say never end."""

    def __init__(self, cluster: Cluster, now: float) -> None:
        self._cluster = cluster
        self._now = now
        cluster.explains = False
        self._ends: list[tuple[float, str]] = []
        self._expect(list(cluster.pods.values()))

    def start_of(self, key: GangKey, plan: Plan, out_of_time: Callable[[], bool]) -> tuple[datetime | None, str]:
        basis = _BY_LAPSE
        while not out_of_time():
            due = self._now if self._cluster.line.stirring else plan.wake_at or math.inf
            due = min(due, self._ends[0][0] if self._ends else math.inf)
            if due == math.inf:
                return None, _DRAINED if self._is_kept_off(key) else _NO_LIMITS
            self._now = max(self._now, due)
            while self._ends and self._ends[0][0] <= self._now:
                self._end(heapq.heappop(self._ends)[1])
                basis = _BY_LIMITS
            plan = schedule(self._cluster, self._now)
            if any(placement.pod.gang == key for placement in plan.placements):
                return _time(self._now), basis
            evictions = (*plan.moves, *(eviction for each in plan.preemptions for eviction in each.evictions))
            victims = [pod.uid for eviction in evictions for pod in eviction.pods]
            self._expect(
                [*(placement.pod for placement in plan.placements), *map(self._cluster.pods.__getitem__, victims)]
            )
        return None, _TOO_LONG

    def _is_kept_off(self, key: GangKey) -> bool:
        cluster = self._cluster
        if not cluster.drains.by_node or key not in cluster.gangs:
            return False
        bid = read_bid(cluster, cluster.gangs[key], self._now)
        return bool(cluster.drains.closed_to(gone_by(bid.end, bid.ask.ready)))

    def _expect(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            if pod.reserved:
                self._cluster.put_pod(replace(pod, reserved=False))
            leaving = self._cluster.books.leaving.get(pod.uid)
            if (leaving or pod.holds) and (end := leaving.gone_by if leaving else pod.end) is not None:
                heapq.heappush(self._ends, (end, pod.uid))

    def _end(self, uid: str) -> None:
        """The optional pods that it never placed go with a gang."""
        pod = self._cluster.pods.get(uid)
        gang = self._cluster.gangs.get(pod.gang) if pod and pod.group else None
        self._cluster.remove_pod(uid)
        if gang and not any(member.counts for member in gang.pods.values()):
            for member in gang.waiting if pod and not pod.terminating else ():
                self._cluster.remove_pod(member.uid)


def _spots(cluster: Cluster, pods: Sequence[Pod]) -> list[Spot]:
    def indices(pod: Pod) -> list[int]:
        return sorted({card.index for card in cluster.nodes.hosts[pod.node].cards if card.id in pod.cards})

    return [Spot(pod=pod.name, node=pod.node, cards=indices(pod)) for pod in pods[:_LONGEST_LIST]]


def _victims(cluster: Cluster, pods: Iterable[Pod], namespace: str) -> list[Other]:
    books = cluster.books
    by_gang: dict[GangKey, list[Charge]] = {}
    for pod in pods:
        if charge := books.charges.get(pod.uid):
            by_gang.setdefault(pod.gang, []).append(charge)
    return [
        _other(
            key, namespace, charges[0].payer.queue, len(charges), sum(books.tariff.cards(c.amounts) for c in charges)
        )
        for key, charges in by_gang.items()
    ][:_LONGEST_LIST]


def _other(key: GangKey, namespace: str, queue: str, pods: int, thousandths: int) -> Other:
    return Other(name=key.name if key.namespace == namespace else "", queue=queue, pods=pods, cards=cards(thousandths))


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(math.ceil(seconds), UTC)
