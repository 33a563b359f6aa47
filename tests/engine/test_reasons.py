"""The sentences that waiting gangs carry."""

import pytest

from drover.engine.cycle import schedule
from drover.model.nodes import CORDON, NODE_NAME, Requirement, Taint
from drover.model.pods import HostPort
from drover.model.reasons import Code, Reason
from drover.model.volumes import Claim, LateClass, Volume
from tests.engine.builders import cards, cluster_of, gang, group, node, pod, running, shape, why

TWO = [node("a"), node("b")]
FAST = (("net", "fast"),)
GATE = Reason(Code.GATED, "Pod x-1 is held.")

SCENARIOS = [
    (
        [TWO, running("a", 8), running("b", 4), gang("x", shape(8), shape(8))],
        "Capacity: Needs 16 cards (2 pods of 8 nvidia.com/gpu); 4 of 16 are free.",
    ),
    (
        [TWO, running("a", 8), running("b", 7), gang("x", shape(cpu=1), shape(4), shape(2), shape(2))],
        "Capacity: Needs 8 cards (1 pod of 4 nvidia.com/gpu and 2 pods of 2 nvidia.com/gpu); 1 of 16 is free.",
    ),
    (
        [node("a"), running("a", cpu=95.5), pod("x", shape(1, cpu=2))],
        "Capacity: Needs 2 CPUs; 0.5 of 96 are free.",
    ),
    (
        [node("a"), running("a", memory=700), gang("x", *[shape(memory=40)] * 2)],
        "Capacity: Needs 80 GiB of memory (2 pods of 40 GiB of memory); 68 GiB of 768 GiB are free.",
    ),
    ([node("a", slots=1), running("a"), pod("x")], "Capacity: Needs 1 pod slot; 0 of 1 are free."),
    (
        [node("a", labels=dict(FAST)), node("b"), running("a", 6), pod("x", shape(4, selector=FAST))],
        "Capacity: Needs 4 cards (1 pod of 4 nvidia.com/gpu); 2 of 8 are free on the 1 node that it may use "
        "(1 node does not match its nodeSelector net=fast). Without its nodeSelector it would start now.",
    ),
    (
        [TWO, running("a", 3), running("b", 4), pod("x", shape(8))],
        "Fragmented: Needs 8 cards (1 pod of 8 nvidia.com/gpu); 9 are free, but no node has more than 5. "
        "With 5 cards a pod it would start now.",
    ),
    (
        [TWO, running("a", 1), running("b", 5), gang("x", shape(4), shape(4))],
        "Fragmented: Needs 8 cards (2 pods of 4 nvidia.com/gpu); 10 are free, but so scattered that only 1 such pod "
        "fits. With 3 cards a pod it would start now.",
    ),
    (
        [TWO, running("a", 8), running("b", cpu=90), pod("x", shape(1, cpu=10))],
        "Fragmented: Needs 1 pod of 1 nvidia.com/gpu and 10 CPUs; no node has all of that free.",
    ),
    (
        [node("a", slots=1), node("b"), running("a"), running("b", 8), pod("x", shape(1))],
        "Fragmented: Needs 1 pod of 1 nvidia.com/gpu and 1 pod slot; no node has all of that free.",
    ),
    (
        [TWO, gang("x", shape(6), shape(5), shape(4))],
        "Fragmented: Needs room for 3 pods of 3 kinds; each kind fits alone, but no way to fit all was found.",
    ),
    ([pod("x")], "NeverFits: Needs a node; the cluster has none."),
    (
        [TWO, gang("x", *[shape(8)] * 3)],
        "NeverFits: Needs 24 cards (3 pods of 8 nvidia.com/gpu); the cluster has 16. "
        "With 4 cards a pod it would fit the cluster.",
    ),
    (
        [TWO, pod("x", shape(32))],
        "NeverFits: Needs 32 cards (1 pod of 32 nvidia.com/gpu); no node has more than 8. "
        "With 8 cards a pod it would fit the cluster.",
    ),
    (
        [TWO, gang("x", *[shape(5)] * 3)],
        "NeverFits: Needs 15 cards (3 pods of 5 nvidia.com/gpu); even on empty nodes only 2 such pods fit. "
        "With 4 cards a pod it would fit the cluster.",
    ),
    ([TWO, pod("x", shape(1, memory=1000))], "NeverFits: Needs 1000 GiB of memory; no node has more than 768 GiB."),
    ([TWO, pod("x", shape(extra={"rdma/hca": 1}))], "NeverFits: Needs 1 rdma/hca; the cluster has none."),
    (
        [TWO, pod("x", shape(1, selector=FAST))],
        "Constraint: Needs a node that it may use, but 2 nodes do not match its nodeSelector net=fast. "
        "Without its nodeSelector it would start now.",
    ),
    (
        [node("a", taints=[CORDON]), node("b", taints=[Taint("spot", "yes")]), running("a", 8), pod("x", shape(1))],
        "Constraint: Needs a node that it may use, but 1 node is cordoned, 1 node has the untolerated taint "
        "spot=yes:NoSchedule. If it tolerated the nodes' taints it would start now.",
    ),
    (
        [node("a", taints=[CORDON]), node("b"), running("b", 1), gang("x", shape(8), shape(8))],
        "Constraint: Needs 16 cards (2 pods of 8 nvidia.com/gpu); there are 8 on the 1 node that it may use "
        "(1 node is cordoned).",
    ),
    (
        [TWO, running("a", ports=[HostPort(80)]), gang("x", *[shape(ports=[HostPort(80)])] * 2)],
        "Constraint: Needs 2 nodes with host port 80/TCP free; 1 such node has room.",
    ),
    (
        [TWO, gang("x", *[shape(8)] * 3, minimum=2)],
        "Capacity: Has its minimum of pods; the next one needs 8 cards (1 pod of 8 nvidia.com/gpu); 0 of 16 are free.",
    ),
    ([TWO, gang("x", shape(), minimum=3)], "Incomplete: Needs 3 pods to start, and has 1."),
    (
        [TWO, group("x", 1, roles={"master": 1}), pod("w", group="x", role="worker")],
        "Incomplete: Needs 1 pod of the role master to start, and has 0.",
    ),
    (
        [TWO, pod("p", group="x")],
        "Incomplete: The PodGroup x does not exist. Create it, or remove the annotation that names it.",
    ),
    ([TWO, group("x", 2), pod("x-0", group="x"), pod("x-1", group="x", obstacle=GATE)], "Gated: Pod x-1 is held."),
]


