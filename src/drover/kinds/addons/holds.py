"""The annotations that keep a job without pods until its time comes. The operator acts on them."""

from drover.kinds.addons.annotations import invalid
from drover.kinds.kind import Site
from drover.model.job import Job, Replica
from drover.model.progress import Progress
from drover.objects.chains import AFTER_ANNOTATION, read_awaited
from drover.objects.meta import Json
from drover.objects.sweeps import MEMBER_ANNOTATION, check_member

ANNOTATIONS = (AFTER_ANNOTATION, MEMBER_ANNOTATION)


def check(job: Job[object]) -> None:
    member = check_member(job.annotations)
    for each in read_awaited(job.annotations):
        if each.reference in (job.name, member and member.sweep):
            raise invalid(AFTER_ANNOTATION, f"names {each.reference}, so the job would wait for itself")


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    """They add nothing to a pod."""
