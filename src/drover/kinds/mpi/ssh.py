"""The ssh transport: workers run the image's own sshd, and every pod holds the job's key."""

from collections.abc import Iterator, Mapping, Sequence

from drover.kinds import fences, names, podspec
from drover.kinds.kind import Child, Generated, Site
from drover.kinds.mpi import hosts
from drover.kinds.mpi.launcher import NO_GPUS, waiting_container
from drover.kinds.mpi.spec import LAUNCHER, WORKER, Implementation, Setup
from drover.model.job import Job, Replica
from drover.objects.meta import Json
from drover.objects.resources import SECRETS, SERVICES
from drover.objects.schema import MOST_INT32

ROOTS_FOLDER = "/root/.ssh"

_KEYS = {"ssh-privatekey": Generated.SSH_PRIVATE_KEY, "ssh-publickey": Generated.SSH_PUBLIC_KEY}
_KEY_FILES = {"id_rsa": "ssh-privatekey", "id_rsa.pub": "ssh-publickey", "authorized_keys": "ssh-publickey"}
_KEY_VOLUME = "ssh-auth"
_SSH_OPTIONS = "-o ConnectionAttempts=10"
# Only the image knows sshd's port, so ask the kernel whether any socket is in state 0A, LISTEN. Builtins only.
_LISTENS = (
    'for f in /proc/net/tcp /proc/net/tcp6; do [ -r "$f" ] && '
    'while read -r _ _ _ state _; do [ "$state" = 0A ] && exit 0; done < "$f"; done; exit 1'
)
_SERVER_RUNS = (
    'up=false; for f in /proc/[0-9]*/comm; do read -r name < "$f"; '
    'case "$name" in sshd*|dropbear) up=true;; esac; done; "$up" || exit 1; '
)


def shape_pod(job: Job[Setup], replica: Replica, pod: Json, site: Site) -> None:
    spec, first = pod["spec"], pod["spec"]["containers"][0]
    spec |= {"hostname": hosts.host_name(job.name, replica), "subdomain": names.host_name(job.name)}
    if spec.get("hostNetwork"):
        spec["dnsPolicy"] = "ClusterFirstWithHostNet"
    podspec.add_env([first], {"K_MPI_JOB_ROLE": replica.role.lower()})
    _mount_keys(job, pod, first)
    if replica.role == LAUNCHER:
        _shape_launcher(job, pod, first, site)
    else:
        _shape_worker(job, spec, first, site)


def children(job: Job[Setup], running: Sequence[Replica], selector: Mapping[str, str]) -> Iterator[Child]:
    listed, found = ([_address(job, each) for each in hosts.hosts(job, among)] for among in (None, running))
    yield hosts.config_map(job, listed, found, {})
    yield Child(SECRETS, fences.ssh_secret(job), {"type": "kubernetes.io/ssh-auth"}, generated=_KEYS)

    # The launcher is not Ready while it waits, so its name appears only with this switch. That is its signal to
    # start, and Hydra's proxies can then call it back by name at once.
    workers_are_ready = sum(each.role == WORKER for each in running) >= job.spec.least_workers
    publish = workers_are_ready or not job.spec.wait_seconds
    spec = {"clusterIP": "None", "selector": dict(selector), "publishNotReadyAddresses": publish}
    yield Child(SERVICES, names.host_name(job.name), {"spec": spec})


def _mount_keys(job: Job[Setup], pod: Json, container: Json) -> None:
    items = [{"key": key, "path": path} for path, key in _KEY_FILES.items()]
    # The files belong to root. Any other user must be able to read them, and ssh minds only a key of one's own.
    mode = {"defaultMode": 0o600} if job.spec.ssh_folder == ROOTS_FOLDER else {}
    secret = {"secretName": fences.ssh_secret(job), "items": items, **mode}
    podspec.add_volume(pod, {"name": _KEY_VOLUME, "secret": secret})
    podspec.add_mount([container], _KEY_VOLUME, job.spec.ssh_folder)


def _shape_launcher(job: Job[Setup], pod: Json, main: Json, site: Site) -> None:
    upstream, ours = _launcher_env(job.spec.implementation, str(job.spec.slots))
    podspec.add_env([main], upstream if job.spec.launcher_works else {**upstream, **NO_GPUS})
    podspec.add_default_env([main], ours)
    if job.spec.launcher_works and job.spec.implementation is Implementation.OPEN_MPI:
        # Open MPI 5 would not know itself in the hostfile, and would ssh to a launcher that has no sshd.
        podspec.add_default_env([main], {"PRTE_MCA_prte_do_not_resolve": "0"})
    hosts.add_config_volume(job, pod)
    hosts.mount_config(main)
    if job.spec.wait_seconds and job.count(WORKER):
        wait = waiting_container(job, ["resolve", "--domain", _domain(job)], site)
        podspec.add_env([wait], {"POD_IP": podspec.from_field("status.podIP")})
        podspec.add_init_container(pod, wait)


def _launcher_env(implementation: Implementation, slots: str) -> tuple[dict[str, str], dict[str, str]]:
    """Upstream's variables, and the names that Open MPI 5 has for them."""
    if implementation is Implementation.INTEL:
        extra = {"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS": _SSH_OPTIONS, "I_MPI_PERHOST": slots}
        return {"I_MPI_HYDRA_HOST_FILE": hosts.HOSTFILE, **extra}, {}
    if implementation is Implementation.MPICH:
        return {"HYDRA_HOST_FILE": hosts.HOSTFILE, "HYDRA_LAUNCH_EXTRA_ARGS": _SSH_OPTIONS}, {}
    settings = {"keep_fqdn_hostnames": "true", "default_hostfile": hosts.HOSTFILE, "set_default_slots": slots}
    return (
        {f"OMPI_MCA_orte_{name}": value for name, value in settings.items()} | {"OMPI_MCA_plm_rsh_args": _SSH_OPTIONS},
        {f"PRTE_MCA_prte_{name}": value for name, value in settings.items()} | {"PRTE_MCA_plm_ssh_args": _SSH_OPTIONS},
    )


def _shape_worker(job: Job[Setup], spec: Json, main: Json, site: Site) -> None:
    search = f"{_domain(job)}.{site.cluster_domain or 'cluster.local'}"
    spec.setdefault("dnsConfig", {}).setdefault("searches", []).append(search)
    if not (main.get("command") or main.get("args")):
        main["command"] = ["/usr/sbin/sshd", "-De"]
    if job.spec.wait_seconds and not (main.get("readinessProbe") or main.get("startupProbe")):
        others_may_listen = spec.get("hostNetwork") or len(spec["containers"]) > 1 or _has_sidecar(spec)
        main["startupProbe"] = {
            "exec": {"command": ["/bin/sh", "-c", _SERVER_RUNS + _LISTENS if others_may_listen else _LISTENS]},
            "periodSeconds": 1,
            "timeoutSeconds": 10,
            "failureThreshold": MOST_INT32,  # It is the launcher that gives up, and says why.
        }


def _has_sidecar(spec: Json) -> bool:
    return any(each.get("restartPolicy") == "Always" for each in spec.get("initContainers", ()))


def _domain(job: Job[Setup]) -> str:
    return f"{names.host_name(job.name)}.{job.namespace}.svc"


def _address(job: Job[Setup], replica: Replica) -> str:
    return f"{hosts.host_name(job.name, replica)}.{_domain(job)}"
