"""Why a gang waits, once all have had their turns. A remedy is tried against quotas and reservations too."""

from dataclasses import dataclass, replace

from msgspec import structs

from drover.engine import shortfalls
from drover.engine.admission import admit, is_bounded, would_start
from drover.engine.berth_reasons import behind_berths, with_berths
from drover.engine.bids import Bid
from drover.engine.closures import explain_closures
from drover.engine.cluster import Cluster
from drover.engine.explain import explain
from drover.engine.forecast import can_ever_fit
from drover.engine.holds import awaited_until
from drover.engine.objections import explain_ties
from drover.engine.parking import Setback
from drover.engine.promises import Reservation
from drover.engine.quantities import moment
from drover.engine.quota import Excess, excess
from drover.engine.reservations import Reservations
from drover.model.reasons import Code, Reason
from drover.model.words import agreeing, counted, listed

_OVERCOMMIT = 'allowed to overcommit (--overcommit, or volcano.sh/preemptable: "true")'


@dataclass(frozen=True, slots=True)
class Wait:
    reason: Reason
    hopeless: bool = False


_UNEXPLAINED = Reason(Code.CAPACITY, "")


class Waits:
    def __init__(self, cluster: Cluster, reservations: Reservations) -> None:
        self._cluster = cluster
        self._reservations = reservations
        self._known: dict[object, Wait] = {}

    def of(self, bid: Bid, setback: Setback) -> Wait:
        ask = bid.ask
        if ask.obstacle and not ask.ready:
            return Wait(ask.obstacle, hopeless=ask.obstacle.code in (Code.QUEUE_RULE, Code.UNSUPPORTED))
        if not self._cluster.explains:
            return Wait(_UNEXPLAINED, setback.hopeless)
        if setback.stalled and not self._is_hopeless(bid):
            message = f"Queue {bid.queue.name} starts jobs strictly in order, and one ahead of it cannot start yet."
            return Wait(Reason(Code.TURN, message))
        if bid.key in self._cluster.holds:
            return Wait(self._preempting(bid))
        if bid.key in self._cluster.berths.of:
            with self._cluster.berths.opened(bid.key):
                wait = self._diagnose(bid)
            return replace(wait, reason=with_berths(self._cluster, bid, wait.reason))
        if bid.key in self._cluster.reservations or ask.fragments_only:
            wait = self._diagnose(bid)
        else:
            wait = self._known.get(bid.likeness) or self._known.setdefault(bid.likeness, self._diagnose(bid))
        if bid.patient_until and wait.reason.code not in (Code.DELAYED, Code.NEVER_FITS):
            return replace(
                wait, reason=structs.replace(wait.reason, remedy="")
            )  # Submitted anew, it would delay again.
        return wait

    def _is_hopeless(self, bid: Bid) -> bool:
        passed = excess(self._cluster.books, bid.payer, bid.need, {})
        return (passed is not None and passed.final) or not can_ever_fit(self._cluster, bid)

    def _preempting(self, bid: Bid) -> Reason:
        hold = self._cluster.holds[bid.key]
        nodes, left = sorted({seat.node for seat in hold.seats}), len(awaited_until(self._cluster, hold, bid.now))
        exits = agreeing(left, "exits", "exit")
        return Reason(
            Code.PREEMPTING, f"Has room held on {listed(nodes)}, and starts when {counted(left, 'pod')} {exits}."
        )

    def _diagnose(self, bid: Bid) -> Wait:
        cluster, reservations = self._cluster, self._reservations
        patient, bid = bid, bid.asking(replace(bid.ask, fragments_only=False))
        reservations.enforce([])
        if cluster.drains.by_node and (closure := explain_closures(cluster, reservations, bid)):
            return Wait(closure)
        if not can_ever_fit(cluster, bid):
            return Wait(self._room(bid), hopeless=True)
        if cluster.berths.of and (reason := behind_berths(cluster, bid)):
            return Wait(reason)
        outcome = None
        if is_bounded(cluster, bid) or cluster.reservations or patient.ask.fragments_only:
            outcome = admit(cluster, bid, {})
        if isinstance(outcome, Excess):
            return self._quota(bid, outcome)
        if outcome is None:
            return Wait(self._room(bid))
        outcome.roll_back()
        if patient.ask.fragments_only and reservations.fits(bid, reservations.binding(bid)):
            message = (
                f"Tolerates delay, so until {moment(bid.patient_until)} it waits for a gap on a node or card in use."
            )
            return Wait(Reason(Code.DELAYED, message, "Without its delay tolerance it would start now."))
        return Wait(self._turn(bid, reservations.in_the_way(bid)))

    def _room(self, bid: Bid) -> Reason:
        cluster = self._cluster

        def said() -> Reason:
            return (explain_ties(cluster, bid.ask) if bid.ask.tied else None) or explain(cluster.nodes, bid.ask)

        reason = said()
        if not reason.remedy or reason.code is Code.NEVER_FITS:
            return reason
        # Changed and submitted anew, it would lose its reservation to the next in line, and wait behind that.
        if (own := cluster.reservations.get(bid.key)) and own.contested:
            return structs.replace(reason, remedy="")
        if binding := self._reservations.binding(bid):
            self._reservations.enforce(binding)
            kept = said()
            return structs.replace(reason, remedy="" if kept.code is Code.NEVER_FITS else kept.remedy)
        return reason

    def _quota(self, bid: Bid, passed: Excess) -> Wait:
        tariff = self._cluster.books.tariff
        message = shortfalls.sentence(tariff, passed)
        if not bid.ask.missing.pods:
            message = f"Has its minimum of pods; the next one n{message[1:]}"
        remedy = ""
        if passed.account.protected and bid.ask.missing.pods and self._starts(_overcommitting(bid)):
            remedy = f"If {_OVERCOMMIT}, it would start now."
        return Wait(Reason(Code.QUOTA, message, remedy), passed.final)

    def _turn(self, bid: Bid, ahead: list[Reservation]) -> Reason:
        starts = [each.start for each in ahead if each.start is not None]
        what = "room" if any(each.seats for each in ahead) else "quota"
        it = "It" if bid.ask.missing.pods else "Has its minimum of pods; the next one"
        message = f"{it} would fit now, but that {what} is kept for a job that has been waiting for more."
        ways = []
        if ahead and len(starts) == len(ahead):
            message = f"{message[:-1]}, and is expected to start by {moment(max(starts) + 59)}."
            if bid.ask.missing == bid.ask.gang.minimum and min(starts) > bid.now + 120:
                ways.append(f"given a time limit that ends it by {moment(min(starts))}")
        if bid.ask.missing == bid.ask.gang.minimum and not bid.preemptable and self._starts(_overcommitting(bid)):
            ways.append(_OVERCOMMIT)
        return Reason(Code.TURN, message, f"If {' or '.join(ways)}, it would start now." if ways else "")

    def _starts(self, bid: Bid) -> bool:
        return would_start(self._reservations.admit(bid))


def _overcommitting(bid: Bid) -> Bid:
    safe_for = bid.queue.least_run_time
    ticket = structs.replace(bid.ticket, preemptable=True, safe_until=bid.now + safe_for if safe_for else 0)
    return replace(bid, ticket=ticket, payer=bid.payer._replace(protected=False))
