"""A job's next Progress, from its last one and its pods. Pure, and the same for every kind."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from drover.model.job import Replica
from drover.model.progress import Attempt, Cause, Progress, State
from drover.objects.jobpods import CODE_CONTAINER
from drover.operator import rules, stalls, success_policy
from drover.operator.evidence import proven_at
from drover.operator.explain import explain, explain_suspense
from drover.operator.recovery import SETTLING, SILENCE_PATIENCE, fail, recover
from drover.operator.removal import abandoned_at
from drover.operator.snapshot import Snapshot
from drover.operator.troubles import IMAGE_PATIENCE, find_troubles, overdue_at

INVALID = "Invalid"
_LONGEST_REVISION = 256


def advance(snapshot: Snapshot) -> Progress:
    progress = _advance(snapshot)
    return progress if progress.state.ended else _note_cut_off(snapshot, progress)


def _advance(snapshot: Snapshot) -> Progress:
    job, progress, now = snapshot.job, snapshot.progress, snapshot.now
    if progress.state.ended:
        return progress
    if job.policy.suspended:
        return _suspend(progress, now)
    if snapshot.obstacle and snapshot.obstacle.reason == INVALID and progress.state is State.PENDING:
        return fail(progress, *snapshot.obstacle, now)

    progress = replace(progress, started_at=progress.started_at or now, not_acted_on=dict(job.not_acted_on))
    progress = _follow_size(snapshot, _pin_code(snapshot, progress))
    attempt = rules.keep_time(snapshot, _note_pods(snapshot, progress.attempt))
    progress = replace(progress, attempt=attempt)

    troubles = find_troubles(snapshot, attempt) + rules.come_due(snapshot, attempt)
    troubles = troubles or stalls.come_due(snapshot, attempt)
    troubles = success_policy.still_matter(snapshot, attempt, troubles)
    if troubles:
        progress = recover(snapshot, progress, troubles)
        if progress.state.ended:
            return progress
        if progress.attempt.troubled_since is not None:
            return explain_suspense(snapshot, progress)
        progress = _follow_size(snapshot, progress)

    lost = {trouble.replica for trouble in troubles}
    attempt = success_policy.note_successes(snapshot, progress.attempt, apart_from=lost)
    progress = success_policy.conclude(snapshot, replace(progress, attempt=replace(attempt, troubled_since=None)))
    if progress.attempt.goal_met_since is not None:
        return progress

    if success_policy.is_hopeless(job, progress.attempt) and (failure := progress.first_failure):
        return fail(progress, failure.cause, f"{failure.message} Too few replicas succeeded.", now)
    if (deadline := _deadline(snapshot, progress)) is not None and now >= deadline:
        message = f"The job was active for longer than its deadline of {job.policy.deadline_seconds} s."
        return fail(progress, "DeadlineExceeded", message, now)
    return stalls.note_stall(snapshot, explain(snapshot, progress))


def refuse(progress: Progress, message: str, now: datetime) -> Progress:
    """For a job whose spec breaks a rule. A slip in an edit must not end one that has been accepted."""
    if progress.state.ended:
        return progress
    if progress.started_at is None and progress.state is not State.SUSPENDED:
        return fail(progress, INVALID, message, now)
    return replace(progress, reason=INVALID, message=f"{message} Its pods are left alone until that is corrected.")


def next_moment(snapshot: Snapshot, progress: Progress) -> datetime | None:
    """When the job next needs a look, if nothing about it changes."""
    attempt = progress.attempt
    if progress.state.ended:
        moments = [expiry(snapshot, progress)]
    else:
        moments = [
            _deadline(snapshot, progress),
            attempt.not_before,
            attempt.stop_old_pods_at,
            *(abandoned_at(pod, snapshot, progress) for pod in snapshot.pods),
            *(overdue_at(pod, snapshot, attempt) for pod in snapshot.pods),
            *(countdown.due for countdown in attempt.countdowns.values()),
            attempt.troubled_since and attempt.troubled_since + SETTLING,
            attempt.troubled_since and attempt.troubled_since + SILENCE_PATIENCE,
            proven_at(progress),
            success_policy.verdict_due(snapshot, attempt),
            *(
                pod.status.start_time + IMAGE_PATIENCE
                for pod in snapshot.pods
                if pod.status.start_time and not pod.has_started
            ),
        ]
    return min((moment for moment in moments if moment is not None and moment > snapshot.now), default=None)


def expiry(snapshot: Snapshot, progress: Progress) -> datetime | None:
    return _after(progress.ended_at, snapshot.job.policy.ttl_seconds)


def _deadline(snapshot: Snapshot, progress: Progress) -> datetime | None:
    return _after(progress.started_at, snapshot.job.policy.deadline_seconds)


def _after(start: datetime | None, seconds: int | None) -> datetime | None:
    return None if start is None or seconds is None else start + timedelta(seconds=seconds)


def _suspend(progress: Progress, now: datetime) -> Progress:
    if progress.state is not State.SUSPENDED:
        progress = replace(progress, suspended_at=now)
    attempt = Attempt(number=progress.attempt.number + 1) if progress.started_at else progress.attempt
    message = "The job is suspended, and has no pods."
    return replace(
        progress, state=State.SUSPENDED, reason="Suspended", message=message, started_at=None, attempt=attempt
    )


def _follow_size(snapshot: Snapshot, progress: Progress) -> Progress:
    """Replicas learn the job's size when they start, so unless they can take in newcomers a new size restarts them."""
    attempt, roles = progress.attempt, snapshot.job.roles
    sizes = {name: role.replicas for name, role in roles.items() if role.knows_size or not role.rejoins}
    if attempt.sizes not in ({}, sizes):
        attempt = Attempt(number=attempt.number + 1)
    return replace(progress, attempt=replace(attempt, sizes=sizes))


