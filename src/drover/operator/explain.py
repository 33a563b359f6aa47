"""Says what a job that has not ended is doing: its state, and a reason if it is waiting for something."""

from collections.abc import Collection

from msgspec.structs import replace

from drover.kinds.ascend.rescheduling import FAULT_SCHEDULING
from drover.model.job import Move
from drover.model.progress import Attempt, Progress, State
from drover.model.reasons import Code
from drover.model.words import counted
from drover.objects.drains import WARNING_CONDITION
from drover.objects.jobpods import ContainerStatus, JobPod
from drover.operator.card_faults import worst_blow
from drover.operator.prerequisites import held_back
from drover.operator.silence import Silence
from drover.operator.snapshot import Snapshot, Why
from drover.operator.troubles import PULL_FAILED, after_colon

_ORDINARY_WAITS = ("", "ContainerCreating", "PodInitializing")
_SILENCES = {
    Silence.UNREACHABLE: "Unless it comes back soon, its pods will be replaced.",
    Silence.OUTAGE: "Nor do most other nodes, so the fault may be the network's, and its pods are left alone.",
    Silence.LOST: "The pod's template tolerates that, so it is left to Kubernetes.",
}
_PASSING = "failed to sync"  # The kubelet has not seen a new ConfigMap or Secret yet, and tries again.


def explain(snapshot: Snapshot, progress: Progress) -> Progress:
    attempt = progress.attempt
    pods = list(snapshot.current(attempt).values())
    running = [pod for pod in pods if pod.has_started and not attempt.is_done(pod.replica)]
    of_pods = (_stuck(pod, snapshot, progress) for pod in pods)
    stuck = snapshot.obstacle or _silent(snapshot, attempt) or next(filter(None, of_pods), None)

    if len(running) + attempt.done_count >= snapshot.job.quorum:
        nodes = counted(len({pod.spec.node_name for pod in running}), "node")
        reason, message = stuck or Why("", f"Running {counted(len(running), 'replica')} on {nodes}.")
        if attempt.given_up and progress.first_failure and not stuck:
            message = f"{message} {progress.first_failure.message}"
        if progress.not_acted_on and not stuck:
            message = f"{message} Not acted on: {', '.join(progress.not_acted_on)}."
        if not stuck and (warning := move_warning(pods)):
            reason, message = Code.MAINTENANCE.value, f"{message} {warning}"
        attempt = replace(attempt, running_since=attempt.running_since or snapshot.now)
        return replace(progress, attempt=attempt, state=State.RUNNING, reason=reason, message=message)

    reason, message = (
        stuck or _making_way(snapshot, progress) or _unplaced(snapshot, pods) or _starting(snapshot, attempt, pods)
    )
    if not (progress.state.runs or progress.state is State.RESTARTING):
        return replace(progress, state=State.PENDING, reason=reason, message=message)
    failure = progress.first_failure
    if failure is not None and failure.attempt >= attempt.number - 1:
        message = f"{failure.message} {message}"
    return replace(progress, state=State.RESTARTING, reason=reason, message=message)


def move_warning(pods: Collection[JobPod]) -> str:
    """The scheduler's word that a node of theirs is being drained. Each begins with its time, so the least is first."""
    conditions = (pod.condition(WARNING_CONDITION, "True") for pod in pods if not pod.has_ended)
    return min((condition.message for condition in conditions if condition), default="")


def explain_suspense(snapshot: Snapshot, progress: Progress) -> Progress:
    """For a job that has lost a replica, while it is not yet known whose fault that is."""
    why = _silent(snapshot, progress.attempt)
    return replace(progress, reason=why.reason, message=why.message) if why else progress


def _silent(snapshot: Snapshot, attempt: Attempt) -> Why | None:
    for pod in snapshot.silent_pods(attempt):
        if outlook := _SILENCES.get(snapshot.silent_nodes[pod.spec.node_name]):
            return Why("NodeUnreachable", f"{pod.replica} is on {pod.spec.node_name}, which does not answer. {outlook}")
    return None


