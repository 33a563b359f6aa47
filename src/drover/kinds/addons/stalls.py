"""How a job asks to have its progress watched, and the sidecar that tells of its heartbeat file."""

from datetime import timedelta
from enum import StrEnum
from pathlib import PurePosixPath
from typing import NamedTuple

from drover.kinds import podspec
from drover.kinds.addons import annotations
from drover.kinds.containers import literal, own_container
from drover.kinds.kind import Site
from drover.model.job import Job, Replica
from drover.model.progress import Progress
from drover.objects.duration import read_duration
from drover.objects.jobpods import HEARTBEAT_CONTAINER
from drover.objects.meta import Json

TIMEOUT = "drover.dev/stall-timeout"
HEARTBEAT_FILE = "drover.dev/heartbeat-file"
ON_STALL = "drover.dev/on-stall"
ANNOTATIONS = (TIMEOUT, HEARTBEAT_FILE, ON_STALL)

SHORTEST_SECONDS = 5
_VOLUME = "drover-heartbeat"
_LOOKS_IN_A_TIMEOUT = 10


class OnStall(StrEnum):
    REPORT = "report"
    RESTART = "restart"
    FAIL = "fail"


class StallPolicy(NamedTuple):
    timeout: timedelta
    heartbeat_file: PurePosixPath | None
    on_stall: OnStall


def read(job: Job[object]) -> StallPolicy | None:
    annotations.only_beside(job, TIMEOUT, HEARTBEAT_FILE, ON_STALL)
    if TIMEOUT not in job.annotations:
        return None
    written = annotations.text(job, TIMEOUT)
    if (seconds := read_duration(written) or 0) < SHORTEST_SECONDS:
        rule = f"is {written[:80]!r}, but must be a duration of at least {SHORTEST_SECONDS}s"
        raise annotations.invalid(TIMEOUT, rule, "Such as 15m.")
    action = annotations.text(job, ON_STALL).lower() or OnStall.REPORT
    if action not in tuple(OnStall):
        raise annotations.invalid(ON_STALL, f"is {action[:80]!r}, but must be report, restart or fail")
    return StallPolicy(timedelta(seconds=seconds), _heartbeat_file(job), OnStall(action))


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    """The operator cannot see into a pod, so a sidecar turns each change of the file into a line of its own log."""
    policy = read(job)
    if policy is None or (file := policy.heartbeat_file) is None:
        return
    main = podspec.container_named(pod, job.roles[replica.role].container)
    podspec.add_env([main], {"DROVER_HEARTBEAT_FILE": literal(str(file))})
    if not _mounts_above(main, file):
        podspec.add_volume(pod, {"name": _VOLUME, "emptyDir": {}})
        podspec.add_mount([main], _VOLUME, str(file.parent))
    mount = max(_mounts_above(main, file), key=lambda each: len(each["mountPath"]))

    # Mounted elsewhere, since the job's folder could hide a part of Drover's image.
    seen_as = PurePosixPath("/watched", file.relative_to(mount["mountPath"]))
    every = policy.timeout.total_seconds() / _LOOKS_IN_A_TIMEOUT
    sidecar = own_container(HEARTBEAT_CONTAINER, ["heartbeat", str(seen_as), f"--every={every:g}"], site, cpu="100m")
    part = {key: mount[key] for key in ("subPath", "subPathExpr") if key in mount}
    sidecar["restartPolicy"] = "Always"
    podspec.add_mount([sidecar], mount["name"], "/watched", readOnly=True, **part)
    if "subPathExpr" in mount:
        sidecar |= {key: main[key] for key in ("env", "envFrom") if key in main}
    if user := (pod["spec"].get("securityContext", {}) | main.get("securityContext", {})).get("runAsUser"):
        sidecar["securityContext"]["runAsUser"] = user
    podspec.add_init_container(pod, sidecar)


def _heartbeat_file(job: Job[object]) -> PurePosixPath | None:
    if not (written := annotations.text(job, HEARTBEAT_FILE)):
        return None
    file = annotations.plain_path(HEARTBEAT_FILE, written)
    if not (file.is_absolute() and file.parent.name):
        rule = f"is {written[:80]!r}, but must be the absolute path of a file in a folder"
        raise annotations.invalid(HEARTBEAT_FILE, rule, "Such as /heartbeat/step.")
    return file


def _mounts_above(container: Json, file: PurePosixPath) -> list[Json]:
    return [mount for mount in container.get("volumeMounts", ()) if file.is_relative_to(mount["mountPath"])]
