"""PyTorchJob, with a fixed size or elastic."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Literal

import msgspec
from msgspec import field

from drover.kinds import fences, podspec
from drover.kinds.containers import hold_until_reachable
from drover.kinds.kind import Child, Site
from drover.kinds.kubeflow.base import KubeflowKind, Roles
from drover.kinds.kubeflow.elastic import ElasticBounds
from drover.kinds.kubeflow.spec import CommonSpec, ReplicaSpec
from drover.model.job import Goal, Job, Replica, RestartPolicy, Role
from drover.objects.meta import Json, Wire
from drover.objects.resources import Resource
from drover.objects.schema import InvalidField, Port, Positive

MASTER, WORKER = "Master", "Worker"


class RendezvousSetting(Wire):
    key: str = ""
    value: str = ""


class ElasticPolicy(ElasticBounds, kw_only=True):
    rdzv_backend: Literal["c10d", "etcd", "etcd-v2", "static"] = "c10d"
    rdzv_host: str | None = None
    rdzv_port: Port | None = None
    rdzv_id: str | None = None
    rdzv_conf: list[RendezvousSetting] = field(default_factory=list)
    standalone: bool = False
    n_proc_per_node: Positive | None = None


class PyTorchSpec(CommonSpec, kw_only=True):
    pytorch_replica_specs: Annotated[dict[str, ReplicaSpec], msgspec.Meta(description="Master (one) and Worker.")]
    nproc_per_node: Annotated[
        str | int | None, msgspec.Meta(description="Processes in each pod, for torchrun: auto, cpu, gpu or a number.")
    ] = None
    elastic_policy: ElasticPolicy | None = None


class PyTorchJob(KubeflowKind[PyTorchSpec]):
    """A PyTorch training job, on one pod or distributed."""

    resource = Resource("kubeflow.org", "v1", "pytorchjobs", "PyTorchJob")
    spec_type = PyTorchSpec
    replicas_field = "pytorchReplicaSpecs"
    role_names = (MASTER, WORKER)
    single_roles = (MASTER,)
    container = "pytorch"
    port_name = "pytorchjob-port"
    default_port = 23456
    default_restart = RestartPolicy.ON_FAILURE
    scalable = True

    def replica_specs(self, spec: PyTorchSpec) -> Mapping[str, ReplicaSpec]:
        return spec.pytorch_replica_specs

    def check(self, spec: PyTorchSpec, roles: Roles) -> None:
        written, elastic = spec.nproc_per_node, spec.elastic_policy
        if written not in (None, "auto", "cpu", "gpu") and not _is_count(str(written)):
            raise InvalidField(
                ("spec", "nprocPerNode"), f"is {written!r}, but must be auto, cpu, gpu or a number above 0"
            )
        if elastic is None:
            return
        elastic.check(roles)
        if written is not None and elastic.n_proc_per_node is not None:
            raise InvalidField(
                ("spec", "elasticPolicy", "nProcPerNode"), "cannot stand beside spec.nprocPerNode", "Keep one."
            )

    def goals(self, spec: PyTorchSpec, roles: Roles) -> tuple[Goal, ...]:
        if MASTER in roles:
            return (Goal.all_of(Replica(MASTER, 0)),)
        workers = roles[WORKER].members()
        return (Goal(workers, 1 if spec.elastic_policy else len(workers)),)

    def refine(self, spec: PyTorchSpec, role: Role) -> Role:
        elastic = spec.elastic_policy
        if elastic is None:
            return role
        elsewhere = elastic.rdzv_host or elastic.standalone or elastic.rdzv_backend.startswith("etcd")
        return replace(role, rejoins=True, hosts_peers=role.name == WORKER and not elsewhere)

    def least(self, spec: PyTorchSpec, role: Role) -> int:
        return spec.elastic_policy.least(role) if spec.elastic_policy else role.replicas

    def introduce(self, job: Job[PyTorchSpec], replica: Replica, pod: Json, site: Site) -> None:
        elastic = job.spec.elastic_policy
        processes = str(job.spec.nproc_per_node or (elastic and elastic.n_proc_per_node) or "auto")
        env = {"PYTHONUNBUFFERED": "1"}
        if MASTER in job.roles:
            address, port = self.host(job, Replica(MASTER, 0)), str(self.port(job.roles[MASTER]))
            rank = str(replica.number + (replica.role == WORKER))
            env |= {
                "MASTER_PORT": port,
                "PET_MASTER_PORT": port,
                "MASTER_ADDR": address,
                "PET_MASTER_ADDR": address,
                "WORLD_SIZE": str(job.size * (int(processes) if _is_count(processes) else 1)),
                "RANK": rank,
                "PET_NODE_RANK": rank,
            }
            if replica.role == WORKER:
                # Older releases of PyTorch give up at once on a name that does not resolve yet.
                hold_until_reachable(pod, "init-pytorch", [address], site)
        env["PET_NPROC_PER_NODE"] = processes
        env |= self._rendezvous(job, elastic) if elastic else {"PET_NNODES": str(job.size)}
        if elastic and elastic.rdzv_backend == "c10d":
            # From 2.4 on, ranks reuse the rendezvous's store, and after a regrouping read their old peers from it.
            podspec.add_default_env(pod["spec"]["containers"], {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"})
        podspec.add_env(pod["spec"]["containers"], env)

    def children(self, job: Job[PyTorchSpec], running: Sequence[Replica], site: Site) -> Iterable[Child]:
        yield from super().children(job, running, site)
        if job.spec.elastic_policy:
            yield from job.spec.elastic_policy.autoscalers(job, self.resource)

    def _rendezvous(self, job: Job[PyTorchSpec], elastic: ElasticPolicy) -> dict[str, str]:
        workers = job.roles[WORKER]
        host = elastic.rdzv_host or self.host(job, Replica(WORKER, 0))
        settings = {
            "PET_RDZV_ENDPOINT": f"{host}:{elastic.rdzv_port or self.port(workers)}",
            "PET_RDZV_BACKEND": elastic.rdzv_backend,
            "PET_NNODES": "{}:{}".format(*elastic.bounds(workers)),
            "PET_MAX_RESTARTS": elastic.max_restarts,
            "PET_RDZV_ID": fences.name(job, elastic.rdzv_id or "none") if job.fence else elastic.rdzv_id,
            "PET_RDZV_CONF": ",".join(f"{each.key}={each.value}" for each in elastic.rdzv_conf) or None,
            "PET_STANDALONE": "" if elastic.standalone else None,
        }
        return {name: str(value) for name, value in settings.items() if value is not None}


def _is_count(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 7 and int(text) > 0
