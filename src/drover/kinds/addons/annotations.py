"""Reads the kinds of value that annotations hold. Each reader raises InvalidField on the annotation's path."""

import re
from pathlib import PurePosixPath

from drover.model.job import Job
from drover.objects.names import is_object_name
from drover.objects.schema import InvalidField

MOST_ITEMS = 64
_LONGEST_PATH = 1024


def invalid(key: str, rule: str, hint: str = "") -> InvalidField:
    return InvalidField(("metadata", "annotations", key), rule, hint)


def text(job: Job[object], key: str) -> str:
    """Empty if it is not set."""
    return job.annotations.get(key, "").strip()


def items(job: Job[object], key: str) -> list[str]:
    """Set apart by commas or line breaks."""
    found = [item for part in re.split(r"[,\r\n]", text(job, key)) if (item := part.strip())]
    if len(found) > MOST_ITEMS:
        raise invalid(key, f"has {len(found):,} items, and the limit is {MOST_ITEMS}")
    return found


def only_beside(job: Job[object], main: str, *others: str) -> None:
    for key in others:
        if text(job, key) and main not in job.annotations:
            raise invalid(key, f"has no effect without {main}")


def object_name(key: str, name: str, what: str) -> str:
    if not is_object_name(name):
        raise invalid(key, f"has {name[:80]!r}, which is not the name of a {what}")
    return name


def plain_path(key: str, path: str) -> PurePosixPath:
    if len(path) > _LONGEST_PATH or not path.isprintable() or ":" in path or ".." in path.split("/"):
        raise invalid(key, f"has the path {path[:80]!r}, but a path must be one line with no .. and no colon")
    return PurePosixPath(re.sub("^/+", "/", path))


def mount_path(key: str, path: str) -> PurePosixPath:
    found = plain_path(key, path)
    if not found.is_absolute() or not found.name:
        raise invalid(key, f"has the path {path[:80]!r}, but needs an absolute one below /")
    return found
