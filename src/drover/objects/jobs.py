"""A job of any kind as the API server holds it, and Drover's record inside its status."""

import contextlib

import msgspec
from msgspec import field

from drover.errors import Misconfigured
from drover.model.progress import VERSION, VERSION_WITH_STALL, Cause, Progress, State
from drover.objects.meta import Json, Meta, Wire

PROGRESS_FIELD = "drover"
PROGRESS_ANNOTATION = "drover.dev/progress"  # The record, under another project's CRD, which drops the field.


class _Annotated(Wire):
    uid: str  # A copy of the job has the annotation too, but another UID.
    record: Json


class JobObject(Wire):
    metadata: Meta
    api_version: str = ""
    spec: Json = field(default_factory=dict)
    status: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Readers find the record in the status, wherever it is kept."""
        if PROGRESS_FIELD not in self.status and (text := self.metadata.annotations.get(PROGRESS_ANNOTATION)):
            with contextlib.suppress(msgspec.DecodeError, RecursionError):
                annotated = msgspec.json.decode(text, type=_Annotated)
                if annotated.uid == self.metadata.uid:
                    self.status = {**self.status, PROGRESS_FIELD: annotated.record}


def read_progress(job: JobObject) -> Progress | None:
    """None for a job that Drover's operator has not seen."""
    stored = job.status.get(PROGRESS_FIELD)
    if stored is None:
        return None
    where = f"status.{PROGRESS_FIELD} of job {job.metadata.namespace}/{job.metadata.name}"
    if stored.get("version") not in (VERSION, VERSION_WITH_STALL):
        raise Misconfigured(
            f"The {where} has format {stored.get('version')}, and this Drover reads up to {VERSION_WITH_STALL}.",
            "Upgrade Drover.",
        )
    try:
        return msgspec.convert(stored, Progress)
    except msgspec.ValidationError as error:
        raise Misconfigured(f"The {where} is damaged: {error}.", "Delete the job and submit it again.") from None


def write_progress(progress: Progress) -> Json:
    stalled = progress.state is State.STALLED or any(each.cause is Cause.STALLED for each in progress.failures)
    version = VERSION_WITH_STALL if stalled else VERSION
    return {PROGRESS_FIELD: msgspec.to_builtins(progress, order="deterministic") | {"version": version}}


def as_annotation(job: Meta, record: Json) -> str:
    return msgspec.json.encode(_Annotated(uid=job.uid, record=record)).decode()


def stated_ttl(job: JobObject) -> int | None:
    """For a job that is invalid, and so cannot be read as its kind."""
    holders = (holder for holder in (job.spec.get("runPolicy"), job.spec) if isinstance(holder, dict))
    stated = (holder.get("ttlSecondsAfterFinished") for holder in holders)
    return next((seconds for seconds in stated if type(seconds) is int and 0 <= seconds < 1 << 31), None)
