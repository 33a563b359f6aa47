"""Who goes where."""

import pytest

from drover.engine.cycle import schedule
from drover.model.cards import WHOLE
from drover.model.nodes import CORDON, NODE_NAME, Requirement, Taint, Toleration
from drover.model.pods import HostPort, Phase
from drover.model.volumes import Claim, Volume
from tests.engine.builders import cards, cluster_of, gang, group, node, pod, running, shape, where

TWO = [node("a"), node("b")]
SPOT = Taint("spot", "yes")


def member(name, gpus=8, **fields):
    return pod(name, shape(gpus), group="job", **fields)


SCENARIOS = {
    "a gang starts whole": ([TWO, gang("x", shape(8), shape(8))], {"x-0": "a", "x-1": "b"}),
    "or not at all": ([TWO, running("b", 1), gang("x", shape(8), shape(8))], {}),
    "of two gangs that each need everything, the older runs": (
        [TWO, gang("new", shape(8), shape(8), created=2), gang("old", shape(8), shape(8), created=1)],
        {"old-0": "a", "old-1": "b"},
    ),
    "within one second, the first to arrive is the older": (
        [node("a"), pod("z", shape(8)), pod("y", shape(8))],
        {"z": "a"},
    ),
    "priority comes before age": (
        [node("a"), pod("old", shape(8), created=1), pod("urgent", shape(8), created=2, priority=5)],
        {"urgent": "a"},
    ),
    "a partly bound gang comes before priority": (
        [TWO, pod("urgent", shape(8), priority=5), group("job", 2), member("m", node="a"), member("n")],
        {"n": "b"},
    ),
    "a gang that does not fit blocks nobody": (
        [node("a"), gang("big", shape(8), shape(8), priority=5), pod("small", shape(1))],
        {"small": "a"},
    ),
    "a pod waits for its PodGroup": ([TWO, member("m")], {}),
    "and for the other members": ([TWO, group("job", 2), member("m")], {}),
    "a member that succeeded counts, and holds no room": (
        [node("a"), group("job", 2), member("m", node="a", phase=Phase.SUCCEEDED), member("n")],
        {"n": "a"},
    ),
    "one that failed does not count": (
        [TWO, group("job", 2), member("m", node="a", phase=Phase.FAILED), member("n")],
        {},
    ),
    "nor does one that is terminating": (
        [TWO, group("job", 2), member("m", node="a", terminating=True), member("n")],
        {},
    ),
    "pods beyond the minimum are placed as far as they fit": (
        [TWO, gang("x", shape(8), shape(8), shape(8), minimum=1)],
        {"x-0": "a", "x-1": "b"},
    ),
    "a role's minimum is met before others take the room": (
        [
            TWO,
            group("job", 2, roles={"master": 1}),
            [member("w0", role="worker"), member("w1", role="worker"), member("zz", role="master")],
        ],
        {"zz": "a", "w0": "b"},
    ),
    "other roles cannot stand in for it": (
        [TWO, group("job", 2, roles={"master": 1}), member("w0", role="worker"), member("w1", role="worker")],
        {},
    ),
    "given a choice, members that fit make the minimum": (
        [node("a"), gang("x", shape(8), shape(4), shape(4), minimum=2)],
        {"x-1": "a", "x-2": "a"},
    ),
    "the choosy member is placed before the one that could take its node": (
        [node("a", labels={"ib": "1"}), node("b"), gang("x", shape(8), shape(8, selector=(("ib", "1"),)))],
        {"x-0": "b", "x-1": "a"},
    ),
    "the large member is placed before the small": (
        [node("a", 8, cpu=10), node("b", 8, cpu=4), gang("x", shape(cpu=4), shape(8, cpu=10))],
        {"x-0": "b", "x-1": "a"},
    ),
    "cards go to the fullest node that has room": (
        [TWO, node("c"), running("b", 5), running("c", 7), pod("p", shape(2))],
        {"p": "b"},
    ),
    "a pod without cards keeps off card nodes, even full ones": (
        [node("a"), running("a", 8), node("b", 0, cpu=8), pod("p", shape(cpu=4))],
        {"p": "b"},
    ),
    "or takes the CPU that no idle card needs": (
        [TWO, running("b", 8, cpu=80), pod("p", shape(cpu=4))],
        {"p": "b"},
    ),
    "a terminating pod still takes room": (
        [node("a"), pod("o", shape(8), node="a", terminating=True), pod("p", shape(1))],
        {},
    ),
    "pods may be seen before their node": ([running("a", 8), TWO, pod("p", shape(8))], {"p": "b"}),
    "pod slots are counted": ([node("a", slots=1), running("a"), pod("p")], {}),
    "so is any extended resource": (
        [node("a"), node("b", extra={"rdma/hca": 1}), [pod(name, shape(extra={"rdma/hca": 1})) for name in "pq"]],
        {"p": "b"},
    ),
    "a node short of something that the pod does not ask for is fine": (
        [node("a", cpu=1), running("a", cpu=5), pod("p", shape(1))],
        {"p": "a"},
    ),
    "another scheduler's pod is left alone": ([TWO, pod("p", ours=False)], {}),
    "a preference outweighs packing": (
        [
            [node("a"), running("a", 7), node("b", labels={"x": "1"})],
            pod("p", shape(1, preferences=((1, (Requirement("x", "Exists"),)),))),
        ],
        {"p": "b"},
    ),
    "a soft taint is avoided but not forbidden": (
        [node("a", taints=[Taint("x", "", "PreferNoSchedule")]), node("b"), pod("p", shape(8)), pod("q", shape(8))],
        {"p": "b", "q": "a"},
    ),
    "members with one host port go to different nodes": (
        [TWO, gang("x", *[shape(1, ports=[HostPort(80)])] * 2)],
        {"x-0": "a", "x-1": "b"},
    ),
    "an absurd request harms nobody": (
        [node("a"), pod("absurd", shape(10**150, cpu=10**150)), gang("x", shape(), minimum=2**31 - 1), pod("p")],
        {"p": "a"},
    ),
    "nor does an absurd pod that is bound": ([TWO, running("a", 10**150), pod("p", shape(1))], {"p": "b"}),
}


