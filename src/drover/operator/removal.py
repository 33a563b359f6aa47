"""When to delete a pod without waiting for its kubelet's word that it has ended."""

from datetime import datetime, timedelta

from drover.model.job import Move
from drover.model.progress import Cause, Progress
from drover.objects.jobpods import JobPod
from drover.objects.meta import Meta
from drover.operator.snapshot import Snapshot

LONGEST_GRACE = timedelta(seconds=900)  # A process that is stuck in a broken card's driver never ends.
_KUBELET_PATIENCE = timedelta(seconds=15)


def abandoned_at(pod: JobPod, snapshot: Snapshot, progress: Progress) -> datetime | None:
    if snapshot.is_cut_off(pod) and (pod.is_leaving or _has_to_go(pod, progress)):
        return snapshot.now
    moments = (_with_its_node(pod), _after_a_fault(pod, snapshot, progress))
    return min(filter(None, moments), default=None)


def is_orphan(pod: JobPod, job: Meta | None) -> bool:
    """It was deleted with its job. `job` has that name now. On a lost node it would keep its name and its quota."""
    owner = pod.metadata.controller
    is_owned = job is not None and owner is not None and owner.uid == job.uid and job.deletion_timestamp is None
    return pod.metadata.deletion_timestamp is not None and not is_owned


def _has_to_go(pod: JobPod, progress: Progress) -> bool:
    attempt = progress.attempt
    return pod.attempt != attempt.number or attempt.replacing.get(str(pod.replica)) == pod.metadata.uid


def _with_its_node(pod: JobPod) -> datetime | None:
    disruption = pod.condition("DisruptionTarget", "True")
    if pod.metadata.deletion_timestamp is None or disruption is None or disruption.reason != "DeletionByTaintManager":
        return None
    return pod.metadata.deletion_timestamp + _KUBELET_PATIENCE  # That time includes the grace period.


def _after_a_fault(pod: JobPod, snapshot: Snapshot, progress: Progress) -> datetime | None:
    failure, policy = progress.first_failure, snapshot.job.faults
    if failure is None or failure.attempt != pod.attempt or not _has_to_go(pod, progress):
        return None
    moves = {
        Cause.CARD_FAULT: policy.on_fault,
        Cause.NODE_LOST: policy.on_fault,
        Cause.CARD_DEGRADED: policy.on_degraded,
    }
    if moves.get(failure.cause) is Move.FORCED:
        return failure.at
    if failure.cause in (*moves, Cause.STALLED) and pod.metadata.deletion_timestamp is not None:
        return max(failure.at + LONGEST_GRACE, pod.metadata.deletion_timestamp)
    return None
