"""Whether a job may begin, or must wait without pods for other jobs or for its turn in a sweep. Pure."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from drover.model.progress import Progress, State
from drover.objects.chains import Awaited, Ending
from drover.objects.sweeps import Member, latest_runs
from drover.operator.recovery import fail

AWAITING = "AwaitingJobs"
SWEEP_LIMIT = "SweepLimit"
DEPENDENCY_FAILED = "DependencyFailed"

_VERBS = {Ending.SUCCEEDED: "succeed", Ending.FAILED: "fail", Ending.ENDED: "end"}


class Standing(NamedTuple):
    """What one job's hold needs to know of another."""

    uid: str
    state: State
    begun: bool
    member: Member | None = None
    awaited: tuple[Awaited, ...] = ()
    outcomes: Mapping[str, str] = {}

    @property
    def runs(self) -> bool:
        return self.begun and not self.state.ended

    @property
    def waits(self) -> bool:
        return not self.begun and self.state is State.PENDING

    @property
    def still_awaits(self) -> set[str]:
        """The names of those whose outcome it has yet to copy."""
        if self.begun or self.state.ended:
            return set()
        return {each.name for each in self.awaited if each.reference not in self.outcomes}


def outcome_of(jobs: Collection[Standing]) -> State | None:
    """Of one job, or of a sweep as a whole: Pending until it has ended. None if there is no such thing."""
    members = latest_runs((job for job in jobs if job.member), _member)
    states = {job.state for job in (*members, *(job for job in jobs if not job.member))}
    if not all(state.ended for state in states):
        return State.PENDING
    return None if not states else State.FAILED if State.FAILED in states else State.SUCCEEDED


def note_outcomes(progress: Progress, found: Mapping[str, State | None]) -> Progress:
    """Once copied, an outcome stands, whatever becomes of the job that had it."""
    ended = {reference: state.value for reference, state in found.items() if state and state.ended}
    return replace(progress, outcomes=ended | progress.outcomes)


def await_others(
    progress: Progress, awaited: Sequence[Awaited], found: Mapping[str, State | None], now: datetime
) -> Progress | None:
    """None once all that the job waits for has come."""
    for each in awaited:
        if (outcome := progress.outcomes.get(each.reference)) and not each.ending.is_met_by(outcome):
            message = f"It waited for {each.reference} to {_VERBS[each.ending]}, but that {outcome.lower()}."
            return fail(progress, DEPENDENCY_FAILED, message, now)
    left = [each for each in awaited if each.reference not in progress.outcomes]
    if not left:
        return None
    message = f"It waits for {', and for '.join(f'{each.reference} to {_VERBS[each.ending]}' for each in left[:3])}"
    message += f", and for {len(left) - 3} more." if len(left) > 3 else "."
    if absent := next((each.reference for each in left if found[each.reference] is None), None):
        message += f" There is no job {absent} in this namespace: submit it, or delete this one."
    return replace(progress, state=State.PENDING, reason=AWAITING, message=message)


def await_turn(progress: Progress, own: Standing, sweep: Collection[Standing]) -> Progress | None:
    """None once it is this job's turn. The message has no counts, or each change would rewrite every waiting job."""
    member = _member(own)
    others = [job for job in sweep if job.uid != own.uid]
    ahead = (job for job in others if job.waits and job.awaited in ((), own.awaited) and turn(job) < turn(own))
    if member.at_once is None or sum(job.runs for job in others) + sum(1 for _ in ahead) < member.at_once:
        return None
    message = f"It waits for its turn: sweep {member.sweep} runs {member.at_once:,} at a time."
    return replace(progress, state=State.PENDING, reason=SWEEP_LIMIT, message=message)


def turn(job: Standing) -> tuple[int, int, str]:
    return _member(job).run, _member(job).index, job.uid


def _member(job: Standing) -> Member:
    assert job.member is not None
    return job.member
