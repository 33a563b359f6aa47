"""When a job whose pods all run has stopped making progress, and what follows. Pure."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from drover.kinds.addons import stalls
from drover.kinds.addons.stalls import OnStall, StallPolicy
from drover.model.job import Action, Rule
from drover.model.progress import Attempt, Cause, Progress, State
from drover.objects.duration import write_duration
from drover.objects.jobpods import JobPod
from drover.operator.snapshot import Snapshot
from drover.operator.troubles import Trouble

_ACTIONS = {OnStall.RESTART: Action.RESTART_GANG, OnStall.FAIL: Action.FAIL}


def watched(snapshot: Snapshot, attempt: Attempt) -> list[JobPod]:
    """The pods any of which may show the job's progress. None while something else explains its silence."""
    pods = [pod for pod in snapshot.current(attempt).values() if not attempt.is_done(pod.replica)]
    running = [pod for pod in pods if pod.main and pod.main.state.running]
    interrupted = attempt.running_since is None or attempt.goal_met_since or attempt.troubled_since
    if interrupted or any(pod.spec.node_name in snapshot.silent_nodes for pod in running):
        return []
    return running if len(running) + attempt.done_count >= snapshot.job.quorum else []


def quiet_since(snapshot: Snapshot, attempt: Attempt) -> datetime:
    """The job's last sign of progress. The start of a container is one."""
    runs = (pod.main.state.running for pod in snapshot.current(attempt).values() if pod.main)
    signs = (attempt.running_since, attempt.stalled_since, snapshot.pulse.last_beat)
    return max(filter(None, (*signs, *(run.started_at for run in runs if run))), default=snapshot.now)


def note_stall(snapshot: Snapshot, progress: Progress) -> Progress:
    """For a Progress that has been explained. Without a fresh look, a job stays as it was, stalled or not."""
    attempt, policy = progress.attempt, stalls.read(snapshot.job)
    if policy is None or progress.state is not State.RUNNING or not watched(snapshot, attempt):
        return replace(progress, attempt=replace(attempt, stalled_since=None))
    since = quiet_since(snapshot, attempt)
    unlooked_at = snapshot.pulse.complete_at is None
    if not (_stands_still(snapshot, attempt, policy) or (unlooked_at and since == attempt.stalled_since)):
        return replace(progress, attempt=replace(attempt, stalled_since=None))
    message = (
        f"No replica has {_sign(policy)} since {since:%Y-%m-%d %H:%M:%S} UTC, "
        f"which is past its stall timeout of {_span(policy.timeout)}."
    )
    attempt = replace(attempt, stalled_since=since)
    return replace(progress, attempt=attempt, state=State.STALLED, reason=Cause.STALLED, message=message)


def come_due(snapshot: Snapshot, attempt: Attempt) -> list[Trouble]:
    """Only once the status says Stalled, so that whoever follows the job hears of it."""
    policy, pods = stalls.read(snapshot.job), watched(snapshot, attempt) if attempt.stalled_since else []
    if not (policy and policy.on_stall in _ACTIONS and pods and _stands_still(snapshot, attempt, policy)):
        return []
    last = next((pod for pod in pods if pod.metadata.uid == snapshot.pulse.last_pod), pods[0])
    what = f"stalled with its gang: no replica has {_sign(policy)} for {_span(policy.timeout)}"
    return [Trouble(last.replica, last, Cause.STALLED, what, rule=Rule(action=_ACTIONS[policy.on_stall]))]


def _stands_still(snapshot: Snapshot, attempt: Attempt, policy: StallPolicy) -> bool:
    looked = snapshot.pulse.complete_at
    return looked is not None and looked - quiet_since(snapshot, attempt) >= policy.timeout


def _sign(policy: StallPolicy) -> str:
    return f"touched {policy.heartbeat_file}" if policy.heartbeat_file else "written to its log"


def _span(time: timedelta) -> str:
    return write_duration(time.total_seconds())