def _note_cut_off(snapshot: Snapshot, progress: Progress) -> Progress:
    """Two are kept: the current attempt may be one, and its fence is then the one before."""
    attempts = {*progress.cut_off, *(pod.attempt for pod in snapshot.pods if snapshot.is_cut_off(pod))}
    attempts.update(failure.attempt for failure in progress.failures if failure.cause is Cause.NODE_LOST)
    return replace(progress, cut_off=sorted(attempts)[-2:])


def _pin_code(snapshot: Snapshot, progress: Progress) -> Progress:
    """Pods that were made before the revision was known could not be told it, so they are checked here."""
    pods = snapshot.current(progress.attempt).values()
    statuses = (status for pod in pods for status in pod.status.init_container_statuses)
    ends = (status.state.terminated for status in statuses if status.name == CODE_CONTAINER)
    revisions = [end.message.strip()[:_LONGEST_REVISION] for end in ends if end and end.exit_code == 0 and end.message]
    pinned = progress.code_revision or next(iter(revisions), "")
    attempt = progress.attempt if set(revisions) <= {pinned} else Attempt(number=progress.attempt.number + 1)
    return replace(progress, code_revision=pinned, attempt=attempt)


def _note_pods(snapshot: Snapshot, attempt: Attempt) -> Attempt:
    job, pods = snapshot.job, snapshot.current(attempt)
    awaited = {str(replica) for replica in job.members() if replica not in pods}
    uids = {pod.metadata.uid for pod in pods.values()}
    seen = {}
    for role in job.roles.values():
        count = min(attempt.seen.get(role.name, 0), role.replicas)
        while Replica(role.name, count) in pods:
            count += 1
        seen[role.name] = count
    return replace(
        attempt,
        seen={role: count for role, count in seen.items() if count},
        replacing={replica: uid for replica, uid in attempt.replacing.items() if replica in awaited},
        crashes={key: count for key, count in attempt.crashes.items() if key.partition("/")[0] in uids},
    )
