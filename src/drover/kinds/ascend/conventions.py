"""What MindCluster's labels, annotations and volumes add to a job, whatever its kind."""

from dataclasses import replace
from typing import TypeVar

from drover.kinds import podspec
from drover.kinds.ascend import ranks, rescheduling, table_volume
from drover.kinds.kind import Site
from drover.model.job import Job, Replica
from drover.objects.ascend import CARD_STRATEGY, SCHEDULE_POLICY
from drover.objects.meta import Json

Spec = TypeVar("Spec")

RANK_ANNOTATION = "hccl/rankIndex"
# Huawei's scheduler finds these on the job. Drover's finds them on its pods.
_FOR_THE_SCHEDULER = (SCHEDULE_POLICY, CARD_STRATEGY)


def adopt(job: Job[Spec]) -> Job[Spec]:
    """Raises InvalidField."""
    job = rescheduling.adopt(job)
    if ranks.is_for_mindcluster(job):
        ranks.read_sp_block(job)
    if table_volume.is_mounted(job):
        table_volume.check(job)
        return replace(job, faults=replace(job.faults, peers_pinned=True))
    return job


def shape_pod(job: Job[object], replica: Replica, pod: Json, site: Site) -> None:
    rescheduling.shape_pod(job, pod)
    if ranks.is_for_mindcluster(job):
        podspec.add_annotations(pod, {RANK_ANNOTATION: str(ranks.rank_of(job, replica))})
    given, own = {**job.labels, **job.annotations}, pod["metadata"].get("labels", {}) | pod["metadata"]["annotations"]
    podspec.add_annotations(pod, {key: value for key in _FOR_THE_SCHEDULER if (value := own.get(key, given.get(key)))})
    table_volume.shape_pod(job, replica, pod, site)
