"""A kubeflow.org/v1 kind: a map of replica types, and a pod and a headless Service for each replica."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import ClassVar, TypeVar

import msgspec

from drover.kinds import fences, names, podspec
from drover.kinds.kind import WHY_COLUMNS, Child, Kind, Site, Tally
from drover.kinds.kubeflow import status
from drover.kinds.kubeflow.spec import (
    CommonSpec,
    ReplicaSpec,
    match_roles,
    read_gang_policy,
    read_run_policy,
)
from drover.kinds.templates import MOST_REPLICAS, check_template
from drover.model.job import Goal, Job, Replica, RestartPolicy, Role
from drover.model.progress import Progress, State
from drover.objects import crd
from drover.objects.jobs import JobObject
from drover.objects.meta import Json, timestamp
from drover.objects.resources import SERVICES
from drover.objects.schema import InvalidField, Path, schema_of

Spec = TypeVar("Spec", bound=CommonSpec)
Roles = Mapping[str, Role]

PREFIX = "training.kubeflow.org"
STATE = crd.column("State", ".status.conditions[-1:].type")


class KubeflowKind(Kind[Spec]):
    replicas_field: ClassVar[str]
    role_names: ClassVar[tuple[str, ...]]  # In rank order.
    single_roles: ClassVar[tuple[str, ...]] = ()  # Those that may have at most one replica.
    container: ClassVar[str]
    port_name: ClassVar[str]
    default_port: ClassVar[int]
    default_restart: ClassVar[RestartPolicy] = RestartPolicy.NEVER
    scalable: ClassVar[bool] = False

    # What each kind says for itself.

    @abstractmethod
    def replica_specs(self, spec: Spec) -> Mapping[str, ReplicaSpec]: ...

    @abstractmethod
    def goals(self, spec: Spec, roles: Roles) -> tuple[Goal, ...]: ...

    @abstractmethod
    def introduce(self, job: Job[Spec], replica: Replica, pod: Json, site: Site) -> None:
        """Tell a replica who it is and where its peers are."""

    def check(self, spec: Spec, roles: Roles) -> None:
        """Raise InvalidField for what breaks a rule of this kind alone."""

    def is_leader(self, job: Job[Spec], replica: Replica) -> bool:
        """Kubeflow's SDK reads the leader's log."""
        return replica == next(job.members())

    def refine(self, spec: Spec, role: Role) -> Role:
        """Say how a role differs from the usual: one that ends by itself, and whose loss restarts the gang."""
        return role

    def least(self, spec: Spec, role: Role) -> int:
        """How many of the role's replicas the job needs before it can start."""
        return role.replicas

    # What follows from that.

    def interpret(self, stored: JobObject, spec: Spec) -> Job[Spec]:
        meta, written = stored.metadata, self.replica_specs(spec)
        read = (
            self.refine(spec, self._read_role(name, written[key], self.path(key)))
            for name, key in match_roles(written, self.role_names, self.path()).items()
        )
        roles = {role.name: role for role in read if role.replicas}
        if not 1 <= (size := sum(role.replicas for role in roles.values())) <= MOST_REPLICAS:
            raise InvalidField(self.path(), f"has {size:,} replicas, but must have from 1 to {MOST_REPLICAS:,}")
        self.check(spec, roles)
        gang = read_gang_policy(spec, roles, {name: self.least(spec, role) for name, role in roles.items()})
        return Job(
            namespace=meta.namespace,
            name=meta.name,
            uid=meta.uid,
            annotations=meta.annotations,
            roles=roles,
            goals=self.goals(spec, roles),
            policy=read_run_policy(spec),
            quorum=gang.least,
            gang=gang,
            spec=spec,
        )

    def path(self, *inner: str) -> Path:
        return ("spec", self.replicas_field, *inner)

    def host(self, job: Job[Spec], replica: Replica) -> str:
        return names.host_name(job.name, str(replica))

    def port(self, role: Role) -> int:
        number: int = next(port for port in self._ports(role) if port.get("name") == self.port_name)["containerPort"]
        return number

    def fenced(self, job: Job[Spec], fence: int) -> Job[Spec]:
        job = super().fenced(job, fence)
        moved = {name: self._on_port(role, fences.port(job, self.port(role))) for name, role in job.roles.items()}
        return replace(job, roles=moved)

    def shape_pod(self, job: Job[Spec], replica: Replica, pod: Json, site: Site) -> None:
        role = job.roles[replica.role]
        podspec.add_labels(pod, self._replica_labels(job, replica))
        if self.is_leader(job, replica):
            podspec.add_labels(pod, {f"{PREFIX}/job-role": "master"})
        if self.host(job, replica) != self.pod_name(job, replica):
            # Frameworks hand their own host name to their peers, so it has to be one that resolves.
            pod["spec"].setdefault("hostname", self.host(job, replica))
        podspec.container_named(pod, role.container)["ports"] = self._ports(role)
        self.introduce(job, replica, pod, site)

    def children(self, job: Job[Spec], running: Sequence[Replica], site: Site) -> Iterable[Child]:
        return (self.service(job, replica) for replica in job.members())

    def service(self, job: Job[Spec], replica: Replica) -> Child:
        labels, ports = self._replica_labels(job, replica), _service_ports(self._ports(job.roles[replica.role]))
        # Peers must find a replica before it is ready, since meeting them may be what makes it so.
        spec = {"clusterIP": "None", "selector": labels, "ports": ports, "publishNotReadyAddresses": True}
        return Child(SERVICES, self.host(job, replica), {"metadata": {"labels": labels}, "spec": spec}, replica)

    def status(self, stored: JobObject, job: Job[Spec] | None, progress: Progress, tally: Tally, now: datetime) -> Json:
        name, before = stored.metadata.name, msgspec.convert(stored.status, status.Status)
        selectors = {
            role: ",".join(f"{key}={value}" for key, value in self._role_labels(name, role).items()) for role in tally
        }
        after = status.Status(
            conditions=status.next_conditions(self.resource.kind, name, before.conditions, progress, now),
            replica_statuses=status.count_replicas(tally, selectors, progress.state),
            start_time=timestamp(progress.started_at) if progress.started_at else None,
            completion_time=timestamp(progress.ended_at) if progress.ended_at else None,
        )
        fields: Json = msgspec.to_builtins(after)
        return fields

    def foreign_state(self, stored: Json) -> tuple[State, str, str]:
        return status.foreign_state(stored)

    def definition(self) -> Json:
        subresources: Json = {"status": {}}
        if self.scalable:
            subresources["scale"] = {
                "specReplicasPath": f".spec.{self.replicas_field}.Worker.replicas",
                "statusReplicasPath": ".status.replicaStatuses.Worker.active",
                "labelSelectorPath": ".status.replicaStatuses.Worker.selector",
            }
        fields = {"spec": schema_of(self.spec_type), "status": schema_of(status.Status)}
        version = crd.version(
            self.resource.version, self.__doc__ or "", fields, (STATE, crd.AGE, *WHY_COLUMNS), subresources
        )
        return crd.definition(self.resource, [version], short_names=self.short_names)

    def _read_role(self, name: str, written: ReplicaSpec, path: Path) -> Role:
        replicas = 1 if written.replicas is None else written.replicas
        if replicas > 1 and name in self.single_roles:
            raise InvalidField((*path, "replicas"), f"is {replicas}, but a job has at most one {name}")
        check_template(written.template, (*path, "template"))
        if all(each["name"] != self.container for each in written.template["spec"]["containers"]):
            raise InvalidField(
                (*path, "template", "spec", "containers"),
                f"has no container named {self.container}",
                f"Give that name to the container that trains: it is how a {self.resource.kind} finds it.",
            )
        return Role(
            name=name,
            replicas=replicas,
            restart=written.restart_policy or self.default_restart,
            template=written.template,
            path=(*path, "template"),
            container=self.container,
        )

    def _ports(self, role: Role) -> list[Json]:
        ports: list[Json] = podspec.container_named(role.template, role.container).get("ports", [])
        if any(port.get("name") == self.port_name for port in ports):
            return ports
        return [*ports, {"name": self.port_name, "containerPort": self.default_port}]

    def _on_port(self, role: Role, number: int) -> Role:
        template = copy.deepcopy(role.template)
        podspec.container_named(template, role.container)["ports"] = [
            port | {"containerPort": number} if port.get("name") == self.port_name else port
            for port in self._ports(role)
        ]
        return replace(role, template=template)

    def _role_labels(self, job_name: str, role: str) -> dict[str, str]:
        return {
            f"{PREFIX}/job-name": names.label_value(job_name),
            f"{PREFIX}/operator-name": f"{self.resource.kind.lower()}-controller",
            f"{PREFIX}/replica-type": role.lower(),
        }

    def _replica_labels(self, job: Job[Spec], replica: Replica) -> dict[str, str]:
        return {**self._role_labels(job.name, replica.role), f"{PREFIX}/replica-index": str(replica.number)}


def _service_ports(ports: list[Json]) -> list[Json]:
    """Unlike a container, a Service must name each port, and may list it only once."""
    by_number = {(port["containerPort"], port.get("protocol") or "TCP"): port.get("name") for port in ports}
    return [
        {"name": name or f"{protocol.lower()}-{number}", "port": number, "protocol": protocol}
        for (number, protocol), name in by_number.items()
    ]
