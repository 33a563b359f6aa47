"""The events that a step in a job's progress gives rise to."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from drover.model.job import Job
from drover.model.progress import Progress, State
from drover.operator.holds import AWAITING, SWEEP_LIMIT
from drover.operator.lifecycle import INVALID

_ROUTINE = ("", "Creating", "Scheduling", "Starting", "Stopping", "Suspended", "Stalled", AWAITING, SWEEP_LIMIT)


class Announcement(NamedTuple):
    reason: str
    message: str
    severity: Literal["Normal", "Warning"] = "Warning"


def announcements(kind: str, job: Job[object] | None, before: Progress, after: Progress) -> Iterator[Announcement]:
    if job is not None and before.started_at is None and after.started_at is not None:
        yield from _overridden_restart_policies(job)
    for setting in sorted(after.not_acted_on.keys() - before.not_acted_on.keys()):
        yield Announcement("NotActedOn", f"{setting} is not acted on. {after.not_acted_on[setting]}")
    if after.incidents > before.incidents and (failure := after.first_failure):
        yield Announcement(failure.cause if failure.exit_code is None else "ExitedWithCode", failure.message)

    told = before.outbox.troubles if before.outbox else []
    for trouble in after.outbox.troubles if after.outbox else ():
        if trouble not in told:
            yield Announcement("NotNotified", trouble)

    if after.reason == INVALID and before.reason != INVALID:
        yield Announcement(f"{kind}FailedValidation", after.message)
    elif after.reason != before.reason and after.reason not in _ROUTINE and not after.state.ended:
        yield Announcement(after.reason, after.message)

    if before.state is State.SUSPENDED and after.state is not State.SUSPENDED:
        yield Announcement(f"{kind}Resumed", "The job is resumed.", "Normal")
    if after.state not in (before.state, State.PENDING):
        bad = after.state in (State.FAILED, State.RESTARTING, State.STALLED)
        yield Announcement(f"{kind}{after.state}", after.message, "Warning" if bad else "Normal")


def _overridden_restart_policies(job: Job[object]) -> Iterator[Announcement]:
    for role in job.roles.values():
        written = role.template["spec"].get("restartPolicy")
        if written not in (None, "", role.restart):
            message = f"The restartPolicy of {role.name}, {role.restart}, overrides its template's, {written}."
            yield Announcement("SettedPodTemplateRestartPolicy", message)  # Kubeflow's spelling, which alerts match.
