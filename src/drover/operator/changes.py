"""What has to be made, stopped or deleted so that the cluster matches a job's Progress. Pure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from drover.kinds.containers import GATE_ANNOTATION
from drover.kinds.kind import Child
from drover.model.job import CleanPolicy, Replica
from drover.model.progress import Progress, State
from drover.objects.jobpods import JobPod
from drover.operator.lifecycle import expiry
from drover.operator.prerequisites import held_back
from drover.operator.removal import abandoned_at
from drover.operator.snapshot import Snapshot

STOPPED = 1  # A pod's `activeDeadlineSeconds`, which is the one way to end a pod and keep it with its logs.


@dataclass(frozen=True, kw_only=True)
class Changes:
    create: Sequence[Replica] = ()
    delete: Sequence[JobPod] = ()
    abandon: Sequence[JobPod] = ()  # Deleted without their kubelet's word.
    stop: Sequence[JobPod] = ()
    let_start: Sequence[JobPod] = ()  # They wait for a peer that has already ended.
    ensure: Sequence[Child] = ()
    keep: Collection[Child] = ()  # Not made if missing. A child in neither list is deleted.
    delete_job: bool = False


def plan_changes(snapshot: Snapshot, progress: Progress, children: Sequence[Child]) -> Changes:
    staying = [pod for pod in snapshot.pods if not pod.is_leaving]
    cut_off = [pod for pod in snapshot.pods if snapshot.is_cut_off(pod)]  # They would count against a quota for ever.
    if progress.state is State.SUSPENDED:
        keep = [each for each in children if not (each.replica or each.while_active)]
        return Changes(delete=staying, abandon=cut_off, keep=keep)
    if progress.state.ended:
        return replace(_clean_up(snapshot, progress, staying, children), abandon=cut_off)

    attempt = progress.attempt
    current = snapshot.current(attempt)
    held = [pod for pod in current.values() if pod.metadata.annotations.get(GATE_ANNOTATION) == "closed"]
    let_start = [pod for pod in held if not pod.has_started] if attempt.succeeded or attempt.given_up else []
    if attempt.goal_met_since is not None or (attempt.not_before is not None and snapshot.now < attempt.not_before):
        # Through a pause the failed pods stay, so their logs can be read. They must not run on, uncounted.
        due = attempt.stop_old_pods_at is not None and snapshot.now >= attempt.stop_old_pods_at
        old = [pod for pod in staying if due and pod.attempt != attempt.number and _is_unstopped(pod)]
        stop, unplaced = ([pod for pod in old if bool(pod.spec.node_name) is placed] for placed in (True, False))
        return Changes(stop=stop, delete=unplaced, let_start=let_start, ensure=children)

    # Old and new pods must never meet, and the gang is placed as a whole, so the last attempt goes first.
    clear = all(pod.attempt == attempt.number for pod in snapshot.pods)
    present = {pod.replica for pod in snapshot.pods}
    later = {role.name for role in held_back(snapshot, attempt)}
    missing = [r for r in snapshot.job.members() if not (r in present or attempt.is_done(r) or r.role in later)]
    overdue = (pod for pod in snapshot.pods if (at := abandoned_at(pod, snapshot, progress)) and snapshot.now >= at)
    abandon = {pod.metadata.uid: pod for pod in overdue}
    return Changes(
        create=missing if clear and attempt.troubled_since is None else (),
        delete=[pod for pod in staying if current.get(pod.replica) is not pod and pod.metadata.uid not in abandon],
        stop=[pod for replica, pod in current.items() if attempt.is_done(replica) and _is_unstopped(pod)],
        abandon=list(abandon.values()),
        let_start=let_start,
        ensure=children,
    )


def keeps_room(progress: Progress, now: datetime) -> bool:
    """Whether a pod that is lost will be made again at once, so that its cards are worth keeping."""
    attempt = progress.attempt
    return not attempt.given_up and (attempt.not_before is None or now >= attempt.not_before)


def _clean_up(snapshot: Snapshot, progress: Progress, pods: list[JobPod], children: Sequence[Child]) -> Changes:
    """One rule for every way of ending: nothing keeps its cards, and only the clean policy deletes logs."""
    if (expires := expiry(snapshot, progress)) is not None and snapshot.now >= expires:
        return Changes(delete_job=True, keep=children)

    policy = snapshot.job.policy.clean
    delete: list[JobPod] = []
    kept: list[JobPod] = []
    for pod in pods:
        unwanted = policy is CleanPolicy.ALL or (policy is CleanPolicy.RUNNING and not pod.has_ended)
        (delete if unwanted or not pod.spec.node_name else kept).append(pod)
    remaining = {None, *(pod.replica for pod in kept)}
    return Changes(
        delete=delete,
        stop=[pod for pod in kept if _is_unstopped(pod)],
        keep=[
            each
            for each in children
            if not each.while_active and (policy is CleanPolicy.NONE or each.replica in remaining)
        ],
    )


def _is_unstopped(pod: JobPod) -> bool:
    return not (pod.has_ended or pod.is_leaving or pod.spec.active_deadline_seconds == STOPPED)
