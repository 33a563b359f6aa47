"""All that a decision about one job may depend on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from drover.kinds import upstream
from drover.kinds.kind import Kind
from drover.model.faults import Fault
from drover.model.job import Job, Replica
from drover.model.progress import Attempt, Progress
from drover.objects.jobpods import JobPod
from drover.objects.loglines import Stamped
from drover.objects.nodehealth import UNREACHABLE_TAINT
from drover.operator.silence import Silence


class Why(NamedTuple):
    reason: str
    message: str


class Pulse(NamedTuple):
    """What looking for a job's progress has shown."""

    last_beat: datetime | None = None
    last_pod: str = ""  # The UID of the pod that gave it.
    complete_at: datetime | None = None  # When the last look began, if every kubelet that it asked answered.


_NO_PULSE = Pulse()


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    job: Job[object]
    progress: Progress
    now: datetime
    pods: Sequence[JobPod] = ()  # Of every attempt.
    unschedulable: Why | None = None  # The scheduler's word on the job's PodGroup.
    obstacle: Why | None = None  # Why the API server last refused to make one of the job's children.
    pod_warnings: Mapping[str, Why] = field(default_factory=dict)  # By pod UID: what only an event tells.
    card_faults: Mapping[str, Sequence[Fault]] = field(default_factory=dict)  # By node. Some have lately ended.
    tails: Mapping[Replica, Sequence[Stamped]] = field(default_factory=dict)  # Read only when a replica is lost.
    silent_nodes: Mapping[str, Silence] = field(default_factory=dict)
    pulse: Pulse = _NO_PULSE

    def is_cut_off(self, pod: JobPod) -> bool:
        """Its node is lost, and its template does not ask to wait for that as long as it tolerates."""
        if self.silent_nodes.get(pod.spec.node_name) is not Silence.LOST or pod.has_ended:
            return False
        role = self.job.roles.get(pod.replica.role)
        tolerations = (role and role.template["spec"].get("tolerations")) or ()
        return not any(each.get("key") == UNREACHABLE_TAINT for each in tolerations)

    def silent_pods(self, attempt: Attempt) -> list[JobPod]:
        """Those whose status may be out of date."""
        pods = self.current(attempt).values() if self.silent_nodes else ()
        return [pod for pod in pods if pod.spec.node_name in self.silent_nodes and not pod.has_ended]

    def running(self, kind: Kind[Any], attempt: Attempt) -> list[Replica]:
        """An MPI launcher may enter these by name, and anybody's pod may carry a replica's labels and owner."""
        batch = upstream.batch_launcher(kind, self.job)  # Its pod has a random name, and such a job uses no exec.
        return [
            replica
            for replica, pod in self.current(attempt).items()
            if pod.is_ready and kind.pod_name(self.job, replica) in (pod.metadata.name, batch)
        ]

    def current(self, attempt: Attempt) -> dict[Replica, JobPod]:
        """The pods that stand for the job's replicas in this attempt. Any other has to go."""
        return {
            pod.replica: pod
            for pod in self.pods
            if pod.attempt == attempt.number
            and self.job.has(pod.replica)
            and attempt.replacing.get(str(pod.replica)) != pod.metadata.uid
        }
