"""TensorBoard beside the job.

Logs on a claim or on NFS are read where they lie. Anywhere else only their own pod can see them, so a sidecar sends
them to TensorBoard's pod as they grow.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from drover.kinds import names, podspec
from drover.kinds.addons import annotations, code, companions, data, mounts
from drover.kinds.addons.annotations import invalid
from drover.kinds.containers import literal, own_container
from drover.kinds.kind import Child, Site
from drover.model.job import Job, Replica, Role
from drover.model.progress import Progress
from drover.objects.card_variables import guard
from drover.objects.meta import Json, Meta
from drover.objects.resources import SERVICES
from drover.objects.schema import suggestion

LOG_PATH = "drover.dev/tensorboard"
SERVICE = "drover.dev/tensorboard-service"
IMAGE = "drover.dev/tensorboard-image"
ANNOTATIONS = (LOG_PATH, SERVICE, IMAGE)

PORT = 6006
_NAME = "tensorboard"
_INBOX = "tensorboard-inbox"
SERVICE_TYPES = ("ClusterIP", "NodePort", "LoadBalancer")
_SHARED_VOLUMES = {"persistentVolumeClaim", "nfs"}
_VOLUME = "drover-events"
_SENT = "/var/run/drover-events"
_SHARED = "/var/run/drover-shared"


@dataclass(frozen=True)
class Board:
    log_path: PurePosixPath
    service_type: str
    image: str


class _Place(NamedTuple):
    """Where a role's logs lie, on storage that other pods can mount."""

    volume: Json  # Without its name.
    folder: PurePosixPath


def read(job: Job[object]) -> Board | None:
    annotations.only_beside(job, *ANNOTATIONS)
    if LOG_PATH not in job.annotations:
        return None
    path, image = annotations.text(job, LOG_PATH), annotations.text(job, IMAGE)
    if not path.startswith("/") or "," in path:
        rule = f"is {path[:80]!r}, but must be the folder that the job writes its logs to"
        raise invalid(LOG_PATH, rule, "Write an absolute path with no comma, such as /training_logs.")
    service_type = annotations.text(job, SERVICE) or SERVICE_TYPES[0]
    if service_type not in SERVICE_TYPES:
        rule = f"is {service_type[:80]!r}, but must be one of {', '.join(SERVICE_TYPES)}"
        raise invalid(SERVICE, rule, suggestion(service_type, SERVICE_TYPES))
    if len(image) > 512 or " " in image or not image.isprintable():
        raise invalid(IMAGE, "is not the name of an image")
    return Board(annotations.mount_path(LOG_PATH, path), service_type, image)


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    if (board := read(job)) is None or replica.role not in _layout(job, board)[1]:
        return
    role = job.roles[replica.role]
    main = podspec.container_named(pod, role.container)
    if mounts.mount_over(main, board.log_path) is None:
        companions.add_scratch(pod, main, _VOLUME, str(board.log_path))
    mount = mounts.mount_over(main, board.log_path)
    assert mount is not None
    folder = _SENT / board.log_path.relative_to(mount["mountPath"])
    args = ["fetch", "send-events", f"--folder={folder}", f"--replica={replica}"]
    sender = own_container("tensorboard-sender", args, site, cpu="100m")
    sender["restartPolicy"] = "Always"  # A sidecar: it is stopped after the others, and sends the last of it then.
    sender["volumeMounts"] = [{**mount, "mountPath": _SENT, "readOnly": True}]
    sender["securityContext"] |= _identity(role)
    if "subPathExpr" in mount:
        sender |= {key: copy.deepcopy(main[key]) for key in ("env", "envFrom") if key in main}
    companions.connect(job, _INBOX, pod, sender)
    podspec.add_init_container(pod, sender)


