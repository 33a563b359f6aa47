"""What marks a job as one of a sweep: a label to find them by, and an annotation with its place."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Annotated, TypeVar

import msgspec

from drover.objects.schema import InvalidField

SWEEP_LABEL = "drover.dev/sweep"
MEMBER_ANNOTATION = "drover.dev/sweep-member"
VERSION = 1

T = TypeVar("T")


class Member(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    sweep: str
    index: int
    run: int = 1  # It counts up when that index is run again.
    at_once: Annotated[int, msgspec.Meta(ge=1)] | None = None
    parameters: dict[str, str] = {}


class _Version(msgspec.Struct):
    version: int


def write_member(member: Member) -> str:
    return msgspec.json.encode({"version": VERSION, **msgspec.to_builtins(member)}).decode()


def check_member(annotations: Mapping[str, str]) -> Member | None:
    """Raises InvalidField."""
    return _decode(annotations[MEMBER_ANNOTATION]) if MEMBER_ANNOTATION in annotations else None


def read_member(annotations: Mapping[str, str]) -> Member | None:
    """Also None if it is unreadable. The job then stands alone, and its status says what is wrong."""
    try:
        return check_member(annotations)
    except InvalidField:
        return None


def latest_runs(jobs: Iterable[T], member_of: Callable[[T], Member]) -> list[T]:
    """One job for each index, in order. A run that another has followed no longer counts."""
    ordered = sorted(jobs, key=lambda job: (member_of(job).index, member_of(job).run))
    return list({member_of(job).index: job for job in ordered}.values())


@lru_cache(maxsize=4096)
def _decode(text: str) -> Member:
    path = ("metadata", "annotations", MEMBER_ANNOTATION)
    try:
        if (version := msgspec.json.decode(text, type=_Version).version) != VERSION:
            raise InvalidField(path, f"has format {version}, and this Drover reads {VERSION}", "Upgrade Drover.")
        return msgspec.json.decode(text, type=Member)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidField(path, f"cannot be read: {error}") from None
