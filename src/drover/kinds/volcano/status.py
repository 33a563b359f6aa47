"""A Volcano Job's status: one phase, and counts of pods."""

from collections import Counter
from datetime import datetime

import msgspec
from msgspec import field

from drover.kinds.kind import Tally
from drover.kinds.volcano.policies import ABORTED, TERMINATED
from drover.model.progress import Progress, State
from drover.objects.meta import Json, Wire, timestamp

_TRANSITIONS_KEPT = 20
_STATES = {
    "Running": State.RUNNING,
    "Completing": State.RUNNING,
    "Restarting": State.RESTARTING,
    "Completed": State.SUCCEEDED,
    **dict.fromkeys(("Failed", "Aborting", ABORTED, "Terminating", TERMINATED), State.FAILED),
}


class Phase(Wire):
    phase: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class Transition(Wire):
    status: str
    last_transition_time: str | None = None


class TaskCount(Wire):
    phase: dict[str, int] = field(default_factory=dict)


class Status(Wire, kw_only=True):
    state: Phase = field(default_factory=Phase)
    conditions: list[Transition] = field(default_factory=list)
    min_available: int = 0
    pending: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    terminating: int = 0
    unknown: int = 0
    retry_count: int = 0
    version: int = 0
    running_duration: str = ""
    task_status_count: dict[str, TaskCount] = field(default_factory=dict)
    controlled_resources: dict[str, str] = field(default_factory=dict)
    drover: Json | None = None


def next_status(stored: Json, quorum: int, progress: Progress, tally: Tally, now: datetime) -> Json:
    before, phase = msgspec.convert(stored, Status), _phase(progress)
    transitions = before.conditions
    if not transitions or transitions[-1].status != phase:
        transitions = [*transitions, Transition(phase, timestamp(now))][-_TRANSITIONS_KEPT:]
    if progress.state.ended:  # What was still running is being stopped.
        tally = {role: Counter({p: phases[p] for p in ("Succeeded", "Failed")}) for role, phases in tally.items()}
    total: Counter[str] = sum(tally.values(), Counter())
    ran = progress.ended_at - progress.started_at if progress.ended_at and progress.started_at else None
    status = Status(
        state=Phase(phase, progress.reason, progress.message, transitions[-1].last_transition_time),
        conditions=transitions,
        min_available=quorum,
        pending=total["Pending"],
        running=total["Running"],
        succeeded=total["Succeeded"],
        failed=total["Failed"],
        unknown=total["Unknown"],
        retry_count=progress.retries + (progress.reason == "BackoffLimitExceeded"),
        version=progress.attempt.number - 1,
        running_duration="" if ran is None else f"{ran.total_seconds():.3f}s",
        task_status_count={role: TaskCount(dict(+phases)) for role, phases in tally.items() if +phases},
        controlled_resources=before.controlled_resources,  # Volcano's own, for a job that goes back to it.
    )
    fields: Json = msgspec.to_builtins(status)
    return fields


def foreign_state(stored: Json) -> tuple[State, str, str]:
    state = msgspec.convert(stored, Status).state
    return _STATES.get(state.phase, State.PENDING), state.reason, state.message


def _phase(progress: Progress) -> str:
    if progress.state is State.FAILED and progress.reason in (ABORTED, TERMINATED):
        return progress.reason
    return "Completed" if progress.state is State.SUCCEEDED else progress.state.for_other_tools.value