@pytest.mark.parametrize(("things", "expected"), SCENARIOS.values(), ids=SCENARIOS)
def test_scenario(things, expected):
    cluster = cluster_of(things)
    assert where(schedule(cluster)) == expected
    cluster.line.wake_all()
    assert not schedule(cluster).placements


@pytest.mark.parametrize("sizes", [(4, 3, 3, 2, 2, 2), (5, 4, 3, 3, 3, 2, 2, 2), (3, 3, 3, 3, 4, 2, 2, 2, 2)])
def test_a_gang_that_fills_the_nodes_exactly_is_placed_where_best_fit_fails(sizes):
    nodes = [node(f"n{index}") for index in range(sum(sizes) // 8)]
    assert len(schedule(cluster_of(nodes, gang("x", *map(shape, sizes)))).placements) == len(sizes)


def requiring(*requirements):
    return {"affinity": (requirements,)}


@pytest.mark.parametrize(
    ("rules", "allowed"),
    [
        ({"selector": (("zone", "east"), ("gen", "3"))}, True),
        ({"selector": (("zone", "east"), ("gen", "4"))}, False),
        (requiring(Requirement("zone", "In", ("west", "east"))), True),
        (requiring(Requirement("zone", "NotIn", ("east",))), False),
        (requiring(Requirement("absent", "NotIn", ("east",))), True),
        (requiring(Requirement("zone", "Exists"), Requirement("absent", "DoesNotExist")), True),
        (requiring(Requirement("zone", "Exists"), Requirement("absent", "Exists")), False),
        (requiring(Requirement("gen", "Gt", ("2",))), True),
        (requiring(Requirement("gen", "Gt", ("3",))), False),
        (requiring(Requirement("gen", "Lt", ("10",))), True),
        (requiring(Requirement("zone", "Lt", ("10",))), False),
        (requiring(Requirement("gen", "Lt", ("ten",))), False),
        (requiring(Requirement(NODE_NAME, "In", ("a",))), True),
        (requiring(), False),
        ({"affinity": ((), (Requirement("zone", "Exists"),))}, True),
        ({"selector": (("gen", "4"),), **requiring(Requirement("zone", "Exists"))}, False),
    ],
)
def test_selectors_and_affinity(rules, allowed):
    cluster = cluster_of(node("a", labels={"zone": "east", "gen": "3"}), pod("p", shape(**rules)))
    assert bool(schedule(cluster).placements) == allowed


@pytest.mark.parametrize(
    ("taint", "toleration", "allowed"),
    [
        (SPOT, Toleration("spot", value="yes"), True),
        (SPOT, Toleration("spot", value="no"), False),
        (SPOT, Toleration("spot", "Exists"), True),
        (SPOT, Toleration("", "Exists"), True),
        (SPOT, Toleration("spot", "Exists", effect="NoExecute"), False),
        (Taint("spot", "", "NoExecute"), Toleration("other", "Exists"), False),
        (CORDON, Toleration("spot", "Exists"), False),
        (CORDON, Toleration(CORDON.key, "Exists"), True),
    ],
)
def test_taints(taint, toleration, allowed):
    cluster = cluster_of(node("a", taints=[taint]), pod("p", shape(tolerations=(toleration,))))
    assert bool(schedule(cluster).placements) == allowed


@pytest.mark.parametrize(
    ("taken", "wanted", "allowed"),
    [
        (HostPort(80), HostPort(80), False),
        (HostPort(80), HostPort(80, "UDP"), True),
        (HostPort(80), HostPort(80, address="10.0.0.1"), False),
        (HostPort(80, address="10.0.0.2"), HostPort(80, address="10.0.0.1"), True),
    ],
)
def test_host_ports(taken, wanted, allowed):
    cluster = cluster_of(node("a"), running("a", ports=[taken]), pod("p", shape(ports=[wanted])))
    assert bool(schedule(cluster).placements) == allowed


def test_a_bound_volume_decides_the_node():
    cluster = cluster_of(TWO, pod("p", claims=("data",)))
    cluster.storage.put_claim("team", "data", Claim(volume="disk"))
    cluster.storage.put_volume("disk", Volume(reach=((Requirement(NODE_NAME, "In", ("b",)),),)))
    assert where(schedule(cluster)) == {"p": "b"}


def indices(plan):
    return [[grant.index for grant in placement.cards["main"]] for placement in plan.placements]


def test_cards_that_are_faulty_promised_or_held_are_not_picked():
    promised = pod("promised", shape(1), node="a", cards={"a/1": WHOLE})
    cluster = cluster_of(node("a"), promised, running("a", 1, name="holder"), pod("p", shape(5)), pod("q", shape(1)))
    cluster.put_cards("a", cards("a", faulty=[0]), {"a/2": ["holder"], "a/3": ["a-pod-that-is-gone"]})
    assert indices(schedule(cluster)) == [[3, 4, 5, 6, 7]]


def test_a_card_is_free_only_once_the_agent_has_taken_it_from_a_finished_pod():
    done = pod("done", shape(8), node="a", phase=Phase.SUCCEEDED)
    cluster = cluster_of(node("a"), done, pod("p", shape(8)))
    cluster.put_cards("a", cards("a"), {"a/0": ["done"]})
    assert not schedule(cluster).placements
    cluster.put_cards("a", cards("a"), {})
    assert where(schedule(cluster)) == {"p": "a"}


def test_cards_not_yet_named_are_counted_while_the_kubelet_still_counts_a_faulty_one():
    cluster = cluster_of(node("a"), running("a", 4), pod("p", shape(4)), pod("q", shape(3)))
    cluster.put_cards("a", cards("a", faulty=[7]), {})
    assert where(schedule(cluster)) == {"q": "a"}


def test_a_node_without_an_agent_is_scheduled_by_its_allocatable():
    cluster = cluster_of(pod("p", shape(8)), pod("q", shape(1)))
    cluster.put_node(node("a"))
    assert [(placed.pod.name, placed.cards) for placed in schedule(cluster).placements] == [("p", None)]
