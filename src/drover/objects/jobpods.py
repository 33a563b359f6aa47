"""A job's pod, as far as the operator and the SDK read it, and the labels that tie it to its job."""

from datetime import datetime

from msgspec import field

from drover.model.job import Replica
from drover.objects.meta import Meta, Wire

JOB_UID_LABEL = "drover.dev/job-uid"  # On everything that the operator makes.
ROLE_LABEL = "drover.dev/role"
REPLICA_LABEL = "drover.dev/replica"
ATTEMPT_LABEL = "drover.dev/attempt"
MAIN_CONTAINER_ANNOTATION = "drover.dev/main-container"
WAIT_CONTAINER = "wait-for-workers"  # If it times out, the job fails: a retry would only wait again.
HEARTBEAT_CONTAINER = "drover-heartbeat"
CODE_CONTAINER = "init-code"  # Its termination message is the revision of the code that it fetched.
NOT_FOUND = "ContainerStatusUnknown"  # The reason of an exit that the kubelet did not see, and made up.
LIVE_PODS = "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!="  # Selects those that hold room.


class Waiting(Wire):
    reason: str = ""
    message: str = ""


class Running(Wire):
    started_at: datetime | None = None


class Terminated(Wire):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerState(Wire):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(Wire):
    name: str
    image: str = ""
    restart_count: int = 0
    state: ContainerState = field(default_factory=ContainerState)
    last_state: ContainerState = field(default_factory=ContainerState)

    @property
    def last_exit(self) -> Terminated | None:
        """How its latest finished run ended. The kubelet makes one up for a container that never ran."""
        end = self.state.terminated or self.last_state.terminated
        return None if end is None or end.reason == NOT_FOUND else end

    @property
    def was_not_found(self) -> bool:
        return self.state.terminated is not None and self.state.terminated.reason == NOT_FOUND

    @property
    def has_run(self) -> bool:
        return self.state.running is not None or self.last_exit is not None

    @property
    def crashes(self) -> int:
        """Runs that failed, whether or not the kubelet has yet restarted it."""
        failed_now = self.state.running is None and self.last_exit is not None and self.last_exit.exit_code != 0
        return self.restart_count + failed_now


class Condition(Wire):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""


class Status(Wire):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    start_time: datetime | None = None
    pod_ip: str = field(default="", name="podIP")
    conditions: list[Condition] = field(default_factory=list)
    init_container_statuses: list[ContainerStatus] = field(default_factory=list)
    container_statuses: list[ContainerStatus] = field(default_factory=list)

    @property
    def all_containers(self) -> list[ContainerStatus]:
        return self.init_container_statuses + self.container_statuses


class _InitContainer(Wire):
    name: str
    restart_policy: str = ""


class Spec(Wire):
    node_name: str = ""
    scheduler_name: str = ""
    restart_policy: str = ""
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30
    init_containers: list[_InitContainer] = field(default_factory=list)


class JobPod(Wire):
    metadata: Meta
    spec: Spec = field(default_factory=Spec)
    status: Status = field(default_factory=Status)

    @property
    def job_name(self) -> str | None:
        """None for a pod that the operator did not make."""
        meta = self.metadata
        return meta.controller.name if meta.controller and JOB_UID_LABEL in meta.labels else None

    @property
    def replica(self) -> Replica:
        return Replica(self.metadata.labels.get(ROLE_LABEL, ""), self._number(REPLICA_LABEL))

    @property
    def attempt(self) -> int:
        return self._number(ATTEMPT_LABEL)

    @property
    def main(self) -> ContainerStatus | None:
        name = self.metadata.annotations.get(MAIN_CONTAINER_ANNOTATION)
        return next((status for status in self.status.container_statuses if status.name == name), None)

    @property
    def containers(self) -> list[ContainerStatus]:
        """In the order in which they start. Native sidecars are left out: Kubernetes ignores how they end."""
        sidecars = {each.name for each in self.spec.init_containers if each.restart_policy == "Always"}
        initial = [status for status in self.status.init_container_statuses if status.name not in sidecars]
        return initial + self.status.container_statuses

    @property
    def has_started(self) -> bool:
        return self.status.phase in ("Running", "Succeeded") or (self.main is not None and self.main.has_run)

    @property
    def is_ready(self) -> bool:
        return self.condition("Ready", "True") is not None and not self.is_leaving

    @property
    def has_ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_leaving(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    def condition(self, kind: str, status: str) -> Condition | None:
        return next((each for each in self.status.conditions if (each.type, each.status) == (kind, status)), None)

    def _number(self, label: str) -> int:
        text = self.metadata.labels.get(label, "")
        return int(text) if text.isdecimal() else 0


def replica_selector(job_uid: str) -> str:
    """Selects the pods of a job's replicas."""
    return f"{JOB_UID_LABEL}={job_uid},{ROLE_LABEL}"
