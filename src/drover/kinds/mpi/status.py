"""An MPIJob's status, in the shape of the version that it was written in."""

from datetime import datetime
from typing import Literal

import msgspec
from msgspec import field

from drover.kinds.kind import Tally
from drover.kinds.kubeflow import status as kubeflow
from drover.kinds.mpi import labels
from drover.kinds.mpi.spec import LAUNCHER, WORKER, Version
from drover.model.progress import Cause, Progress, State
from drover.objects.jobs import JobObject
from drover.objects.meta import Json, Wire, timestamp

LauncherStatus = Literal["Active", "Succeeded", "Failed"]

# `kubectl get` reads every job as v1, so v1's column has to serve a job that has no conditions too.
STATE_PATH = ".status['conditions','summary'][-1:].type"


class Summary(Wire):
    type: str


class Status(kubeflow.Status, kw_only=True):
    written_as: Version | None = None  # Pinned here, since a client that replaces the spec may drop it there.

    # v1alpha1.
    launcher_status: LauncherStatus | None = None
    worker_replicas: int = 0
    summary: list[Summary] = field(default_factory=list)


def write(stored: JobObject, version: Version, progress: Progress, tally: Tally, now: datetime) -> Json:
    status = Status(
        written_as=version,
        start_time=timestamp(progress.started_at) if progress.started_at else None,
        completion_time=timestamp(progress.ended_at) if progress.ended_at else None,
    )
    if version is Version.V1ALPHA1:
        status.launcher_status = _launcher_status(progress.state, tally)
        status.worker_replicas = tally[WORKER]["Running"] if WORKER in tally and not progress.state.ended else 0
        status.summary = [
            Summary("Created" if progress.state is State.PENDING else progress.state.for_other_tools.value)
        ]
    else:
        selectors = {role: _selector(labels.of_role(stored.metadata.name, version, role)) for role in tally}
        status.conditions = _conditions(stored, progress, now)
        status.replica_statuses = kubeflow.count_replicas(tally, selectors, progress.state)
    fields: Json = msgspec.to_builtins(status)
    return fields


def foreign_state(status: Json) -> tuple[State, str, str]:
    launcher = status.get("launcherStatus")
    if launcher is None:
        return kubeflow.foreign_state(status)
    return State.RUNNING if launcher == "Active" else State(launcher), "", ""


def _launcher_status(state: State, tally: Tally) -> LauncherStatus | None:
    if state.ended:
        return "Succeeded" if state is State.SUCCEEDED else "Failed"
    return "Active" if state.runs or (LAUNCHER in tally and tally[LAUNCHER]["Running"]) else None


def _selector(wanted: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in wanted.items())


def _conditions(stored: JobObject, progress: Progress, now: datetime) -> list[kubeflow.Condition]:
    before = msgspec.convert(stored.status, Status).conditions
    conditions = kubeflow.next_conditions("MPIJob", stored.metadata.name, before, progress, now)
    if progress.state is State.FAILED and progress.reason == Cause.EVICTED:
        conditions[-1].reason = "MPIJobEvicted"
    return conditions
