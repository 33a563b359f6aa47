"""Conditions and replica counts, as Kubeflow's clients read them. `kubectl get` shows the last condition."""

from datetime import datetime

import msgspec
from msgspec import field

from drover.kinds.kind import Tally
from drover.model.progress import Progress, State
from drover.objects.meta import Json, Wire, timestamp

_EXCLUDES = {State.RUNNING: "Restarting", State.RESTARTING: "Running", State.SUSPENDED: "Restarting"}


class Condition(Wire):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_update_time: str = ""
    last_transition_time: str = ""


class ReplicaStatus(Wire):
    active: int = 0
    succeeded: int = 0
    failed: int = 0
    selector: str = ""


class Status(Wire, kw_only=True):
    conditions: list[Condition] = field(default_factory=list)
    replica_statuses: dict[str, ReplicaStatus] = field(default_factory=dict)
    start_time: str | None = None
    completion_time: str | None = None
    last_reconcile_time: str | None = None
    drover: Json | None = None


def next_conditions(
    kind: str, name: str, before: list[Condition], progress: Progress, now: datetime
) -> list[Condition]:
    conditions = {condition.type: condition for condition in before}

    def put(which: str, status: str, reason: str, message: str) -> None:
        old = conditions.get(which)
        if old is None or old.status != status:
            conditions.pop(which, None)  # A changed condition moves to the end.
            conditions[which] = Condition(which, status, kind + reason, message, timestamp(now), timestamp(now))

    def holds(which: str) -> bool:
        return which in conditions and conditions[which].status == "True"

    state = progress.state.for_other_tools
    put("Created", "True", "Created", f"{kind} {name} is created.")
    if holds("Suspended") and state is not State.SUSPENDED:
        put("Suspended", "False", "Resumed", f"{kind} {name} is resumed.")
    conditions.pop("Restarting" if state.ended else _EXCLUDES.get(state, ""), None)
    if holds("Running") and state is not State.RUNNING:
        put("Running", "False", "Running", f"{kind} {name} is no longer running.")
    if state is not State.PENDING:
        put(state.value, "True", state.value, progress.message)
    return list(conditions.values())


def count_replicas(tally: Tally, selectors: dict[str, str], state: State) -> dict[str, ReplicaStatus]:
    counts = {}
    for role, phases in tally.items():
        active, succeeded = phases["Running"], phases["Succeeded"]
        if state is State.SUCCEEDED:
            succeeded += active
        counts[role] = ReplicaStatus(0 if state.ended else active, succeeded, phases["Failed"], selectors[role])
    return counts


def foreign_state(status: Json) -> tuple[State, str, str]:
    for condition in reversed(msgspec.convert(status.get("conditions", []), list[Condition])):
        if condition.status == "True" and condition.type in tuple(State):
            return State(condition.type), condition.reason, condition.message
    return State.PENDING, "", ""
