"""AscendJob: a leader and its workers, for the framework that the job's label names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal

import msgspec

from drover.kinds import names, podspec
from drover.kinds.ascend import ranks
from drover.kinds.ascend.frameworks import FRAMEWORKS, MINDSPORE, Environment, Seat
from drover.kinds.kind import Child, Site, Tally
from drover.kinds.kubeflow.base import KubeflowKind, Roles
from drover.kinds.kubeflow.spec import CommonSpec, ReplicaSpec
from drover.model.job import Goal, Job, Replica
from drover.model.progress import Progress
from drover.objects.jobpods import ATTEMPT_LABEL
from drover.objects.jobs import JobObject
from drover.objects.meta import Json
from drover.objects.resources import Resource
from drover.objects.schema import InvalidField, suggestion

FRAMEWORK_LABEL = "framework"
WORKER = "Worker"
_LEADERS = tuple(framework.leader for framework in FRAMEWORKS.values())
_CLUSTERD = "clusterd-grpc-svc.mindx-dl.svc.cluster.local"


class AscendSpec(CommonSpec, kw_only=True):
    replica_specs: Annotated[
        dict[str, ReplicaSpec],
        msgspec.Meta(description="Master (pytorch), Chief (tensorflow) or Scheduler (mindspore); and Worker."),
    ]
    scheduler_name: str = ""
    success_policy: Literal["", "AllWorkers"] = ""


class AscendJob(KubeflowKind[AscendSpec]):
    """A PyTorch, MindSpore or TensorFlow training job on Ascend NPUs."""

    resource = Resource("mindxdl.gitee.com", "v1", "ascendjobs", "AscendJob")
    short_names = ("acjob",)
    spec_type = AscendSpec
    replicas_field = "replicaSpecs"
    role_names = (*_LEADERS, WORKER)
    single_roles = _LEADERS
    container = "ascend"
    port_name = "ascendjob-port"
    default_port = 2222

    def replica_specs(self, spec: AscendSpec) -> Mapping[str, ReplicaSpec]:
        return spec.replica_specs

    def goals(self, spec: AscendSpec, roles: Roles) -> tuple[Goal, ...]:
        return (Goal.all_of(*(replica for role in roles.values() for replica in role.members())),)

    def read(self, stored: JobObject, *, strict: bool = False) -> Job[AscendSpec]:
        """Other kinds need the label to be run by MindCluster's rules. This one is, with or without it."""
        job = super().read(stored, strict=strict)
        return replace(job, labels={ranks.RING_LABEL: "ascend-910", **job.labels})

    def interpret(self, stored: JobObject, spec: AscendSpec) -> Job[AscendSpec]:
        framework = _framework(stored.metadata.labels)
        job, leader = super().interpret(stored, spec), FRAMEWORKS[framework].leader
        for role in job.roles.values():
            if role.name not in (leader, WORKER):
                rule = f"is not a replica type of a {framework} job"
                raise InvalidField(role.path[:-1], rule, f"Write {leader}, or change the label {FRAMEWORK_LABEL}.")
        if leader not in job.roles and not (framework == MINDSPORE and ranks.chips_in_all(job) <= 1):
            raise InvalidField(self.path(), f"has no {leader}, which the workers of a {framework} job meet at")
        return job

    def group_name(self, job: Job[AscendSpec]) -> str:
        return names.object_name(job.name, job.uid)

    def children(self, job: Job[AscendSpec], running: Sequence[Replica], site: Site) -> Iterable[Child]:
        """Only the leader has a Service, and it has an address of its own: HCCL takes no host names."""
        if (leader := _leader(job)) is not None:
            service = self.service(job, leader)
            del service.fields["spec"]["clusterIP"]
            yield replace(service, addressed=True)

    def introduce(self, job: Job[AscendSpec], replica: Replica, pod: Json, site: Site) -> None:
        if job.spec.scheduler_name and not job.roles[replica.role].template["spec"].get("schedulerName"):
            pod["spec"]["schedulerName"] = job.spec.scheduler_name
        podspec.add_labels(pod, self._older_labels(job, replica, pod))
        env = _common_environment(job, replica, pod) | self._framework_environment(job, replica)
        podspec.add_env([podspec.container_named(pod, self.container)], env)

    def status(
        self, stored: JobObject, job: Job[AscendSpec] | None, progress: Progress, tally: Tally, now: datetime
    ) -> Json:
        status = super().status(stored, job, progress, tally, now)
        for condition in status["conditions"]:
            condition["reason"] = condition.get("reason", "").removeprefix("Ascend")  # As in `JobRunning`.
        return status

    def _older_labels(self, job: Job[AscendSpec], replica: Replica, pod: Json) -> dict[str, str]:
        """Kubeflow has dropped these, but the anti-affinity in Huawei's samples selects by them."""
        return {
            "group-name": self.resource.group,
            "job-name": names.label_value(job.name),
            "replica-type": replica.role.lower(),
            "replica-index": str(replica.number),
            "version": str(int(pod["metadata"]["labels"][ATTEMPT_LABEL]) - 1),
        }

    def _framework_environment(self, job: Job[AscendSpec], replica: Replica) -> Environment:
        leader, ranked, own = _leader(job), ranks.ranked_roles(job), ranks.chips_of(job.roles[replica.role])
        if leader is None or not ranked:
            return {}
        service, framework = self.host(job, leader), _framework(job.labels)
        seat = Seat(
            leads=replica == leader,
            rank=ranks.rank_of(job, replica),
            chips=own or ranks.chips_of(ranked[0]),  # A leader with no chips is told how many its workers have.
            chips_in_all=ranks.chips_in_all(job),
            leader_address=job.addresses.get(service, service),
            leader_port=self.port(job.roles[leader.role]),
        )
        env = FRAMEWORKS[framework].environment(seat)
        return env | {"NPU_POD": _flag(own)} if framework == MINDSPORE else env


def _framework(labels: Mapping[str, str]) -> str:
    written, choices = labels.get(FRAMEWORK_LABEL, ""), ", ".join(FRAMEWORKS)
    if written.lower() not in FRAMEWORKS:
        rule = f"is {written[:63]!r}, but must be one of {choices}" if written else f"is required: one of {choices}"
        raise InvalidField(("metadata", "labels", FRAMEWORK_LABEL), rule, suggestion(written, FRAMEWORKS))
    return written.lower()


def _leader(job: Job[AscendSpec]) -> Replica | None:
    return next((Replica(name, 0) for name in job.roles if name != WORKER), None)


def _common_environment(job: Job[AscendSpec], replica: Replica, pod: Json) -> Environment:
    """`ASCEND_VISIBLE_DEVICES` is not here: the agent sets it, whichever scheduler placed the pod."""
    env: Environment = {
        "MINDX_TASK_ID": job.uid,
        "MINDX_SERVER_IP": "",  # As where ClusterD, whose address this is, is not installed.
        "MINDX_SERVER_DOMAIN": _CLUSTERD,
        "HostNetwork": _flag(pod["spec"].get("hostNetwork")),
        "REPLICA_TYPE": replica.role,
    }
    if ranks.chips_of(job.roles[replica.role]):
        env["HCCL_LOGIC_SUPERPOD_ID"] = str(ranks.super_pod_of(job, replica))
    return env


def _flag(value: object) -> str:
    return "true" if value else "false"
