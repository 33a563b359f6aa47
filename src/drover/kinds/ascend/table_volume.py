"""How a job's pods get its rank table, and are held back until it is complete."""

from collections.abc import Iterator

from drover.kinds import names, podspec
from drover.kinds.ascend import ranks
from drover.kinds.containers import own_container
from drover.kinds.kind import Site
from drover.model.job import Job, Replica, Role
from drover.objects.meta import Json
from drover.objects.schema import InvalidField

PREFIX = "rings-config-"
VERSION_ANNOTATION = "drover.dev/rank-table"  # The version of the table that the pod is in, once there is one.
WAIT_CONTAINER = "wait-for-rank-table"

_SHARED_FOLDER = "ranktable"  # The name of a volume into which Huawei's operator writes through shared storage.
_HAND_MADE = {"configMap", "secret", "projected"}
_WITH_ADDRESSES = "huawei.com/Ascend910"
_OWN_VOLUME, _OWN_FOLDER = "drover-rank-table", "/var/run/drover-rank-table"
_CHIP_BYTES, _POD_BYTES, _MOST_BYTES = 100, 200, 1 << 20


def config_map_name(job: Job[object]) -> str:
    return names.object_name(PREFIX.rstrip("-"), job.name)


def is_mounted(job: Job[object]) -> bool:
    return any(_mounts(job, role) for role in job.roles.values()) and bool(ranks.ranked_roles(job))


def fits(job: Job[object]) -> bool:
    pods = sum(role.replicas for role in ranks.ranked_roles(job))
    return ranks.chips_in_all(job) * _CHIP_BYTES + pods * _POD_BYTES <= _MOST_BYTES


def check(job: Job[object]) -> None:
    if not fits(job):
        rule = f"asks for a rank table of {ranks.chips_in_all(job):,} chips, which is more than a ConfigMap holds"
        raise InvalidField(("spec",), rule, "The limit is 8,192 chips in pods of 8. Train without a rank table.")
    for role in ranks.ranked_roles(job):
        if (demand := ranks.chip_demand(role)) and not demand.resource.startswith(_WITH_ADDRESSES):
            rule = f"asks for {demand.resource}, but Drover makes a rank table only for {_WITH_ADDRESSES}"
            raise InvalidField(role.path[:-1], rule, "Remove the table's volume, or mount a table of your own.")
        if role.after and any(_mounts(job, job.roles[name]) for name in role.after.ready):
            rule = "holds chips, so the rank table lacks it, but it depends on a task that waits for that table"
            raise InvalidField(role.path[:-1], rule, "Remove its dependsOn.")


def shape_pod(job: Job[object], replica: Replica, pod: Json, site: Site) -> None:
    if not (_mounts(job, job.roles[replica.role]) and ranks.ranked_roles(job)):
        return
    name = config_map_name(job)
    for volume in _table_volumes(job, pod["spec"]["volumes"]):
        if "configMap" not in volume:  # The same files arrive this way, on every node and with no shared storage.
            volume.clear()
            volume.update(name=_SHARED_FOLDER, configMap={"name": name})

    # The kubelet refreshes all of a pod's volumes together, from one copy of the ConfigMap.
    wanted = {"path": "wanted", **podspec.from_field(f"metadata.annotations['{VERSION_ANNOTATION}']")}
    found = {"name": name, "optional": True, "items": [{"key": "version", "path": "found"}]}
    sources = [{"downwardAPI": {"items": [wanted]}}, {"configMap": found}]
    waiter = own_container(WAIT_CONTAINER, ["ranktable", f"{_OWN_FOLDER}/wanted", f"{_OWN_FOLDER}/found"], site)
    podspec.add_annotations(pod, {VERSION_ANNOTATION: ""})
    podspec.add_volume(pod, {"name": _OWN_VOLUME, "projected": {"sources": sources}})
    podspec.add_mount([waiter], _OWN_VOLUME, _OWN_FOLDER, readOnly=True)
    _add_before_readers(job, pod, waiter)


def _add_before_readers(job: Job[object], pod: Json, waiter: Json) -> None:
    """As late as can be, so that other init containers work while the peers are on their way."""
    volumes = {volume["name"] for volume in _table_volumes(job, pod["spec"]["volumes"])}
    initial = pod["spec"].setdefault("initContainers", [])
    reads = [any(mount["name"] in volumes for mount in each.get("volumeMounts", ())) for each in initial]
    initial.insert([*reads, True].index(True), waiter)


def _mounts(job: Job[object], role: Role) -> bool:
    return any(_table_volumes(job, role.template["spec"].get("volumes", [])))


def _table_volumes(job: Job[object], volumes: list[Json]) -> Iterator[Json]:
    """A job that is not written for MindCluster may have a volume of such a name for purposes of its own."""
    for volume in volumes if ranks.RING_LABEL in job.labels else ():
        source = volume.get("configMap")
        by_name = isinstance(source, dict) and source.get("name") == config_map_name(job)
        if by_name or (volume["name"] == _SHARED_FOLDER and not volume.keys() & _HAND_MADE):
            yield volume
