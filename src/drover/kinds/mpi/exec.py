"""The exec transport: the launcher starts its ranks through the API server's `pods/exec`, so images need no sshd."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from drover.kinds import podspec
from drover.kinds.containers import own_container
from drover.kinds.kind import Child, Site
from drover.kinds.mpi import hosts
from drover.kinds.mpi.launcher import NO_GPUS, waiting_container
from drover.kinds.mpi.spec import LAUNCHER, WORKER, Implementation, Setup
from drover.model.job import Job, Replica
from drover.objects.demands import read_demands, template_containers
from drover.objects.meta import Json
from drover.objects.resources import ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS

TOOLS = "/opt/kube"  # native/kubectl looks for the relay's socket here.
KUBEXEC = f"{hosts.FOLDER}/kubexec.sh"

_TOOLS_VOLUME = "mpi-job-kubectl"
_ACCOUNT_VOLUME = "drover-account"
_ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
_UPSTREAM_ENV = {"OMPI_MCA_plm_rsh_agent": KUBEXEC, "OMPI_MCA_orte_default_hostfile": hosts.HOSTFILE}
# Only the launcher may exec, so in a large job no implementation may leave it to workers to start other workers.
_DEFAULT_ENV = {
    "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
    "PRTE_MCA_plm_ssh_agent": KUBEXEC,
    "PRTE_MCA_plm_ssh_no_tree_spawn": "1",
    "PRTE_MCA_prte_default_hostfile": hosts.HOSTFILE,
    "I_MPI_HYDRA_BOOTSTRAP": "rsh",
    "I_MPI_HYDRA_BOOTSTRAP_EXEC": KUBEXEC,
    "I_MPI_HYDRA_BRANCH_COUNT": "0",
}
_ENV_OF = {
    Implementation.OPEN_MPI: {},
    Implementation.INTEL: {"I_MPI_HYDRA_HOST_FILE": hosts.HOSTFILE},
    Implementation.MPICH: {"HYDRA_LAUNCHER": "rsh", "HYDRA_LAUNCHER_EXEC": KUBEXEC, "HYDRA_HOST_FILE": hosts.HOSTFILE},
}


def shape_pod(job: Job[Setup], replica: Replica, pod: Json, site: Site) -> None:
    first, host = pod["spec"]["containers"][0], hosts.host_name(job.name, replica)
    if host != hosts.pod_name(job.name, replica):
        pod["spec"]["hostname"] = host
    hosts.add_config_volume(job, pod)
    hosts.mount_config(first, podspec.container_named(pod, job.roles[replica.role].container))
    if replica.role == LAUNCHER:
        _shape_launcher(job, pod, first, site)
    elif not first.get("command"):
        first |= {"command": ["sleep"], "args": ["365d"]}
        # As a first process it ignores SIGTERM, so a grace period would only keep the cards from the next job.
        pod["spec"].setdefault("terminationGracePeriodSeconds", 1)


def children(job: Job[Setup], running: Sequence[Replica]) -> Iterator[Child]:
    listed = [hosts.host_name(job.name, each) for each in hosts.hosts(job)]
    found = [f"{hosts.host_name(job.name, each)}:{job.spec.slots}" for each in hosts.hosts(job, running)]
    config = hosts.config_map(job, listed, found, {"kubexec.sh": _kubexec(job.spec.main_container)})
    yield replace(config, shaped_for=hosts.THE_LAUNCHER)

    name, account = hosts.pod_name(job.name, hosts.THE_LAUNCHER), _account(job)
    if not _own_account(job):
        yield Child(SERVICE_ACCOUNTS, name, {})
    yield Child(ROLES, name, {"rules": _rules(job, running)}, while_active=True, shaped_for=hosts.THE_LAUNCHER)
    binding = {
        "roleRef": {"apiGroup": ROLES.group, "kind": ROLES.kind, "name": name},
        "subjects": [{"kind": SERVICE_ACCOUNTS.kind, "name": account, "namespace": job.namespace}],
    }
    yield Child(ROLE_BINDINGS, name, binding, while_active=True)


def _shape_launcher(job: Job[Setup], pod: Json, main: Json, site: Site) -> None:
    has_cards = job.spec.launcher_works or read_demands(*template_containers(pod))
    podspec.add_env([main], _UPSTREAM_ENV if has_cards else {**_UPSTREAM_ENV, **NO_GPUS})
    podspec.add_default_env([main], _DEFAULT_ENV | _ENV_OF[job.spec.implementation])
    pod["spec"]["serviceAccountName"] = _account(job)

    memory = f"{128 + job.count(WORKER)}Mi"  # It holds a stream to each worker.
    relay = own_container("kubectl-relay", ["relay", "serve", "--job", job.name], site, cpu="250m", memory=memory)
    relay["restartPolicy"] = "Always"  # A sidecar, so the pod ends when its main container does.
    podspec.add_env([relay], {"POD_IP": podspec.from_field("status.podIP")})
    delivery = waiting_container(job, ["deliver", "--job-uid", job.uid], site)
    podspec.add_volume(pod, {"name": _TOOLS_VOLUME, "emptyDir": {}})
    podspec.add_mount([relay, delivery, main], _TOOLS_VOLUME, TOOLS)
    podspec.add_volume(pod, _account_volume())
    podspec.add_mount([relay, delivery], _ACCOUNT_VOLUME, _ACCOUNT_FOLDER, readOnly=True)
    podspec.add_init_container(pod, relay)
    podspec.add_init_container(pod, delivery)


def _account(job: Job[Setup]) -> str:
    return _own_account(job) or hosts.pod_name(job.name, hosts.THE_LAUNCHER)


def _own_account(job: Job[Setup]) -> str:
    spec = job.roles[LAUNCHER].template["spec"]
    return str(spec.get("serviceAccountName") or spec.get("serviceAccount") or "")


def _account_volume() -> Json:
    """What Kubernetes would mount by itself, had the template not perhaps turned that off."""
    sources = [
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", **podspec.from_field("metadata.namespace")}]}},
    ]
    return {"name": _ACCOUNT_VOLUME, "projected": {"sources": sources}}


def _kubexec(container: str) -> str:
    option = f" --container={shlex.quote(container)}" if container else ""
    return f'#!/bin/sh\nexec {TOOLS}/kubectl rsh{option} "$@"\n'


def _rules(job: Job[Setup], running: Sequence[Replica]) -> list[Json]:
    """Only pods that the job is seen to own: a name that it merely wants may be somebody else's."""
    alive = set(running)
    pods = [hosts.pod_name(job.name, each) for each in hosts.hosts(job) if each in alive]
    if not pods:
        return []  # A rule that names no pods would grant them all.
    return [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": pods},
        {"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["get", "create"], "resourceNames": pods},
    ]
