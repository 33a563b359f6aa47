"""How long a job waited, and how long it ran."""

import contextlib
from collections.abc import Sequence

from drover.errors import Misconfigured
from drover.objects.jobs import read_progress
from drover.sdk import JobInfo
from drover.sdk.jobs import Found, describe
from drover.sdk.replicas import ReplicaPod
from drover.sdk.words import span


def described(found: Found, pods: Sequence[ReplicaPod] | None, usual_queue: str | None) -> JobInfo:
    """Its `started_at` is when this attempt began to run. The SDK's is when the operator took the job up."""
    job = describe(found, pods, usual_queue=usual_queue)
    with contextlib.suppress(Misconfigured):
        if progress := read_progress(found.stored):
            job.started_at = progress.attempt.running_since
    return job


def waited(job: JobInfo) -> str:
    """Nothing for one that ended before it was seen to run."""
    return span(job.created_at, job.started_at) if job.started_at or not job.state.ended else ""


def ran(job: JobInfo) -> str:
    return span(job.started_at, job.ended_at)
