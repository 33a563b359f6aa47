"""MXJob: training with MXNet's or BytePS's key-value store, and tuning with TVM."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

import msgspec

from drover.kinds import podspec
from drover.kinds.containers import literal
from drover.kinds.kind import Site
from drover.kinds.kubeflow.base import KubeflowKind, Roles
from drover.kinds.kubeflow.spec import CommonSpec, ReplicaSpec
from drover.model.job import Goal, Job, Replica, Role
from drover.objects.meta import Json
from drover.objects.resources import Resource
from drover.objects.schema import InvalidField

SCHEDULER, SERVER, WORKER = "Scheduler", "Server", "Worker"
EVALUATOR = "Evaluator"  # Drover's own: it runs beside the others, and joins no key-value store.
TRACKER, TUNER_SERVER, TUNER = "TunerTracker", "TunerServer", "Tuner"


class MXReplicaSpec(ReplicaSpec):
    label: str = ""  # Where older manifests have a TunerServer's key.


class MXSpec(CommonSpec, kw_only=True):
    mx_replica_specs: Annotated[
        dict[str, MXReplicaSpec],
        msgspec.Meta(
            description="To train: Scheduler (one), Server, Worker, Evaluator. "
            "To tune: TunerTracker, TunerServer, Tuner."
        ),
    ]
    job_mode: Literal["MXTrain", "MXTune"] = "MXTrain"
    success_policy: Literal["", "AllWorkers"] = ""


class MXJob(KubeflowKind[MXSpec]):
    """An MXNet training or tuning job."""

    resource = Resource("kubeflow.org", "v1", "mxjobs", "MXJob")
    spec_type = MXSpec
    replicas_field = "mxReplicaSpecs"
    role_names = (SCHEDULER, SERVER, WORKER, EVALUATOR, TRACKER, TUNER_SERVER, TUNER)
    single_roles = (SCHEDULER,)
    container = "mxnet"
    port_name = "mxjob-port"
    default_port = 9091

    def replica_specs(self, spec: MXSpec) -> Mapping[str, ReplicaSpec]:
        return spec.mx_replica_specs

    def check(self, spec: MXSpec, roles: Roles) -> None:
        needed = TUNER if spec.job_mode == "MXTune" else WORKER
        if needed not in roles and SCHEDULER not in roles:
            raise InvalidField(self.path(), f"has no {needed}, which a job in mode {spec.job_mode} needs")

    def refine(self, spec: MXSpec, role: Role) -> Role:
        """The Scheduler exits 0 even when the workers have crashed, so their word counts for more than its."""
        vetoes, serves = role.name in (SERVER, WORKER), role.name in (TRACKER, TUNER_SERVER)
        return replace(role, vetoes=vetoes, serves=serves, rejoins=role.name == EVALUATOR)

    def goals(self, spec: MXSpec, roles: Roles) -> tuple[Goal, ...]:
        """Workers that have all succeeded leave nothing to wait for, even if the Scheduler never notices."""
        deciding = [TUNER] if spec.job_mode == "MXTune" else [WORKER]
        if spec.success_policy != "AllWorkers" or deciding[0] not in roles:
            deciding.insert(0, SCHEDULER)
        return tuple(Goal.all_of(*roles[name].members()) for name in deciding if name in roles)

    def is_leader(self, job: Job[MXSpec], replica: Replica) -> bool:
        return replica.role == SERVER

    def introduce(self, job: Job[MXSpec], replica: Replica, pod: Json, site: Site) -> None:
        if replica.role == EVALUATOR:
            return
        roles = {name.lower(): role for name, role in job.roles.items() if name != EVALUATOR}
        cluster = {
            name: [{"url": self.host(job, each), "port": self.port(role)} for each in role.members()]
            for name, role in roles.items()
        }
        older = {name.lower(): written.label for name, written in job.spec.mx_replica_specs.items()}
        keys = {name: _annotations(role).get("tuner-server-key", older[name]) for name, role in roles.items()}
        config = {"cluster": cluster, "labels": keys, "task": {"type": replica.role.lower(), "index": replica.number}}
        root = cluster.get("scheduler", [{"url": "", "port": 0}])[0]
        env = {
            "MX_CONFIG": literal(msgspec.json.encode(config).decode()),
            "DMLC_PS_ROOT_PORT": str(root["port"]),
            "DMLC_PS_ROOT_URI": str(root["url"]),
            "DMLC_NUM_SERVER": str(job.count(SERVER)),
            "DMLC_NUM_WORKER": str(job.count(WORKER)),
            "DMLC_ROLE": replica.role.lower(),
            "DMLC_USE_KUBERNETES": "1",
        }
        if replica.role == WORKER:
            env["DMLC_WORKER_ID"] = str(replica.number)
        podspec.add_env(pod["spec"]["containers"], env)


def _annotations(role: Role) -> dict[str, str]:
    found: dict[str, str] = role.template.get("metadata", {}).get("annotations", {})
    return found