def children(job: Job[object], progress: Progress, site: Site) -> Iterator[Child]:
    if (board := read(job)) is None:
        return
    shared, senders = _layout(job, board)
    viewer = _viewer(board, site)
    pod: Json = {"spec": {"containers": [viewer]}}
    companions.add_scratch(pod, viewer, "scratch", "/var/run/drover-scratch")
    folders = {}
    if shared is not None:
        folders["shared"] = str(_SHARED / shared.folder)
        podspec.add_volume(pod, {"name": "shared", **shared.volume})
        podspec.add_mount([viewer], "shared", _SHARED, readOnly=True)
        writer = next(role for role in job.roles.values() if role.name not in senders)
        viewer["securityContext"] |= _identity(writer)
        pod["spec"] |= _access(writer)
    if senders:
        folders["replicas"] = _SENT
        inbox = companions.server(job, _INBOX, "inbox", ["fetch", "collect-events", f"--folder={_SENT}"], site)
        companions.add_scratch(pod, inbox, _VOLUME, _SENT)
        podspec.add_mount([viewer], _VOLUME, _SENT, readOnly=True)
        pod["spec"]["containers"].append(inbox)
        yield from companions.private_service(job, _NAME, _INBOX)
    viewer["args"].append(literal(_log_option(folders)))

    yield companions.deployment(job, _NAME, pod["spec"], site, role=_NAME)
    ports = [{"name": "http", "port": PORT}]
    spec = {"type": board.service_type, "selector": companions.selector(job, _NAME), "ports": ports}
    yield Child(SERVICES, names.host_name(job.name, _NAME), {"metadata": {"labels": {"role": _NAME}}, "spec": spec})


def service_name(job: Meta) -> str | None:
    return names.host_name(job.name, _NAME) if LOG_PATH in job.annotations else None


def _layout(job: Job[object], board: Board) -> tuple[_Place | None, list[str]]:
    """The shared place that TensorBoard mounts, and the roles whose logs are not there."""
    places = {name: _shared_place(job, role, board) for name, role in job.roles.items()}
    shared = next(filter(None, places.values()), None)
    return shared, [name for name, place in places.items() if place is None or place != shared]


def _shared_place(job: Job[object], role: Role, board: Board) -> _Place | None:
    main = podspec.container_named(role.template, role.container)
    own = {"name": role.container, "volumeMounts": list(main.get("volumeMounts", ()))}
    pod: Json = {"spec": {"containers": [own], "volumes": list(role.template["spec"].get("volumes", ()))}}
    data.mount_all(job, pod)
    code.mount_in(job, role, pod)
    mount = mounts.mount_over(own, board.log_path)
    if mount is None or "subPathExpr" in mount:
        return None
    volume: Json = next((each for each in pod["spec"]["volumes"] if each["name"] == mount["name"]), {})
    # Not as a subPath: the kubelet would make a missing one as root, and the job might then be unable to write.
    folder = PurePosixPath(str(mount.get("subPath", "")), board.log_path.relative_to(mount["mountPath"]))
    return next((_Place({key: volume[key]}, folder) for key in _SHARED_VOLUMES & volume.keys()), None)


def _identity(role: Role) -> Json:
    """Logs may be closed to all but their writer, so read them as that user, unless it is root."""
    contexts = (role.template["spec"], podspec.container_named(role.template, role.container))
    given = {
        key: value
        for each in contexts
        if isinstance(context := each.get("securityContext"), dict)
        for key, value in context.items()
    }
    return {key: given[key] for key in ("runAsUser", "runAsGroup") if given.get(key)}


def _access(role: Role) -> Json:
    """A shared volume may be open only to the job's groups, or within reach only of its nodes."""
    spec = role.template["spec"]
    context = spec.get("securityContext", {})
    # Not as fsGroup, which would have the kubelet change the owner of every file.
    groups = [*context.get("supplementalGroups", ()), *filter(None, [context.get("fsGroup")])]
    return {"securityContext": {"supplementalGroups": groups}, "nodeSelector": spec.get("nodeSelector", {})}


def _viewer(board: Board, site: Site) -> Json:
    image = board.image or site.tensorboard_image
    viewer = own_container(_NAME, ["--host=0.0.0.0", f"--port={PORT}"], site)
    viewer["command"] = ["tensorboard"]
    viewer["resources"] = {"requests": {"cpu": "50m", "memory": "256Mi"}, "limits": {"cpu": "2", "memory": "4Gi"}}
    viewer["readinessProbe"] = {"tcpSocket": {"port": PORT}, "periodSeconds": 2}
    podspec.add_env([viewer], dict.fromkeys(("TMPDIR", "HOME"), "/var/run/drover-scratch"))
    if image:
        viewer["image"] = image  # Perhaps an old release, which stops at a flag that it does not know.
        del viewer["imagePullPolicy"]
        guard(viewer, strict=False)
    else:
        viewer["args"] += ["--reload_multifile=true", "--load_fast=false"]  # Ranks may write to one folder at once.
    return viewer


def _log_option(folders: dict[str, str]) -> str:
    if len(folders) == 1:
        return f"--logdir={next(iter(folders.values()))}"
    return "--logdir_spec=" + ",".join(f"{name}:{folder}" for name, folder in folders.items())
