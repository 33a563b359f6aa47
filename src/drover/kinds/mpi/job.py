"""MPIJob. Its versions share one schema, so a read through any of them loses nothing and needs no webhook."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from drover.kinds import podspec
from drover.kinds.kind import WHY_COLUMNS, Child, Kind, Site, Tally
from drover.kinds.kubeflow.spec import read_gang_policy, read_run_policy
from drover.kinds.mpi import exec as exec_transport
from drover.kinds.mpi import hosts, labels, options, roles, ssh, status, v1alpha1
from drover.kinds.mpi.spec import LAUNCHER, WORKER, Implementation, MPISpec, Setup, Version
from drover.model.job import GangPolicy, Goal, Job, Prerequisite, Replica, Role, RunPolicy
from drover.model.progress import Progress, State
from drover.objects import crd
from drover.objects.jobs import JobObject
from drover.objects.meta import Json
from drover.objects.resources import Resource
from drover.objects.schema import InvalidField, schema_of

_BATCH_JOB_RETRIES = 6  # Upstream runs the launcher as a batch Job in every version but v1.
_MOST_HOST_BYTES = 400_000  # The hosts are listed twice in a ConfigMap, which holds 1 MiB.


class MPIJob(Kind[Any]):
    """An MPI job: a launcher that runs mpirun, and the workers in which that starts its ranks."""

    resource = Resource("kubeflow.org", "v1", "mpijobs", "MPIJob", other_version=Version.V2BETA1.value)
    short_names = ("mj", "mpij")
    spec_type = MPISpec

    def interpret(self, stored: JobObject, spec: MPISpec) -> Job[Setup]:
        meta, version = stored.metadata, written_as(stored)
        read = v1alpha1.read_roles(spec) if version is Version.V1ALPHA1 else roles.read_roles(spec, version)
        by_name = {role.name: role for role in read}
        elastic = options.is_elastic(meta.annotations, by_name[LAUNCHER])
        setup = _setup(stored, spec, version, by_name, elastic=elastic)
        cast = _cast(spec, setup, by_name, elastic=elastic)
        job = Job(
            namespace=meta.namespace,
            name=meta.name,
            uid=meta.uid,
            annotations=meta.annotations,
            roles=cast,
            goals=(Goal.all_of(hosts.THE_LAUNCHER),),
            quorum=1 + setup.least_workers,
            policy=_run_policy(spec, version),
            gang=_gang_policy(spec, setup, cast),
            spec=setup,
        )
        _check_size(job)
        return job

    def pod_name(self, job: Job[Setup], replica: Replica) -> str:
        return hosts.pod_name(job.name, replica)

    def shape_pod(self, job: Job[Setup], replica: Replica, pod: Json, site: Site) -> None:
        podspec.add_labels(pod, labels.of_replica(job, replica))
        shape = ssh.shape_pod if job.spec.version is Version.V2BETA1 else exec_transport.shape_pod
        shape(job, replica, pod, site)

    def children(self, job: Job[Setup], running: Sequence[Replica], site: Site) -> Iterable[Child]:
        if job.spec.version is Version.V2BETA1:
            return ssh.children(job, running, labels.of_job(job.name, job.spec.version))
        return exec_transport.children(job, running)

    def status(
        self, stored: JobObject, job: Job[Setup] | None, progress: Progress, tally: Tally, now: datetime
    ) -> Json:
        return status.write(stored, written_as(stored), progress, tally, now)

    def foreign_state(self, stored: Json) -> tuple[State, str, str]:
        return status.foreign_state(stored)

    def definition(self) -> Json:
        spec, state = schema_of(MPISpec), crd.column("State", status.STATE_PATH)
        versions = []
        for version in Version:
            marker = {**spec["properties"]["writtenAs"], "default": version.value}
            fields = {
                "spec": {**spec, "properties": {**spec["properties"], "writtenAs": marker}},
                "status": schema_of(status.Status),
            }
            columns = (crd.AGE, *([] if version is Version.V2BETA1 else [state]), *WHY_COLUMNS)
            versions.append(crd.version(version.value, self.__doc__ or "", fields, columns, {"status": {}}))
        return crd.definition(self.resource, versions, short_names=self.short_names)


def written_as(stored: JobObject) -> Version:
    """Only a manifest that no API server has seen still has it in its `apiVersion`."""
    written = stored.status.get("writtenAs") or stored.spec.get("writtenAs") or stored.api_version.rpartition("/")[2]
    if written not in tuple(Version):
        raise InvalidField(("apiVersion",), f"is {stored.api_version[:80]}, but MPIJob has {', '.join(Version)}")
    return Version(written)


def _setup(stored: JobObject, spec: MPISpec, version: Version, read: Mapping[str, Role], *, elastic: bool) -> Setup:
    if spec.ssh_auth_mount_path and not spec.ssh_auth_mount_path.startswith("/"):
        raise InvalidField(("spec", "sshAuthMountPath"), "must be an absolute path")
    launcher, workers = read[LAUNCHER], read[WORKER].replicas if WORKER in read else 0
    slots = spec.slots_per_worker or (v1alpha1.default_slots(spec, read[WORKER]) if version is Version.V1ALPHA1 else 1)
    works = spec.run_launcher_as_worker if version is Version.V2BETA1 else version is Version.V1 and _has_gpu(launcher)
    least = workers
    if elastic:
        policy, processes = spec.merged().scheduling_policy, options.processes_at_start(launcher)
        if policy and policy.min_available:
            least = policy.min_available - 1
        elif processes:
            least = math.ceil(processes / slots) - works
    distribution = Implementation((spec.mpi_distribution or "OpenMPI").replace("IntelMPI", "Intel"))
    return Setup(
        version=version,
        implementation=spec.mpi_implementation or distribution,
        slots=slots,
        launcher_works=works,
        least_workers=min(least, workers),
        wait_seconds=options.wait_seconds(stored.metadata.annotations),
        main_container=spec.main_container,
        ssh_folder=spec.ssh_auth_mount_path or ssh.ROOTS_FOLDER,
    )


def _has_gpu(role: Role) -> bool:
    limits = (each.get("resources", {}).get("limits", {}) for each in role.template["spec"]["containers"])
    return any("gpu" in name and str(amount) != "0" for each in limits for name, amount in each.items())


def _cast(spec: MPISpec, setup: Setup, read: Mapping[str, Role], *, elastic: bool) -> dict[str, Role]:
    launcher, worker = read[LAUNCHER], read.get(WORKER)
    if worker is None or not worker.replicas:
        return {LAUNCHER: launcher}
    if spec.launcher_creation_policy == "WaitForWorkersReady":
        launcher = replace(launcher, after=Prerequisite({WORKER: setup.least_workers}, needed=1))
    return {LAUNCHER: launcher, WORKER: replace(worker, serves=True, rejoins=elastic)}


def _run_policy(spec: MPISpec, version: Version) -> RunPolicy:
    policy = read_run_policy(spec)
    choices = (policy.retries, spec.capitalized_backoff_limit, None if version is Version.V1 else _BATCH_JOB_RETRIES)
    return replace(policy, retries=next((each for each in choices if each is not None), None))


def _gang_policy(spec: MPISpec, setup: Setup, cast: Mapping[str, Role]) -> GangPolicy:
    """A launcher that is made only after its workers have started cannot be placed with them."""
    launchers = int(cast[LAUNCHER].after is None)
    needed = {role: count for role, count in ((LAUNCHER, launchers), (WORKER, setup.least_workers)) if count}
    gang = read_gang_policy(spec, cast, needed)
    # A smaller `minAvailable` would only let part of a job hold cards while its launcher waits for the rest.
    return replace(gang, least=max(1, sum(needed.values())), least_by_role=needed)


def _check_size(job: Job[Setup]) -> None:
    last = Replica(WORKER, job.count(WORKER))
    line = len(f"{hosts.host_name(job.name, last)} slots={job.spec.slots}")
    line += len(f".{job.name[:63]}.{job.namespace}.svc") if job.spec.version is Version.V2BETA1 else 0
    if job.count(WORKER) > (most := _MOST_HOST_BYTES // line):
        path = (*job.roles[WORKER].path[:-1], "replicas")
        rule = f"is {job.count(WORKER):,}, but the hostfile of a job of this name has room for {most:,} workers"
        raise InvalidField(path, rule, "A shorter name makes room for more.")
