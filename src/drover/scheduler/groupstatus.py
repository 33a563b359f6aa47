"""The status that a PodGroup should have."""

from collections import Counter
from datetime import UTC, datetime

from drover.engine.gangs import Gang
from drover.model.pods import Phase
from drover.model.reasons import Reason
from drover.objects.gang_markers import PluginStatus
from drover.objects.podgroups import SCHEDULED, UNSCHEDULABLE, GroupCondition, GroupStatus

_PLUGIN_PHASES = {"Inqueue": "Pending", "Running": "Running", "Unknown": "Unknown", "Completed": "Finished"}


def group_status(gang: Gang, reason: Reason | None, old: GroupStatus, now: datetime) -> GroupStatus:
    """Equal to `old` if nothing has changed. Conditions of other types are left as they are."""
    phases = Counter(pod.phase for pod in gang.pods.values())
    others = (condition for condition in old.conditions if condition.type not in (SCHEDULED, UNSCHEDULABLE))
    ours = (_scheduled(gang, old, now), _unschedulable(reason, old, now))
    return GroupStatus(
        phase="Pending" if reason and not gang.pods and old.phase != "Completed" else _phase(gang, old.phase),
        running=phases[Phase.RUNNING],
        succeeded=phases[Phase.SUCCEEDED],
        failed=phases[Phase.FAILED],
        conditions=(*others, *filter(None, ours)),
    )


def plugin_status(gang: Gang, old: PluginStatus) -> PluginStatus:
    """The same, in the words of scheduler-plugins."""
    phases = Counter(pod.phase for pod in gang.pods.values())
    phase = _PLUGIN_PHASES[_phase(gang, "Completed" if old.phase in ("Finished", "Failed") else "")]
    if phase == "Finished" and (phases[Phase.FAILED] or (old.phase == "Failed" and not gang.pods)):
        phase = "Failed"
    return PluginStatus(phase, phases[Phase.RUNNING], phases[Phase.SUCCEEDED], phases[Phase.FAILED])


def records_start(status: GroupStatus, gang: Gang) -> bool:
    """Whether the status says that these very pods were once whole, and not those of an earlier attempt."""
    scheduled = status.holding(SCHEDULED)
    if scheduled is None or scheduled.last_transition_time is None:
        return False
    whole_at = scheduled.last_transition_time.timestamp()
    return any(pod.counts and pod.created <= whole_at for pod in gang.pods.values())


def _phase(gang: Gang, old: str) -> str:
    pods = gang.pods.values()
    if all(pod.finished for pod in pods) and (pods or old == "Completed"):
        return "Completed"
    if not gang.missing.pods:
        return "Running"
    return "Unknown" if any(pod.counts and not pod.finished for pod in pods) else "Inqueue"


def _scheduled(gang: Gang, old: GroupStatus, now: datetime) -> GroupCondition | None:
    """It outlasts the loss of a member: this is how a new leader knows that the gang is not to be released."""
    if records_start(old, gang):
        return old.holding(SCHEDULED)
    if gang.missing.pods:
        return None
    newest = datetime.fromtimestamp(max(pod.created for pod in gang.pods.values()), UTC)
    return GroupCondition(
        type=SCHEDULED,
        status="True",
        reason="Placed",
        message="The gang's minimum of pods was bound.",
        last_transition_time=max(now, newest),  # Our clock may be behind the API server's.
    )


def _unschedulable(reason: Reason | None, old: GroupStatus, now: datetime) -> GroupCondition | None:
    if reason is None:
        return None
    before = old.holding(UNSCHEDULABLE)
    return GroupCondition(
        type=UNSCHEDULABLE,
        status="True",
        reason=reason.code.value,
        message=str(reason),
        last_transition_time=before.last_transition_time if before else now,
    )
