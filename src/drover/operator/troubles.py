"""Which replicas have been lost, why, and which was first."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from drover.model.job import Action, Move, Replica, Rule
from drover.model.progress import Attempt, Cause
from drover.objects import disruptions
from drover.objects.jobpods import ContainerStatus, JobPod
from drover.operator.card_faults import worst_blow
from drover.operator.snapshot import Snapshot

IMAGE_PATIENCE = timedelta(minutes=5)  # Time to push the image or add the pull secret.
REPLACEMENT_PATIENCE = timedelta(seconds=60)
PULL_FAILED = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull")

_REGISTRY_SAID_NO = re.compile(r"not found|manifest unknown|access denied|unauthorized|is not present", re.IGNORECASE)
_OVER_OWN_LIMIT = re.compile(r"exceeds the (total )?limit|exceeded its local ephemeral storage limit")
_REFUSALS = (
    "UnexpectedAdmissionError",
    "OutOf",
    "NodeAffinity",
    "NodePorts",
    "TopologyAffinityError",
    "TaintToleration",
)
_DISRUPTIONS = {
    disruptions.PREEMPTED: (Cause.PREEMPTED, "was preempted"),
    disruptions.RELEASED: (Cause.EVICTED, "gave its room back"),
    disruptions.DRAINED: (Cause.EVICTED, "was moved"),
    "EvictionByEvictionAPI": (Cause.EVICTED, "was evicted"),
    "DeletionByTaintManager": (Cause.NODE_LOST, "lost its node"),
    "DeletionByPodGC": (Cause.NODE_LOST, "lost its node"),
    disruptions.CARD_TAKEN: (Cause.CARD_FAULT, "lost a card to another pod"),
    disruptions.OVER_CARD_SHARE: (Cause.OVER_LIMIT, "used more of its card than its share"),
    disruptions.CARDS_NOT_SERVED: (Cause.OVER_LIMIT, "could not be given its cards"),
}
_IN_PLAIN_WORDS = {  # For Kubernetes' own messages.
    "Eviction API: evicting": "kubectl drain, an autoscaler or the like asked for it",
    "Taint manager: deleting due to NoExecute taint": "the node has a NoExecute taint that the pod does not tolerate",
    "PodGC: node no longer exists": "the node no longer exists",
}
_KUBELET_REASONS = {
    "Evicted": (Cause.EVICTED, "was evicted"),
    "Preempting": (Cause.PREEMPTED, "was preempted"),
    "Terminated": (Cause.NODE_LOST, "lost its node"),
    "NodeShutdown": (Cause.NODE_LOST, "lost its node"),
    "DeadlineExceeded": (Cause.OVER_LIMIT, "ran past its pod's deadline"),
}
_NO_RETRY = Rule(action=Action.FAIL)
_SIGNALS = {134: "SIGABRT", 135: "SIGBUS", 137: "SIGKILL", 139: "SIGSEGV", 143: "SIGTERM"}
_FOUND_DEAD = ("Unknown", 255)  # What the runtime records for a container that was gone when it came back up.
# The kubelet or the runtime went away in the middle of a start. These are containerd's words.
_START_CUT_SHORT = re.compile(r"context canceled|ttrpc: closed|failed to start shim")
_LONGEST_DETAIL = 600
_EXIT_RECORDED_WITHIN = timedelta(seconds=1)


@dataclass(frozen=True)
class Trouble:
    replica: Replica
    pod: JobPod | None
    cause: Cause
    what: str  # Follows the replica's name in a sentence.
    detail: str = ""
    container: str = ""
    exit_code: int | None = None
    at: datetime | None = None
    restarts: int = 0  # New crashes of a container that the kubelet restarts by itself.
    rule: Rule | None = None  # Set when it is the rule itself that has come due.

    @property
    def node(self) -> str:
        return self.pod.spec.node_name if self.pod else ""

    @property
    def sentence(self) -> str:
        where = f" on {self.node}" if self.node else ""
        told = f"{self.what}{after_colon(self.detail)}".replace("preempted: Preempted by", "preempted by", 1)
        return f"{self.replica}{where} {told}."


def find_troubles(snapshot: Snapshot, attempt: Attempt) -> list[Trouble]:
    """In the order in which they most likely happened."""
    pods = snapshot.current(attempt)
    troubles = []
    for replica in snapshot.job.members():
        if attempt.is_done(replica) or str(replica) in attempt.replacing:
            continue
        if replica in pods:
            troubles.append(_diagnose(pods[replica], snapshot, attempt))
        elif replica.number < attempt.seen.get(replica.role, 0):
            troubles.append(Trouble(replica, None, Cause.DELETED, "was deleted"))
    return sorted(filter(None, troubles), key=lambda trouble: _order(trouble, snapshot))


def overdue_at(pod: JobPod, snapshot: Snapshot, attempt: Attempt) -> datetime | None:
    """When the peers of a lone replacement stop holding their cards for it."""
    made = pod.metadata.creation_timestamp
    waits = snapshot.job.faults.widens and snapshot.job.size > 1 and attempt.running_since and not pod.spec.node_name
    return made + REPLACEMENT_PATIENCE if waits and made else None


def after_colon(detail: str) -> str:
    text = " ".join(detail.split()).rstrip(".")
    return f": {text[:_LONGEST_DETAIL]}" if text else ""


def _order(trouble: Trouble, snapshot: Snapshot) -> tuple[bool, bool, datetime]:
    """Peers crash when one of them is taken away, so that comes first.

    Exit times have only whole seconds, and are recorded late. But a replica's last line is stamped exactly, and
    the culprit falls silent before its peers print their errors.
    """
    moment = (trouble.at or snapshot.now) - _EXIT_RECORDED_WITHIN
    if (tail := snapshot.tails.get(trouble.replica)) and trouble.at:
        moment = max(moment, min(datetime.fromisoformat(tail[-1].stamp), trouble.at + _EXIT_RECORDED_WITHIN))
    return (trouble.cause is not Cause.TIME_LIMIT, trouble.cause.is_own, moment)


def _diagnose(pod: JobPod, snapshot: Snapshot, attempt: Attempt) -> Trouble | None:
    return (
        _taken_away(pod)
        or _cut_off(pod, snapshot)
        or _ended_by_kubelet(pod)
        or _fault_or_crash(pod, snapshot, attempt)
        or _unplaced(pod, snapshot, attempt)
        or _bad_image(pod, snapshot.now)
    )


def _taken_away(pod: JobPod) -> Trouble | None:
    """Whatever its exit code: a program may well exit 0 when it is told to stop."""
    disruption = pod.condition("DisruptionTarget", "True")
    if disruption and disruption.reason == Cause.TIME_LIMIT:
        return Trouble(pod.replica, pod, Cause.TIME_LIMIT, "was stopped", disruption.message, rule=_NO_RETRY)
    if disruption and disruption.reason in _DISRUPTIONS and (pod.is_leaving or pod.status.phase == "Failed"):
        message = _IN_PLAIN_WORDS.get(disruption.message, disruption.message)
        return Trouble(pod.replica, pod, *_DISRUPTIONS[disruption.reason], message)
    if pod.is_leaving:
        return Trouble(pod.replica, pod, Cause.DELETED, "was deleted", disruption.message if disruption else "")
    return None


def _cut_off(pod: JobPod, snapshot: Snapshot) -> Trouble | None:
    if not snapshot.is_cut_off(pod):
        return None
    return Trouble(pod.replica, pod, Cause.NODE_LOST, "lost its node", "it stopped answering")


def _ended_by_kubelet(pod: JobPod) -> Trouble | None:
    reason, message = pod.status.reason, pod.status.message
    if pod.status.phase != "Failed" or not reason:
        return None
    if reason == "Evicted" and _OVER_OWN_LIMIT.search(message):
        return Trouble(pod.replica, pod, Cause.OVER_LIMIT, "used more storage than its limit", message)
    if reason.startswith(_REFUSALS) or (reason == "Evicted" and message.startswith("Pod was rejected")):
        if "no healthy devices present" in message:  # As just after a restart of the node, when the cards are well.
            message = "the node's cards were not being served at that moment"
        return Trouble(pod.replica, pod, Cause.REFUSED, "was refused by the kubelet", message)
    return Trouble(pod.replica, pod, *_KUBELET_REASONS.get(reason, (Cause.ERROR, f"failed with {reason}")), message)


def _fault_or_crash(pod: JobPod, snapshot: Snapshot, attempt: Attempt) -> Trouble | None:
    """A program whose card fails most often crashes, and that is then not its own doing."""
    blow = worst_blow(pod, snapshot)
    if blow and blow.move is not Move.STAY:
        return Trouble(pod.replica, pod, blow.cause, blow.what, blow.fault.message)
    crash = _crash(pod, attempt)
    if crash and blow:
        return replace(crash, what=f"{blow.what}, and {crash.what}", detail=blow.fault.message)
    return crash


def _unplaced(pod: JobPod, snapshot: Snapshot, attempt: Attempt) -> Trouble | None:
    if (due := overdue_at(pod, snapshot, attempt)) is None or snapshot.now < due:
        return None
    what = f"found no room by itself in {REPLACEMENT_PATIENCE.seconds} s"
    return Trouble(pod.replica, pod, Cause.UNPLACED, what, rule=Rule(action=Action.RESTART_GANG))


def _crash(pod: JobPod, attempt: Attempt) -> Trouble | None:
    main_first = sorted(pod.containers, key=lambda status: status is not pod.main)
    failed = [status for status in main_first if status.last_exit and status.last_exit.exit_code]
    if pod.spec.restart_policy != "Never" and pod.status.phase != "Failed":
        unpaid = [each for each in failed if each.crashes > attempt.crashes.get(crash_key(pod, each.name), 0)]
        return _exited(pod, unpaid[0], attempt) if unpaid else None
    if failed and (pod.status.phase == "Failed" or failed[0] is pod.main):
        return _exited(pod, failed[0], None)
    if pod.status.phase == "Failed" and any(status.was_not_found for status in pod.containers):
        return Trouble(pod.replica, pod, Cause.NODE_LOST, "was lost", "its kubelet could not find its container")
    if pod.status.phase == "Failed":
        return Trouble(pod.replica, pod, Cause.ERROR, "failed with no exit code", pod.status.message)
    return None


def crash_key(pod: JobPod, container: str) -> str:
    return f"{pod.metadata.uid}/{container}"


def _exited(pod: JobPod, status: ContainerStatus, restarting_in: Attempt | None) -> Trouble:
    end = status.last_exit
    assert end is not None
    cause, what, detail = Cause.ERROR, f"exited with code {end.exit_code}", end.message
    if end.reason == "OOMKilled":
        cause, what = Cause.OUT_OF_MEMORY, "ran out of memory"
    elif (end.reason, end.exit_code) == _FOUND_DEAD:
        cause, what = Cause.NODE_LOST, "did not survive a restart of its node"
    elif end.reason == "StartError" and _START_CUT_SHORT.search(end.message):
        cause, what = Cause.REFUSED, "had its start cut short"
    elif end.reason == "StartError":
        what, detail = "could not start its command", _start_error(end.message)
    elif end.exit_code in _SIGNALS:
        what += f" ({_SIGNALS[end.exit_code]})"
    if status is not pod.main:
        what += f" in container {status.name}"
    paid = restarting_in.crashes.get(crash_key(pod, status.name), 0) if restarting_in else status.crashes
    return Trouble(
        pod.replica, pod, cause, what, detail, status.name, end.exit_code, end.finished_at, status.crashes - paid
    )


def _start_error(message: str) -> str:
    detail = message.rpartition("exec: ")[2].removesuffix(": unknown")
    has_space = re.match(r'"[^"]* [^"]*": (executable file not found|stat )', detail)
    return f"{detail}. Write each word of the command as an item of its own" if has_space else detail


def _bad_image(pod: JobPod, now: datetime) -> Trouble | None:
    """Only an answer that will not change ends a job. A registry that is down must not empty the queue."""
    overdue = pod.status.start_time is not None and now >= pod.status.start_time + IMAGE_PATIENCE
    for status in pod.status.all_containers:
        waiting = status.state.waiting
        if waiting is None:
            continue
        refused = waiting.reason in PULL_FAILED and _REGISTRY_SAID_NO.search(waiting.message)
        if waiting.reason == "InvalidImageName" or (refused and overdue):
            what = f"cannot get image {status.image}"
            return Trouble(pod.replica, pod, Cause.BAD_IMAGE, what, waiting.message, status.name)
    return None
