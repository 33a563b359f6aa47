"""The leading operator's metrics of jobs."""

from collections.abc import Iterable, Mapping
from typing import Any

from prometheus_client import Metric

from drover.kinds.kind import Kind
from drover.kube.cache import Cache
from drover.metrics import counter, gauge, unhurried
from drover.model.progress import Cause, Progress, State
from drover.objects.jobs import PROGRESS_FIELD, JobObject

_TRANSITIONS = counter("job_transitions_total", "Times that a job entered the state.", state=State)
_RESTARTS = counter("job_restarts_total", "Times that a job lost a replica, and went on.", cause=Cause)


def count_step(before: Progress, after: Progress) -> None:
    """Call once the step is on record."""
    if after.state is not before.state:
        _TRANSITIONS.labels(after.state).inc()
    if after.incidents > before.incidents and after.first_failure and not after.state.ended:
        _RESTARTS.labels(after.first_failure.cause).inc()


async def collect_jobs(jobs: Mapping[Kind[Any], Cache[JobObject]]) -> Iterable[Metric]:
    counts = {(kind.resource.kind, state.value): 0 for kind in jobs for state in State}
    for kind, cache in jobs.items():
        async for job in unhurried(cache.values()):
            progress = job.status.get(PROGRESS_FIELD)
            if isinstance(progress, dict) and (key := (kind.resource.kind, str(progress.get("state")))) in counts:
                counts[key] += 1
    return [gauge("jobs", "The jobs that exist, and that the operator has taken up.", counts, "kind", "state")]