@pytest.mark.parametrize(("things", "expected"), SCENARIOS, ids=[text[:60] for _, text in SCENARIOS])
def test_sentence(things, expected):
    assert why(schedule(cluster_of(things))) == {"x": expected}


def test_numbers_count_what_the_same_cycle_gave_to_gangs_further_back():
    cluster = cluster_of(TWO, running("a", 8), gang("x", shape(8), shape(8), priority=1), pod("small", shape(3)))
    assert "; 5 of 16 are free." in why(schedule(cluster))["x"]


def test_faulty_cards_are_mentioned_where_they_make_the_cluster_too_small():
    cluster = cluster_of(TWO, gang("x", shape(8), shape(8)))
    cluster.put_cards("a", cards("a", faulty=[2]), {})
    assert "; the cluster has 15, not counting 1 card out of service." in why(schedule(cluster))["x"]


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        (None, "Volume: Pod x mounts the claim data, which does not exist."),
        (Claim(), "Volume: Pod x mounts the claim data, which is not bound to a volume."),
        (Claim(volume="far", terminating=True), "Volume: Pod x mounts the claim data, which is being deleted."),
        (Claim(volume="lost"), "Volume: Pod x mounts the claim data, whose volume lost does not exist."),
        (Claim(volume="far"), "Volume: Needs a node that it may use, but 2 nodes cannot reach its volumes."),
        (Claim(storage_class="late"), "Volume: Pod x mounts the claim data, which no free volume of the class late"),
        (Claim(storage_class="late", selected_node="a"), "Volume: Pod x mounts the claim data, whose volume has yet"),
    ],
)
def test_volumes(claim, expected):
    cluster = cluster_of(TWO, pod("x", claims=("data",)))
    cluster.storage.put_volume("far", Volume(reach=((Requirement(NODE_NAME, "In", ("elsewhere",)),),)))
    cluster.storage.put_class("late", LateClass(provisions=False))
    if claim:
        cluster.storage.put_claim("team", "data", claim)
    assert why(schedule(cluster))["x"].startswith(expected)
