"""A job's wishes for the network, from its manifest to what the scheduler reads."""

import msgspec
import pytest

from drover.engine.subgroups import divide
from drover.model.network import Nearness
from drover.objects.podgroups import PodGroupObject, read_group
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.schema import InvalidField
from tests.harness.ascend_jobs import ascend_job, npu_role
from tests.harness.jobs import task, volcano_job
from tests.harness.kinds import Made

MODE, TIER = "volcano.sh/network-topology-mode", "volcano.sh/network-topology-highest-tier"


def as_scheduled(manifest):
    """The gang, and the names in each of its subgroups."""
    made = Made(manifest)
    (fields,) = made.children("PodGroup").values()
    group = read_group(msgspec.convert({"metadata": {}, **fields}, PodGroupObject))
    pods = [read_pod(msgspec.convert(pod, PodObject), ()) for pod in made.pods.values()]
    subgroups, _ = divide(group.subgroups, pods, (), ())
    return group, [[pod.name.removeprefix("train-") for pod in each.waiting] for each in subgroups]


def annotated(annotations, chips=16, workers=3):
    return ascend_job(Master=npu_role(chips), Worker=npu_role(chips, workers), annotations=annotations)


def partitioned(replicas, **policy):
    return volcano_job(task("ps"), task("w", replicas=replicas, partitionPolicy={"partitionSize": 2, **policy}))


@pytest.mark.parametrize(
    ("manifest", "nearness"),
    [
        (annotated({}), None),
        (annotated({TIER: "2"}), Nearness(hard=True, tier=2)),
        (annotated({MODE: " Soft", TIER: "1"}), Nearness(tier=1)),
        (annotated({MODE: "hard", TIER: "example.com/rack"}), Nearness(hard=True, tier_name="example.com/rack")),
        (volcano_job(task("a"), networkTopology={"highestTierAllowed": 1}), Nearness(hard=True, tier=1)),
        (volcano_job(task("a"), networkTopology={"mode": "soft"}), Nearness()),
    ],
)
def test_the_wish_reaches_the_podgroup(manifest, nearness):
    assert as_scheduled(manifest)[0].nearness == nearness


def test_partitions_are_subgroups():
    group, subgroups = as_scheduled(partitioned(6, minPartitions=2, networkTopology={"highestTierName": "leaf"}))
    assert subgroups == [["w-0", "w-1"], ["w-2", "w-3"], ["w-4", "w-5"]]
    assert (group.minimum.pods, group.subgroups[0].least) == (5, 2)
    assert group.subgroups[0].nearness == Nearness(hard=True, tier_name="leaf")


def test_each_logical_super_pod_must_lie_in_a_real_one():
    group, subgroups = as_scheduled(annotated({"sp-block": "32"}))
    assert subgroups == [["master-0", "worker-0"], ["worker-1", "worker-2"]]
    assert group.subgroups[0].nearness == Nearness(hard=True, tier_name="huawei.com/topotree.superpodid")


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        (annotated({MODE: "strict"}), "is 'strict', but must be hard or soft"),
        (annotated({MODE: "hard"}), "is hard, but no tier is given"),
        (annotated({TIER: "-1"}), "must be a tier's number or name, or a node label"),
        (annotated({"sp-block": "48"}), "4 pods with 64 chips make no whole blocks"),
        (annotated({"sp-block": "16"}, chips=4), "a whole server of 16 or 8 chips, but they have 4"),
        (annotated({"sp-block": "24"}), "make no whole blocks"),
        (volcano_job(task("a"), networkTopology={"highestTier": 1}), "spec.networkTopology.highestTier is not a known"),
        (partitioned(5, minPartitions=1), "does not divide the task's 5 replicas"),
        (partitioned(4, minPartitions=3), "is 3, but the task has 2"),
    ],
)
def test_a_wish_that_makes_no_sense_is_refused(manifest, complaint):
    with pytest.raises(InvalidField, match=complaint):
        Made(manifest)
