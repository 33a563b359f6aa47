"""A pod, as far as the agent reads one."""

from datetime import datetime

from msgspec import field

from drover.errors import InvalidInput
from drover.model.cards import Assignment, Demand
from drover.objects import demands
from drover.objects.assignment import read_assignment
from drover.objects.demands import card_requests, read_demands
from drover.objects.jobpods import NOT_FOUND
from drover.objects.meta import Json, Meta, Wire


class Variable(Wire):
    name: str
    value: str = ""
    value_from: Json | None = None


class VolumeMount(Wire):
    mount_path: str


class Container(demands.Container):
    env: list[Variable] = field(default_factory=list)
    volume_mounts: list[VolumeMount] = field(default_factory=list)


class Spec(Wire):
    scheduler_name: str = ""
    init_containers: list[Container] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)


class ContainerStatus(Wire):
    state: Json = field(default_factory=dict)

    @property
    def may_run(self) -> bool:
        return "running" in self.state or self.state.get("terminated", {}).get("reason") == NOT_FOUND


class Status(Wire):
    phase: str = ""
    start_time: datetime | None = None
    host_ip: str = field(default="", name="hostIP")
    init_container_statuses: list[ContainerStatus] = field(default_factory=list)
    container_statuses: list[ContainerStatus] = field(default_factory=list)


class Pod(Wire):
    metadata: Meta
    spec: Spec = field(default_factory=Spec)
    status: Status = field(default_factory=Status)

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def full_name(self) -> str:
        return "/".join(self.metadata.key)

    def container(self, name: str) -> Container:
        return next(each for each in (*self.spec.init_containers, *self.spec.containers) if each.name == name)

    @property
    def requests(self) -> dict[str, dict[str, int]]:
        """What the kubelet counts for each container that asks for cards, in the order in which it serves them."""
        containers = (*self.spec.init_containers, *self.spec.containers)
        try:
            return {each.name: asked for each in containers if (asked := card_requests(each))}
        except InvalidInput:
            return {}  # A count such as 1e100. The kubelet refuses the pod, and it must hold up no other.

    def checked_demands(self) -> tuple[Demand, ...]:
        """Raises InvalidInput if no card could meet them."""
        return read_demands(self.spec.init_containers, self.spec.containers, self.metadata.annotations)

    @property
    def demands(self) -> tuple[Demand, ...]:
        try:
            return self.checked_demands()
        except InvalidInput:
            return ()

    @property
    def annotated(self) -> Assignment | None:
        return read_assignment(self.metadata.annotations)

    @property
    def live(self) -> bool:
        """A pod that is being deleted is live: the kubelet counts its cards, and may yet start it."""
        return self.status.phase not in ("Succeeded", "Failed")

    @property
    def exited(self) -> bool:
        """The kubelet has reported that nothing of it runs. A phase alone can be set by others, or by a refusal."""
        statuses = self.status.init_container_statuses + self.status.container_statuses
        return not self.live and bool(statuses) and not any(status.may_run for status in statuses)
