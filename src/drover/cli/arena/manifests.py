"""From the flags of `arena submit` to a job's manifest, through the SDK's builder."""

import random
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

from drover.cli.arena import values
from drover.cli.arena.sync import read_sync
from drover.errors import InvalidInput
from drover.kinds.addons import tensorboard
from drover.kinds.kubeflow.base import PREFIX
from drover.objects import demands
from drover.objects.meta import Json
from drover.sdk.building.job import build
from drover.sdk.building.replicas import merge
from drover.sdk.building.spec import JobSpec, RoleSpec

Flags = SimpleNamespace

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,47}[a-z0-9])?")
_OF_PODS = (
    demands.MODELS_ANNOTATION,
    demands.BARRED_MODELS_ANNOTATION,
    demands.SOUND_ANNOTATION,
    demands.LAYOUT_ANNOTATION,
)
_HOST_PORTS = range(20000, 30000)


def mpijob(flags: Flags) -> list[Json]:
    """The job comes last, after what it needs."""
    spec, beside = _common(flags, "mpijob", "MPIJob")
    job = build(spec.replace(kind="mpi", workers=flags.workers, cpu=flags.cpu, memory=flags.memory))
    for name, role in _roles(job).items():
        if name == "worker" or flags.mounts_on_launcher:
            _mount_claims(role, flags)
    # arena's operator keeps the launcher, and so the log, whatever the policy.
    return [*beside, _finished(job, flags, "Running" if flags.clean_task_policy == "All" else flags.clean_task_policy)]


def pytorchjob(flags: Flags) -> list[Json]:
    spec, beside = _common(flags, "pytorchjob", "PyTorchJob")
    job = build(spec.replace(kind="pytorch", workers=flags.workers, cpu=flags.cpu, memory=flags.memory))
    for role in _roles(job).values():
        _mount_claims(role, flags)
    if flags.nproc_per_node:
        job["spec"]["nprocPerNode"] = flags.nproc_per_node
    return [*beside, _finished(job, flags, flags.clean_task_policy)]


def tfjob(flags: Flags) -> list[Json]:
    spec, beside = _common(flags, "tfjob", "TFJob")
    alone = flags.workers == 1 and not flags.ps
    counts = {"chief": int(flags.chief or alone), "worker": 0 if alone else flags.workers}
    counts |= {"ps": flags.ps, "evaluator": int(flags.evaluator)}
    ports = random.sample(_HOST_PORTS, len(counts))
    roles = {
        name: _tf_role(flags, name, spec, port).replace(replicas=count)
        for (name, count), port in zip(counts.items(), ports, strict=True)
        if count or name == "worker"
    }
    job = build(spec.replace(kind="tensorflow", gpus=None, resources={}, roles=roles))
    written = job["spec"]["tfReplicaSpecs"]
    if counts["worker"] and counts["chief"] and not flags.retry:
        written["Worker"]["restartPolicy"] = "OnFailure"
        del job["spec"]["runPolicy"]["backoffLimit"]
    for role in written.values():
        _mount_claims(role, flags)
    if flags.success_policy == "AllWorkers":
        job["spec"]["successPolicy"] = flags.success_policy
    return [*beside, _finished(job, flags, flags.clean_task_policy)]


def _common(flags: Flags, trainer: str, kind: str) -> tuple[JobSpec, list[Json]]:
    if not _NAME.fullmatch(flags.name):
        hint = "Use up to 49 lower-case letters, digits and dashes."
        raise InvalidInput(f"--name {flags.name[:80]!r} cannot be the name of a job.", hint)
    if not "".join(flags.words).strip():
        raise InvalidInput("The command is empty.", 'Give it after the flags, such as "python train.py".')
    env = values.pairs("--env", flags.env)
    sync = read_sync(
        flags.sync_mode, flags.sync_source, flags.sync_image, name=flags.name, working_dir=flags.working_dir, env=env
    )
    annotations = {key: value for key, value in flags.annotation.items() if key not in _OF_PODS}
    if flags.tensorboard:
        annotations.setdefault(tensorboard.SERVICE, "NodePort")
        annotations.update({tensorboard.IMAGE: flags.tensorboard_image} if flags.tensorboard_image else {})

    pod = {
        "schedulerName": flags.scheduler,
        "tolerations": values.tolerations(flags.toleration),
        "hostNetwork": flags.host_network,
        "dnsPolicy": flags.host_network and "ClusterFirstWithHostNet",
        "hostIPC": flags.host_ipc,
        "hostPID": flags.host_pid,
    }
    pod, container = {key: value for key, value in pod.items() if value}, {"imagePullPolicy": flags.image_pull_policy}
    for more in (sync, _mounted("host", values.host_folders(flags.data_dir))):
        merge(pod, more.pod)
        merge(container, more.container)
    spec = JobSpec(
        name=flags.name,
        image=flags.image,
        command=[flags.shell, "-c", " ".join(flags.words)],
        torchrun=False,
        gpus=flags.gpus or None,
        resources=values.pairs("--device", flags.device),
        env={"workers": str(flags.workers), "gpus": str(flags.gpus), **env},
        working_dir=flags.working_dir,
        node_selector=values.pairs("--selector", flags.selector),
        files=values.config_files(flags.config_file),
        pull_secrets=flags.image_pull_secret,
        shared_memory=flags.share_memory,
        tensorboard=flags.logdir if flags.tensorboard else None,
        rdma=flags.rdma or None,
        priority=flags.priority or None,
        retries=flags.retry,
        ttl=flags.ttl_after_finished or None,
        labels={"app": trainer, "release": flags.name, "createdBy": kind, **values.pairs("--label", flags.label)},
        annotations={**sync.annotations, **annotations},
        pod=pod,
        container=container,
    )
    return spec, [sync.secret] if sync.secret else []


