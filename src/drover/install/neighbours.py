"""What a cluster already has of the things that Drover replaces."""

import asyncio
import re
from collections.abc import Iterator
from enum import StrEnum

import msgspec
from msgspec import field

from drover.errors import NotFound
from drover.install import definitions
from drover.kube.client import Client, Selection
from drover.objects.jobpods import JobPod
from drover.objects.jobs import PROGRESS_FIELD
from drover.objects.meta import Json, Named, Wire
from drover.objects.resources import DAEMON_SETS, DEFINITIONS, DEPLOYMENTS, PODS


class Role(StrEnum):
    DEFINITION = "CRD"
    CONTROLLER = "Controller"
    SCHEDULER = "Scheduler"
    PLUGIN = "DevicePlugin"


class Neighbour(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    role: Role
    project: str
    kind: str
    name: str
    namespace: str = ""
    account: str = ""  # The service account of one that writes to jobs or their children, as NAMESPACE/NAME.
    nodes: tuple[str, ...] = ()  # Where a plugin runs.

    def __str__(self) -> str:
        if self.role is Role.DEFINITION:
            return f"{self.project}'s CRD {self.name}"
        what = "device plugin" if self.role is Role.PLUGIN else self.role.lower()
        return f"{self.project}'s {what}, {self.kind} {self.namespace}/{self.name}"


VOLCANO, HAMI, SCHEDULER_PLUGINS = "Volcano", "HAMi", "scheduler-plugins"

_OF_GROUPS = {"kubeflow.org": "Kubeflow", "mindxdl.gitee.com": "MindCluster", "scheduling.x-k8s.io": SCHEDULER_PLUGINS}
# By the last part of an image's name, or the workload's own name: mirrors and charts change one or the other.
_DEPLOYMENTS = (
    (r"vc-controller-manager|volcano-controllers", Role.CONTROLLER, VOLCANO),
    (r"vc-scheduler|volcano-scheduler", Role.SCHEDULER, VOLCANO),
    (r"(training|mpi|tf|tf-job|pytorch|mxnet|xgboost)[-_]operator", Role.CONTROLLER, "Kubeflow"),
    (r"ascend-operator(-manager)?|hccl-controller", Role.CONTROLLER, "MindCluster"),
    (r"hami|hami-scheduler", Role.SCHEDULER, HAMI),
)
_PLUGINS = (
    (r"\bhami\b", HAMI),
    (r"volcano", VOLCANO),
    (r"gpushare", "Aliyun"),
    (r"ascend", "Huawei"),
    (r"nvidia|\bk8s-device-plugin\b", "NVIDIA"),
)
_PLUGIN_FOLDER = "/device-plugins"


class _Container(Wire):
    image: str = ""


class _HostPath(Wire):
    path: str = ""


class _Volume(Wire):
    host_path: _HostPath = field(default_factory=_HostPath)


class _PodSpec(Wire):
    service_account_name: str = "default"
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class _Template(Wire):
    spec: _PodSpec


class _Selector(Wire):
    match_labels: dict[str, str] = field(default_factory=dict)


class _Spec(Wire):
    template: _Template
    selector: _Selector = field(default_factory=_Selector)


class Workload(Named):
    spec: _Spec

    @property
    def names(self) -> Iterator[str]:
        yield self.metadata.name
        yield from (re.split("[:@]", each.image.rpartition("/")[2])[0] for each in self.spec.template.spec.containers)


async def find(client: Client) -> list[Neighbour]:
    others = Selection(labels="app.kubernetes.io/name!=drover")
    deployments, daemon_sets = await asyncio.gather(
        client.list(DEPLOYMENTS, others, into=Workload), client.list(DAEMON_SETS, others, into=Workload)
    )
    found = await asyncio.gather(
        *(_definition(client, own) for own in definitions.chosen()), *(_plugin(client, each) for each in daemon_sets)
    )
    return sorted(filter(None, (*found, *map(as_controller, deployments))), key=lambda each: (each.project, str(each)))


def is_foreign(stored: Json, own: Json) -> bool:
    """By its schema, since a label outlives its CRD's replacement. Earlier releases of Drover pass for its own."""
    if own["spec"]["group"] == "drover.dev":
        return False
    ours, *theirs = (
        version.get("schema", {}).get("openAPIV3Schema", {})
        for version in (own["spec"]["versions"][0], *stored["spec"]["versions"])
    )
    if _keeps_record(ours):
        return not all(map(_keeps_record, theirs))
    return any(each.get("description") != ours["description"] for each in theirs)


def as_controller(deployment: Workload) -> Neighbour | None:
    meta = deployment.metadata
    for pattern, role, project in _DEPLOYMENTS:
        if any(re.fullmatch(pattern, name) for name in deployment.names):
            account = f"{meta.namespace}/{deployment.spec.template.spec.service_account_name}"
            return Neighbour(
                role=role,
                project=project,
                kind=DEPLOYMENTS.kind,
                namespace=meta.namespace,
                name=meta.name,
                account="" if project == HAMI else account,
            )
    return None


def plugin_project(daemon_set: Workload) -> str | None:
    """Only for a plugin of cards: others, such as those for RDMA, are no rivals."""
    spec = daemon_set.spec.template.spec
    if not any(each.host_path.path.rstrip("/").endswith(_PLUGIN_FOLDER) for each in spec.volumes):
        return None
    names = " ".join(daemon_set.names)
    if re.search("rdma|sriov|amd|rocm", " ".join([names, *(each.image for each in spec.containers)])):
        return None
    return next((project for pattern, project in _PLUGINS if re.search(pattern, names)), None)


def _keeps_record(schema: Json) -> bool:
    return PROGRESS_FIELD in schema.get("properties", {}).get("status", {}).get("properties", {})


async def _definition(client: Client, own: Json) -> Neighbour | None:
    name = own["metadata"]["name"]
    try:
        stored = await client.get(DEFINITIONS, name, into=Json)
    except NotFound:
        return None
    project = _OF_GROUPS.get(own["spec"]["group"], VOLCANO)
    found = Neighbour(role=Role.DEFINITION, project=project, kind=DEFINITIONS.kind, name=name)
    return found if is_foreign(stored, own) else None


async def _plugin(client: Client, daemon_set: Workload) -> Neighbour | None:
    if (project := plugin_project(daemon_set)) is None:
        return None
    meta, labels = daemon_set.metadata, daemon_set.spec.selector.match_labels
    selection = Selection(meta.namespace, ",".join(f"{key}={value}" for key, value in labels.items()))
    pods = await client.list(PODS, selection, into=JobPod)
    nodes = {pod.spec.node_name for pod in pods if (owner := pod.metadata.controller) and owner.uid == meta.uid}
    return Neighbour(
        role=Role.PLUGIN,
        project=project,
        kind=DAEMON_SETS.kind,
        namespace=meta.namespace,
        name=meta.name,
        nodes=tuple(sorted(nodes - {""})),
    )
