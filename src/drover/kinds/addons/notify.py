"""The annotations that ask for notifications. The operator acts on them."""

from drover.kinds.kind import Site
from drover.model.job import Job, Replica
from drover.model.progress import Progress
from drover.objects.meta import Json
from drover.objects.notify import NOTIFY, NOTIFY_ON, read_occasions, read_receivers

ANNOTATIONS = (NOTIFY, NOTIFY_ON)


def check(job: Job[object]) -> None:
    read_receivers(job.annotations)
    read_occasions(job.annotations)


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    """They add nothing to a pod."""
