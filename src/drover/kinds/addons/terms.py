"""The terms on which a job asks to run, gathered from all the places where it may state them."""

import math

from msgspec.structs import replace

from drover.kinds import podspec
from drover.kinds.kind import Site
from drover.model.job import Job, Replica, Role
from drover.model.progress import Progress
from drover.model.queues import DEFAULT
from drover.model.terms import Terms
from drover.objects.duration import read_duration, write_duration
from drover.objects.meta import Json
from drover.objects.schema import InvalidField
from drover.objects.terms import (
    COOLDOWN,
    DELAY_TOLERANCE,
    PREEMPTABLE,
    QUEUE_ANNOTATION,
    SUBMITTER_ANNOTATION,
    TIME_LIMIT,
    check_terms,
)

ANNOTATIONS = (QUEUE_ANNOTATION, SUBMITTER_ANNOTATION, PREEMPTABLE, DELAY_TOLERANCE, TIME_LIMIT, COOLDOWN)
"""On the job, or on a pod template."""


def read(job: Job[object]) -> Terms:
    """The job's spec comes first, then its own annotations, then its templates. Raises InvalidField."""
    # Volcano's CRD writes `default` into a spec that names no queue. The chart's policy reads it in the same way.
    stated = Terms(queue=job.gang.queue if job.gang.queue != DEFAULT else "", priority_class=job.gang.priority_class)
    terms = stated.over(check_terms(job.annotations, job.labels))
    of_roles = [_of_template(role) for role in job.roles.values()]
    if terms.preemptable is None and any(each.preemptable is False for each in of_roles):
        terms = replace(terms, preemptable=False)  # A gang goes whole, so one protected role protects it.
    for each in of_roles:
        terms = terms.over(each)
    # A deadline counts from before the pods start, so they will not run for longer than it.
    limits = (terms.time_limit, read_duration(str(job.policy.deadline_seconds or "")))
    return replace(terms, time_limit=min(filter(None, limits), default=None))


def write(terms: Terms) -> dict[str, str]:
    spans = {DELAY_TOLERANCE: terms.delay_tolerance, TIME_LIMIT: terms.time_limit, COOLDOWN: terms.least_run_time}
    written = {
        QUEUE_ANNOTATION: terms.queue,
        SUBMITTER_ANNOTATION: terms.submitter,
        PREEMPTABLE: "" if terms.preemptable is None else str(terms.preemptable).lower(),
        **{key: write_duration(math.ceil(seconds)) for key, seconds in spans.items() if seconds},
    }
    return {key: value for key, value in written.items() if value}


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    """The priority stays on the PodGroup. On a pod, a low one would let kube-scheduler evict protected work."""
    podspec.add_annotations(pod, write(read(job)))


def _of_template(role: Role) -> Terms:
    metadata = role.template.get("metadata", {})
    try:
        terms = check_terms(metadata.get("annotations", {}), metadata.get("labels", {}))
    except InvalidField as error:
        raise error.below(role.path) from None
    return replace(terms, priority_class=role.template["spec"].get("priorityClassName", ""))