def _tf_role(flags: Flags, role: str, common: JobSpec, free_port: int) -> RoleSpec:
    def own(name: str) -> str | None:
        return getattr(flags, f"{role}_{name}", None) or None

    container: Json = {}
    if limits := {name: amount for name in ("cpu", "memory") if (amount := own(f"{name}_limit"))}:
        container["resources"] = {"limits": limits}
    if port := own("port") or (flags.host_network and free_port):
        container["ports"] = [{"name": "tfjob-port", "containerPort": port}]
    return RoleSpec(
        image=own("image") or flags.image or flags.worker_image,
        gpus=(flags.ps_gpus if role == "ps" else flags.gpus) or None,
        resources={} if role == "ps" else common.resources,
        cpu=own("cpu"),
        memory=own("memory"),
        node_selector=values.pairs(f"--{role}-selector", own("selector") or ()),
        container=container,
        pod=_affinity(flags.name, role, own("affinity_policy"), own("affinity_constraint")),
    )


def _affinity(job: str, role: str, policy: str | None, constraint: str | None) -> Json:
    if policy in (None, "none"):
        return {}
    peers = {f"{PREFIX}/job-name": job, f"{PREFIX}/replica-type": role}
    term: Json = {"labelSelector": {"matchLabels": peers}, "topologyKey": "kubernetes.io/hostname"}
    term = term if constraint == "required" else {"weight": 100, "podAffinityTerm": term}
    side = "podAntiAffinity" if policy == "spread" else "podAffinity"
    return {"affinity": {side: {f"{constraint}DuringSchedulingIgnoredDuringExecution": [term]}}}


def _mounted(stem: str, volumes: Sequence[tuple[Json, str]]) -> RoleSpec:
    """A source that is mounted twice is one volume: the kubelet would wait for ever for the second."""
    if not volumes:
        return RoleSpec()
    sources = [source for source, _ in volumes]
    names = [f"{stem}-{sources.index(source)}" for source in sources]
    mounts = [{"name": name, "mountPath": path} for name, (_, path) in zip(names, volumes, strict=True)]
    named = {name: {"name": name, **source} for name, source in zip(names, sources, strict=True)}
    return RoleSpec(pod={"volumes": list(named.values())}, container={"volumeMounts": mounts})


def _mount_claims(role: Json, flags: Flags) -> None:
    more = _mounted("claim", values.claims(flags.data))
    merge(role["template"]["spec"], more.pod)
    merge(role["template"]["spec"]["containers"][0], more.container)


def _roles(job: Json) -> dict[str, Json]:
    written = next(value for key, value in job["spec"].items() if key.endswith("ReplicaSpecs"))
    return {name.lower(): role for name, role in written.items()}


def _finished(job: Json, flags: Flags, clean: str) -> Json:
    policy = job["spec"].setdefault("runPolicy", {})
    policy["cleanPodPolicy"] = clean
    if flags.running_timeout:
        policy["activeDeadlineSeconds"] = max(round(flags.running_timeout), 1)
    for_pods = {k: v for k, v in flags.annotation.items() if k in _OF_PODS or not k.startswith("drover.dev/")}
    for template in (role["template"] for role in _roles(job).values()):
        merge(template, {"metadata": {"annotations": for_pods}} if for_pods else {})
        if not demands.template_demands(template):
            _hide_cards(template["spec"]["containers"])
    return job


def _hide_cards(containers: Iterable[Json]) -> None:
    """Where NVIDIA's runtime is the default, a CUDA image would otherwise see every card of its node."""
    for container in containers:
        if all(each["name"] != "NVIDIA_VISIBLE_DEVICES" for each in container["env"]):
            container["env"].append({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"})
