"""Writes what a spec says of the job as a whole: its code and data, and the terms on which it runs."""

from pathlib import PurePosixPath

from drover.kinds.addons import data, pull_secrets, rdma, shared_memory, stalls, tensorboard
from drover.kinds.addons.code import DEFAULT_WORKING_DIR
from drover.objects import terms
from drover.objects.chains import AFTER_ANNOTATION
from drover.objects.duration import write_duration
from drover.objects.notify import NOTIFY, NOTIFY_ON
from drover.objects.sources import CODE_ANNOTATION, PATH_ANNOTATION, REF_ANNOTATION, SECRET_ANNOTATION
from drover.sdk.building.checks import InvalidSpec, seconds
from drover.sdk.building.draft import Draft
from drover.sdk.building.spec import JobSpec

CODE_FOLDER = f"{DEFAULT_WORKING_DIR}/code"
ANNOTATION_OF = {
    "code": CODE_ANNOTATION,
    "code_ref": REF_ANNOTATION,
    "code_secret": SECRET_ANNOTATION,
    "data": data.DATA,
    "pull_secrets": pull_secrets.SECRETS,
    "shared_memory": shared_memory.SIZE,
    "tensorboard": tensorboard.LOG_PATH,
    "rdma": rdma.RDMA,
    "overcommit": terms.PREEMPTABLE,
    "delay_tolerance": terms.DELAY_TOLERANCE,
    "time_limit": terms.TIME_LIMIT,
    "stall_timeout": stalls.TIMEOUT,
    "heartbeat_file": stalls.HEARTBEAT_FILE,
    "on_stall": stalls.ON_STALL,
    "notify": NOTIFY,
    "notify_on": NOTIFY_ON,
    "after": AFTER_ANNOTATION,
}
_KINDS_OF_DATA = ("dataset", "claim", "temp", "host", "nfs")


def write_attachments(draft: Draft, spec: JobSpec) -> None:
    annotations, said = draft.annotations, spec.said()
    for field in ("code_ref", "code_secret", "shared_memory", "tensorboard", "heartbeat_file", "on_stall"):
        if field in said:
            annotations[ANNOTATION_OF[field]] = said[field]
    for field in ("rdma", "overcommit"):
        if field in said:
            annotations[ANNOTATION_OF[field]] = str(said[field]).lower()
    for field in ("delay_tolerance", "time_limit", "stall_timeout"):
        if field in said:
            annotations[ANNOTATION_OF[field]] = write_duration(seconds(field, said[field]))
    for field in ("pull_secrets", "notify", "notify_on", "after"):
        if field in said:
            annotations[ANNOTATION_OF[field]] = ",".join(said[field])
    if spec.data:
        had = [item.strip() for item in annotations.get(data.DATA, "").replace("\n", ",").split(",") if item.strip()]
        annotations[data.DATA] = ",".join(_joined_data(had, list(spec.data)))
    annotations.update(spec.annotations)
    if spec.labels:
        draft.body["metadata"].setdefault("labels", {}).update(spec.labels)

    draft.set_line(spec.queue, spec.priority)
    if spec.retries == 0 and annotations.get(stalls.ON_STALL, "").strip().lower() == stalls.OnStall.RESTART:
        raise InvalidSpec(("retries",), "must be at least 1, since each restart after a stall spends one")
    if spec.retries is not None:
        draft.set_retries(spec.retries)
    if spec.ttl is not None:
        draft.set_ttl(seconds("ttl", spec.ttl))


def write_folders(draft: Draft, spec: JobSpec, *, is_new: bool) -> None:
    """A command that comes with its code runs inside that. One in a manifest keeps the places that it counts on."""
    annotations, working_dir = draft.annotations, spec.working_dir
    together = spec.code is not None and (is_new or spec.command is not None)
    if together and annotations.setdefault(PATH_ANNOTATION, CODE_FOLDER).startswith("/"):
        working_dir = working_dir or "."
    if working_dir is None:
        return
    folder = PurePosixPath(annotations.get(PATH_ANNOTATION, ""), working_dir)
    if not folder.is_absolute():
        raise InvalidSpec(("working_dir",), f"is {working_dir[:80]!r}, but must be absolute unless it is in the code")
    for role in draft.roles():
        draft.main(role)["workingDir"] = str(folder)


def _joined_data(earlier: list[str], later: list[str]) -> list[str]:
    """A later item takes the place of an earlier one at the same path. One that names no kind is a claim."""
    if local := next((item for item in later if item.startswith((".", "~"))), None):
        hint = "Mount a claim that `drover data list` shows, or upload a small folder with the code."
        raise InvalidSpec(("data",), f"has {local[:80]!r}, but a job cannot mount a folder of this machine", hint)
    items = {_mount_path(item): item for item in (*earlier, *later)}.values()
    return [f"claim:{item}" if _is_bare(item) else item for item in items]


def _fields(item: str) -> list[str]:
    return item.removesuffix(":ro").removesuffix(":rw").split(":")


def _mount_path(item: str) -> str:
    return _fields(item)[-1].rstrip("/")


def _is_bare(item: str) -> bool:
    return len(_fields(item)) == 2 and _fields(item)[0] not in _KINDS_OF_DATA and not item.startswith("/")
