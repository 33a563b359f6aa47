"""The roles of a v1alpha1 job, which has one template for both, and may give its size as a total of GPUs."""

import copy

from drover.kinds.mpi.spec import LAUNCHER, WORKER, MPISpec
from drover.kinds.templates import MOST_REPLICAS, check_template
from drover.model.job import RestartPolicy, Role
from drover.objects.meta import Json
from drover.objects.quantity import units
from drover.objects.schema import InvalidField
from drover.objects.spellings import NVIDIA_GPU

_TEMPLATE = ("spec", "template")
_UNITS_PER_NODE = 8
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


def read_roles(spec: MPISpec) -> list[Role]:
    if spec.template is None:
        hint = "A job with `mpiReplicaSpecs` is a kubeflow.org/v1 or v2beta1." if spec.mpi_replica_specs else ""
        raise InvalidField(_TEMPLATE, "is required in v1alpha1", hint)
    check_template(spec.template, _TEMPLATE)
    workers, each = _size(spec)
    return [
        Role(
            name=name,
            replicas=replicas,
            restart=RestartPolicy.ON_FAILURE,  # Whatever the template says: arena's says Never, and has retries.
            template=template,
            path=_TEMPLATE,
            container=template["spec"]["containers"][0]["name"],
        )
        for name, replicas, template in (
            (LAUNCHER, 1, _launcher(spec, copy.deepcopy(spec.template))),
            (WORKER, workers, _worker(spec, copy.deepcopy(spec.template), each)),
        )
    ]


def default_slots(spec: MPISpec, worker: Role) -> int:
    limits = worker.template["spec"]["containers"][0].get("resources", {}).get("limits", {})
    return max(1, units(str(limits.get(_resource(spec), 0))))


def _size(spec: MPISpec) -> tuple[int, int | None]:
    """The number of workers, and the units of each if the template does not decide that."""
    sizes = {"replicas": spec.replicas, "gpus": spec.gpus, "processingUnits": spec.processing_units}
    stated = [(name, size) for name, size in sizes.items() if size is not None]
    if not stated:
        raise InvalidField(("spec", "replicas"), "is required in v1alpha1, unless gpus or processingUnits is given")
    if len(stated) > 1:
        raise InvalidField(("spec", stated[1][0]), f"cannot stand beside spec.{stated[0][0]}", "Keep one.")
    name, total = stated[0]
    if name == "replicas":
        return total, None
    each = min(total, (spec.gpus_per_node if name == "gpus" else spec.processing_units_per_node) or _UNITS_PER_NODE)
    if total % each:
        hint = f"Change it, or set spec.{name}PerNode."
        raise InvalidField(("spec", name), f"is {total}, which is not a multiple of the {each} on each node", hint)
    if total // each > MOST_REPLICAS:
        raise InvalidField(("spec", name), f"is {total:,}, which would take more than {MOST_REPLICAS:,} workers")
    return total // each, each


def _resource(spec: MPISpec) -> str:
    return NVIDIA_GPU if spec.gpus else spec.processing_resource_type or NVIDIA_GPU


def _launcher(spec: MPISpec, template: Json) -> Json:
    pod = template["spec"]
    pod["containers"][0]["resources"] = spec.launcher_resources or {}
    try:
        check_template(template, ())
    except InvalidField as error:
        raise InvalidField(("spec", "launcherResources"), f"is not valid: {error.message.rstrip('.')}") from None
    if not spec.mounts_on_launcher:
        _drop_claims(pod)
    if spec.launcher_on_master:
        tolerations = [{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in _CONTROL_PLANE]
        terms = [{"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in _CONTROL_PLANE]
        pod.pop("nodeSelector", None)
        pod["tolerations"] = tolerations
        pod["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        }
    return template


def _drop_claims(pod: Json) -> None:
    claims = {volume["name"] for volume in pod.get("volumes", ()) if "persistentVolumeClaim" in volume}
    pod["volumes"] = [volume for volume in pod.get("volumes", ()) if volume["name"] not in claims]
    for container in (*pod.get("initContainers", ()), *pod["containers"]):
        container["volumeMounts"] = [each for each in container.get("volumeMounts", ()) if each["name"] not in claims]


def _worker(spec: MPISpec, template: Json, each: int | None) -> Json:
    first = template["spec"]["containers"][0]
    for launchers_own in ("command", "args"):
        first.pop(launchers_own, None)
    if each is not None:
        resources = first.setdefault("resources", {})
        resources.setdefault("limits", {})[_resource(spec)] = each
        resources.get("requests", {}).pop(_resource(spec), None)
    return template
