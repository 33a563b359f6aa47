"""Datasets, claims, temporary folders, host paths and NFS, mounted in every replica."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from drover.kinds import podspec
from drover.kinds.addons import annotations, mounts
from drover.kinds.addons.annotations import invalid
from drover.kinds.kind import Site
from drover.model.job import Job, Replica
from drover.model.progress import Progress
from drover.objects.meta import Json
from drover.objects.schema import suggestion

DATA = "drover.dev/data"
ANNOTATIONS = (DATA,)

_CLAIM = "persistentVolumeClaim"
_FORMS = {
    "dataset": "dataset:NAME[/FOLDER]:/PATH",
    "claim": "claim:NAME[/FOLDER]:/PATH",
    "temp": "temp:/PATH",
    "host": "host:/FOLDER:/PATH",
    "nfs": "nfs:SERVER:/EXPORT:/PATH",
}


class Data(NamedTuple):
    volume: Json  # Without its name.
    path: PurePosixPath
    options: Json  # Of the mount.


def read(job: Job[object]) -> list[Data]:
    return [read_item(item) for item in annotations.items(job, DATA)]


def check(job: Job[object]) -> None:
    paths = [each.path for each in read(job)]
    for path in paths:
        if paths.count(path) > 1:
            raise invalid(DATA, f"mounts two things at {path}")
        for role in job.roles.values():
            mounts.check_free(DATA, role, path)


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    mount_all(job, pod)


def mount_all(job: Job[object], pod: Json) -> None:
    for index, each in enumerate(read(job)):
        name = _volume_of_same_claim(pod, each.volume)
        if name is None:
            name = f"drover-data-{index}"
            podspec.add_volume(pod, {"name": name, **each.volume})
        podspec.add_mount(podspec.all_containers(pod), name, str(each.path), **each.options)


def read_item(item: str) -> Data:
    kind, *fields = item.split(":")
    if kind not in _FORMS:
        hint = suggestion(kind, _FORMS) or f"Write {', '.join(_FORMS.values())}, with :ro after it if need be."
        raise invalid(DATA, f"has {item[:80]!r}, which does not start with a kind of data", hint)
    options: Json = {}
    if fields[-1:] in (["ro"], ["rw"]) and fields.pop() == "ro":
        options["readOnly"] = True
    match kind, fields:
        case "dataset" | "claim", [source, path]:
            name, _, folder = source.partition("/")
            volume: Json = {_CLAIM: {"claimName": annotations.object_name(DATA, name, kind)}}
            if folder.strip("/"):
                options["subPath"] = str(annotations.plain_path(DATA, folder.strip("/")))
        case "temp", [path]:
            volume = {"emptyDir": {}}
        case "host", [folder, path]:
            volume = {"hostPath": {"path": str(annotations.mount_path(DATA, folder))}}
        case "nfs", [server, export, path] if re.fullmatch(r"[A-Za-z0-9][\w.-]*", server) and export.startswith("/"):
            volume = {"nfs": {"server": server, "path": str(annotations.plain_path(DATA, export))}}
        case _:
            raise invalid(DATA, f"has {item[:80]!r}, which is not of the form {_FORMS[kind]}[:ro]")
    return Data(volume, annotations.mount_path(DATA, path), options)


def _volume_of_same_claim(pod: Json, volume: Json) -> str | None:
    """The kubelet never starts a pod that has two volumes for one claim."""
    if _CLAIM not in volume:
        return None
    same = (v for v in pod["spec"].get("volumes", ()) if _claim_of(v) == _claim_of(volume))
    return next((each["name"] for each in same), None)


def _claim_of(volume: Json) -> object:
    claim = volume.get(_CLAIM)
    return claim.get("claimName") if isinstance(claim, dict) else None
