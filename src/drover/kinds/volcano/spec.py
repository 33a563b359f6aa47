"""The fields of a Volcano Job."""

from typing import Annotated, Literal

import msgspec
from msgspec import field

from drover.kinds.templates import Replicas, Template
from drover.objects.meta import Json, Wire
from drover.objects.schema import MOST_INT32, Count, Positive

EventName = Literal[
    "*",
    "PodFailed",
    "PodEvicted",
    "PodPending",
    "TaskCompleted",
    "TaskFailed",
    "Unknown",
]
ActionName = Literal[
    "RestartJob",
    "RestartTask",
    "RestartPod",
    "RestartPartition",
    "AbortJob",
    "TerminateJob",
    "CompleteJob",
    "ResumeJob",
    "Ignore",  # Huawei's, for a job whose label fault-retry-times answers the event.
]


class Policy(Wire):
    action: ActionName
    event: EventName | None = None
    events: list[EventName] = field(default_factory=list)
    exit_code: Annotated[int, msgspec.Meta(ge=1, le=255)] | None = None
    timeout: Annotated[str, msgspec.Meta(description="Such as 10m: act only if the pod is not running by then.")] = ""


class DependsOn(Wire):
    name: list[str] = field(default_factory=list)
    iteration: Literal["any", "all"] = "all"


class PartitionPolicy(Wire):
    partition_size: Positive
    total_partitions: Count = 0
    min_partitions: Count = 0
    network_topology: Json | None = None


class Task(Wire):
    template: Template
    name: str = ""
    replicas: Replicas = 0
    min_available: Count | None = None
    policies: list[Policy] = field(default_factory=list)
    max_retry: Annotated[int, msgspec.Meta(ge=-1, le=MOST_INT32)] = 0
    depends_on: DependsOn | None = None
    topology_policy: str = ""
    partition_policy: PartitionPolicy | None = None


class Volume(Wire):
    mount_path: str
    volume_claim_name: str = ""
    volume_claim: Annotated[Json, msgspec.Meta(description="The spec of a claim to make for the job.")] | None = None


class VolcanoSpec(Wire):
    tasks: list[Task]
    min_available: Count = 0
    min_success: Positive | None = None
    queue: str = ""
    scheduler_name: str = ""
    max_retry: Count = 0
    policies: list[Policy] = field(default_factory=list)
    plugins: dict[str, list[str]] = field(default_factory=dict)
    priority_class_name: str = ""
    ttl_seconds_after_finished: Count | None = None
    volumes: list[Volume] = field(default_factory=list)
    running_estimate: str = ""
    network_topology: Json | None = None
