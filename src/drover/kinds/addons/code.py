"""The job's code, put in place by an init container.

An upload lies in ConfigMaps, which cannot change. Any other source can, so one pod fetches it once and hands that
snapshot to every replica of every attempt. If that pod is lost, the next must find the same revision.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from drover.errors import InvalidInput
from drover.kinds import names, podspec
from drover.kinds.addons import annotations, companions, data, mounts
from drover.kinds.addons.annotations import invalid
from drover.kinds.containers import own_container
from drover.kinds.kind import Child, Site
from drover.model.job import Job, Replica, Role
from drover.model.progress import Progress
from drover.objects.jobpods import CODE_CONTAINER
from drover.objects.meta import Json
from drover.objects.resources import CONFIG_MAPS
from drover.objects.sources import (
    CODE_ANNOTATION,
    PATH_ANNOTATION,
    REF_ANNOTATION,
    SECRET_ANNOTATION,
    Source,
    Way,
    read_source,
)
from drover.objects.uploads import CHUNK_KEY, Upload, read_upload

ANNOTATIONS = (CODE_ANNOTATION, REF_ANNOTATION, SECRET_ANNOTATION, PATH_ANNOTATION)

# Not /root, which most images close to every other user.
DEFAULT_WORKING_DIR = "/workspace"
_SERVER = "code-server"
_VOLUME = "drover-code"
_FOLDER = "/var/run/drover-code"
_REF = re.compile(r"(?![-/])[^\s~^:?*\[\\]{1,250}")


@dataclass(frozen=True, kw_only=True)
class Code:
    source: Source
    upload: Upload | None
    ref: str
    secret: str
    path: PurePosixPath  # From the working directory, unless it is absolute.


def read(job: Job[object]) -> Code | None:
    annotations.only_beside(job, *ANNOTATIONS)
    if CODE_ANNOTATION not in job.annotations:
        return None
    try:
        source = read_source(job.annotations[CODE_ANNOTATION])
        upload = read_upload(source.address) if source.way is Way.UPLOAD else None
    except InvalidInput as error:
        raise invalid(CODE_ANNOTATION, error.message, error.hint) from None
    if source.way is Way.LOCAL:
        hint = "Submit the manifest's file with `drover submit -f`, which uploads it, or pass --code."
        raise invalid(CODE_ANNOTATION, "is a local path, which the cluster cannot read", hint)

    ref, secret = annotations.text(job, REF_ANNOTATION), annotations.text(job, SECRET_ANNOTATION)
    if ref and source.way is not Way.GIT:
        raise invalid(REF_ANNOTATION, "applies only to code from git")
    if ref and not (_REF.fullmatch(ref) and ref.isprintable()):
        raise invalid(REF_ANNOTATION, f"is {ref[:80]!r}, which is not the name of a branch, tag or commit")
    if secret and upload:
        raise invalid(SECRET_ANNOTATION, "does not apply to uploaded code")
    return Code(
        source=source,
        upload=upload,
        ref=ref,
        secret=secret and annotations.object_name(SECRET_ANNOTATION, secret, "Secret"),
        path=annotations.plain_path(PATH_ANNOTATION, annotations.text(job, PATH_ANNOTATION) or "code"),
    )


def check(job: Job[object]) -> None:
    if (code := read(job)) is None:
        return
    for role in job.roles.values():
        folder = _folder(job, code, role)
        mounts.check_free(CODE_ANNOTATION, role, folder)
        if volume := mounts.frozen_volume_over(role, folder):
            hint = f"Name another place for it in {PATH_ANNOTATION}."
            raise invalid(CODE_ANNOTATION, f"goes to {folder}, inside {role.name}'s read-only volume {volume}", hint)
        if any(each.path == folder for each in data.read(job)):
            raise invalid(data.DATA, f"mounts something at {folder}, where the code goes")
        if any(each["name"] == CODE_CONTAINER for each in podspec.all_containers(role.template)):
            raise invalid(CODE_ANNOTATION, f"adds a container {CODE_CONTAINER}, but {role.name} has one", "Drop one.")


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    if (code := read(job)) is None:
        return
    mount_in(job, job.roles[replica.role], pod)
    args = [f"--into={_FOLDER}", f"--revision={progress.code_revision}"]
    if code.upload is not None:
        args = ["unpack", *args, f"--chunks={_FOLDER}-chunks", f"--digest={code.upload.digest}"]
        container = own_container(CODE_CONTAINER, ["fetch", *args], site, memory="256Mi")
        _mount_chunks(pod, container, code.upload)
    else:
        container = own_container(CODE_CONTAINER, ["fetch", "download", *args], site, memory="256Mi")
        companions.connect(job, _SERVER, pod, container)
        _mount_secret(pod, container, code)  # Never read here, but this way a missing Secret shows on the job.
    podspec.add_mount([container], _VOLUME, _FOLDER)
    pod["spec"].setdefault("initContainers", []).insert(0, container)


def mount_in(job: Job[object], role: Role, pod: Json) -> None:
    if (code := read(job)) is None:
        return
    main = podspec.container_named(pod, role.container)
    main["workingDir"] = _working_dir(job, role)
    podspec.add_volume(pod, {"name": _VOLUME, "emptyDir": {}})
    podspec.add_mount(podspec.all_containers(pod), _VOLUME, str(_folder(job, code, role)))


def children(job: Job[object], progress: Progress, site: Site) -> Iterator[Child]:
    """They stay through a suspension, so that the job resumes with the code that it had."""
    code = read(job)
    if code is None or code.upload is not None or progress.state.ended:
        return
    name = names.host_name(job.name, _SERVER)
    args = ["fetch", "serve", f"--source={code.source.address}", f"--ref={code.ref}", f"--folder={_FOLDER}"]
    container = companions.server(job, _SERVER, "server", args, site)
    pod: Json = {"spec": {"containers": [container]}}
    companions.add_scratch(pod, container, _VOLUME, _FOLDER)
    _mount_secret(pod, container, code)
    if code.secret:
        container["args"].append(f"--credentials={_FOLDER}-secret")
    # The revision is no part of the template, where learning it would restart the pod.
    pinned = {"configMapKeyRef": {"name": name, "key": "revision"}}
    podspec.add_env([container], {"DROVER_REVISION": pinned, "TMPDIR": _FOLDER, "HOME": _FOLDER})
    yield Child(CONFIG_MAPS, name, {"data": {"revision": progress.code_revision}})
    yield from companions.private_service(job, _SERVER, _SERVER)
    yield companions.deployment(job, _SERVER, pod["spec"], site)


def _working_dir(job: Job[object], role: Role) -> str:
    """A role that names none takes another's: mpirun starts its ranks in the launcher's folder."""
    mains = (podspec.container_named(each.template, each.container) for each in (role, *job.roles.values()))
    return next(filter(None, (main.get("workingDir") for main in mains)), DEFAULT_WORKING_DIR)


def _folder(job: Job[object], code: Code, role: Role) -> PurePosixPath:
    return annotations.mount_path(PATH_ANNOTATION, str(PurePosixPath(_working_dir(job, role), code.path)))


def _mount_chunks(pod: Json, container: Json, upload: Upload) -> None:
    chunks = [
        {"configMap": {"name": name, "items": [{"key": CHUNK_KEY, "path": f"{index:03}"}]}}
        for index, name in enumerate(upload.chunk_names)
    ]
    podspec.add_volume(pod, {"name": f"{_VOLUME}-chunks", "projected": {"sources": chunks}})
    podspec.add_mount([container], f"{_VOLUME}-chunks", f"{_FOLDER}-chunks", readOnly=True)


def _mount_secret(pod: Json, container: Json, code: Code) -> None:
    if code.secret:
        podspec.add_volume(pod, {"name": f"{_VOLUME}-secret", "secret": {"secretName": code.secret}})
        podspec.add_mount([container], f"{_VOLUME}-secret", f"{_FOLDER}-secret", readOnly=True)