def _stuck(pod: JobPod, snapshot: Snapshot, progress: Progress) -> Why | None:
    """What the pod's kubelet keeps trying and failing to do."""
    for status in pod.status.all_containers:
        if why := _container_stuck(pod, status, progress):
            return why
    if (blow := worst_blow(pod, snapshot)) and blow.move is Move.STAY:
        found = f"{pod.replica} on {pod.spec.node_name} {blow.what}{after_colon(blow.fault.message)}."
        return Why(blow.cause, f"{found} To have the job moved, label it {FAULT_SCHEDULING}=grace.")
    warning = snapshot.pod_warnings.get(pod.metadata.uid)
    if (
        warning is None
        or _PASSING in warning.message
        or pod.has_started
        or pod.condition("PodReadyToStartContainers", "True")
    ):
        return None
    return Why(warning.reason, f"{pod.replica} cannot start on {pod.spec.node_name}{after_colon(warning.message)}.")


def _container_stuck(pod: JobPod, status: ContainerStatus, progress: Progress) -> Why | None:
    waiting, failure = status.state.waiting, progress.first_failure
    awaits_restart = status.crashes > status.restart_count and pod.spec.restart_policy != "Never"
    if awaits_restart and failure and (failure.pod, failure.container) == (pod.metadata.name, status.name):
        return Why("CrashLoop", f"{failure.message} The kubelet will start it again.")
    if waiting is None or waiting.reason in (*_ORDINARY_WAITS, "CrashLoopBackOff", "RunContainerError"):
        return None
    if waiting.reason not in PULL_FAILED:
        return Why(waiting.reason, f"{pod.replica} cannot start container {status.name}{after_colon(waiting.message)}.")
    opening = f"Cannot pull image {status.image}"
    if progress.reason == "BadImage" and opening in progress.message and waiting.reason == "ImagePullBackOff":
        # Between tries the kubelet says less, or the same in other words.
        return Why("BadImage", progress.message[progress.message.index(opening) :])
    remedy = "Check its name, tag and pull secret; in the local cluster, see `drover cluster image add`."
    return Why("BadImage", f"{opening} for {pod.replica}{after_colon(_root_cause(waiting.message))}. {remedy}")


def _root_cause(message: str) -> str:
    """containerd wraps the registry's answer in layers that each repeat the image's name in quotes."""
    return message.rpartition('": ')[2]


def _making_way(snapshot: Snapshot, progress: Progress) -> Why | None:
    attempt = progress.attempt
    if attempt.not_before is not None and snapshot.now < attempt.not_before:
        return Why("BackOff", f"The next try is at {attempt.not_before:%H:%M:%S} UTC.")
    if old := [pod for pod in snapshot.pods if pod.attempt != attempt.number]:
        which = old[0].metadata.name + (f" on {old[0].spec.node_name}" if old[0].spec.node_name else "")
        others = f" and {len(old) - 1} more" if len(old) > 1 else ""
        return Why("Stopping", f"Attempt {attempt.number} starts once these pods are gone: {which}{others}.")
    return None


def _unplaced(snapshot: Snapshot, pods: Collection[JobPod]) -> Why | None:
    unplaced = [pod for pod in pods if not pod.spec.node_name]
    if pods and not unplaced:
        return None
    if snapshot.unschedulable:
        return snapshot.unschedulable
    for pod in unplaced:
        if (refusal := pod.condition("PodScheduled", "False")) and refusal.message:
            return Why(refusal.reason, refusal.message)
    if not unplaced:
        return Why("Creating", "Its pods are being created.")
    return Why("Scheduling", f"Waiting for an answer from the scheduler named {unplaced[0].spec.scheduler_name}.")


def _starting(snapshot: Snapshot, attempt: Attempt, pods: Collection[JobPod]) -> Why:
    if all(pod.has_started for pod in pods) and (held := held_back(snapshot, attempt)) and held[0].after:
        return Why("Starting", f"{held[0].name} starts once {', '.join(held[0].after.ready)} is ready.")
    nodes = counted(len({pod.spec.node_name for pod in pods}), "node")
    return Why("Starting", f"Placed on {nodes}; pulling images and starting containers.")
