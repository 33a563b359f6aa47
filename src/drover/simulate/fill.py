"""Offers each job once, in order. None ends, and one that finds no room is dropped."""

from collections.abc import Sequence

from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.model.gangs import GangKey, Group, Quorum
from drover.model.pods import Life, Pod
from drover.simulate.policies import Policy
from drover.simulate.record import Fate, Progress, Record, Sample, Tally, stint_of
from drover.simulate.site import Site
from drover.simulate.workload import Job

_ENDLESS = Life(endless=True)


def fill(site: Site, jobs: Sequence[Job], policy: Policy, progress: Progress = lambda _: None) -> Record:
    """It measures packing alone, so queues, priorities and limits play no part. There is a sample for each job."""
    cluster, shape, record = policy.engine(jobs), site.shaper(), Record(site.cards)
    site.build(cluster)
    tally, offered = Tally(site), 0
    for number, job in enumerate(jobs):
        group = str(number) if len(job.pods) > 1 else ""
        pods = [
            Pod(
                uid=(uid := f"{number}-{index}"), namespace="", name=uid, shape=shape(piece), group=group, life=_ENDLESS
            )
            for index, piece in enumerate(job.pods)
        ]
        if group:
            cluster.put_group(Group(key=GangKey("", group), minimum=Quorum(len(pods))))
        for pod in pods:
            cluster.put_pod(pod)
        # A cycle would only spend time on saying why.
        placements = schedule(cluster).placements if cluster.ranking.best(pods[0].shape) is not None else []
        if not placements:
            _withdraw(cluster, pods)
        offered += job.cards
        sizes = {pod.uid: piece.cards for pod, piece in zip(pods, job.pods, strict=True)}
        for placement in placements:
            tally.add(placement.pod.node, sizes[placement.pod.uid])
        record.fates.append(Fate(job, 0.0 if placements else None))
        record.stints += (stint_of(job.name, placement, 0) for placement in placements)
        record.samples.append(Sample(offered, tally.held, tally.scattered))
        progress(1)
    return record


def _withdraw(cluster: Cluster, pods: list[Pod]) -> None:
    for pod in pods:
        cluster.remove_pod(pod.uid)
    if pods[0].group:
        cluster.remove_group(pods[0].gang)
