"""What the faults of its cards mean for a replica, whichever vendor made them."""

from datetime import timedelta
from typing import NamedTuple

from drover.model.cards import Grant
from drover.model.faults import Fault, Level, Scope
from drover.model.job import Move
from drover.model.progress import Cause
from drover.objects.assignment import read_assignment
from drover.objects.jobpods import JobPod
from drover.operator.snapshot import Snapshot

_START_RECORDED_WITHIN = timedelta(seconds=1)  # A pod's start time has only whole seconds.


class Blow(NamedTuple):
    """A fault that matters to a pod."""

    card: Grant
    fault: Fault
    move: Move

    @property
    def cause(self) -> Cause:
        return Cause.CARD_DEGRADED if self.fault.level is Level.DEGRADED else Cause.CARD_FAULT

    @property
    def what(self) -> str:
        """Follows the replica's name in a sentence."""
        fault = f"fault {self.fault.code}" if self.fault.code else "a fault"
        place = "its node" if self.fault.scope is Scope.NODE else f"card {self.card.index} ({self.card.id})"
        return f"met {fault} of {place}"


def worst_blow(pod: JobPod, snapshot: Snapshot) -> Blow | None:
    """One that moves the pod comes before one that does not."""
    faults = snapshot.card_faults.get(pod.spec.node_name)
    if not faults or pod.status.phase == "Succeeded":
        return None
    cards = {grant.id: grant for each in (read_assignment(pod.metadata.annotations) or {}).values() for grant in each}
    blows = [
        Blow(cards[fault.card], fault, move)
        for fault in faults
        if fault.card in cards and (move := _move(fault, pod, snapshot)) is not None
    ]
    return max(blows, key=lambda blow: (blow.move is not Move.STAY, blow.fault.level.gravity), default=None)


def _move(fault: Fault, pod: JobPod, snapshot: Snapshot) -> Move | None:
    """None if the fault is nothing to this pod."""
    policy, started = snapshot.job.faults, pod.status.start_time
    if fault.scope is Scope.NETWORK and snapshot.job.size == 1:
        return None
    if fault.level is Level.DEGRADED:
        return policy.on_degraded if policy.on_degraded is not Move.STAY and fault.ended is None else None
    out_of_service = fault.level is Level.FATAL and fault.ended is None
    if not pod.has_started:  # It has no work to lose, so nothing is gained by staying.
        return Move.GRACEFUL if out_of_service else None
    if policy.on_fault is Move.STAY and fault.ended is not None:
        return None
    # This holds after the fault has ended too: it may have come and gone while no operator was running.
    struck = started is not None and started + _START_RECORDED_WITHIN <= fault.since
    return policy.on_fault if out_of_service or (struck and fault.level in (Level.RESTART, Level.FATAL)) else None
