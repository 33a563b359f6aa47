"""Gangs within network domains."""

import pytest
from msgspec.structs import replace

from drover.engine.cycle import schedule
from drover.model.network import HyperNode, Nearness, Subgroups
from drover.model.nodes import Requirement, Taint
from tests.engine.builders import cards, cluster_of, gang, node, put, running, shape, where, why

RACKS = {"a": 2, "b": 3, "c": 4, "d": 1}
HALLS = {"a": "east", "b": "east", "c": "west", "d": "west"}
RACK, HALL = Nearness(hard=True, tier=1), Nearness(hard=True, tier=2)


@pytest.fixture(params=["labels", "hypernodes"])
def cluster(request):
    """The same network either way. Nodes are a0, a1, b0 and so on, and come in an order that mixes the racks."""
    names = sorted((f"{rack}{number}" for rack, count in RACKS.items() for number in range(count)), key=lambda n: n[1])
    cluster = cluster_of([node(name, labels={"rack": name[0], "hall": HALLS[name[0]]}) for name in names])
    if request.param == "labels":
        cluster.nodes.network.set_labels(["rack", "hall"])
        return cluster
    for each in (
        HyperNode(name="a", tier=1, tier_name="leaf", nodes=("a0", "a1", "gone")),
        HyperNode(name="b", tier=1, tier_name="leaf", node_patterns=("^b[0-9]$", "(")),
        HyperNode(name="c", tier=1, tier_name="leaf", node_labels=((Requirement("rack", "In", ("c",)),),)),
        HyperNode(name="d", tier=1, tier_name="leaf", nodes=("d0",), children=("west",)),
        HyperNode(name="east", tier=2, children=("a", "b")),
        HyperNode(name="west", tier=2, child_patterns=("^[cd]$",)),
    ):
        cluster.put_hypernode(each.name, each)
    return cluster


def wishing(count, nearness=None, *, minimum=None, parts=None, more=()):
    group, *pods = gang("x", *[shape(8)] * count, *more, minimum=minimum)
    if parts:
        pods = [replace(each, labels={"part": str(number // parts.size)}) for number, each in enumerate(pods)]
    return [replace(group, nearness=nearness, subgroups=(parts,) if parts else ()), *pods]


def racks(plan):
    return "".join(sorted(name[0] for name in where(plan).values()))


@pytest.mark.parametrize(
    ("busy", "members", "used"),
    [
        ([], wishing(2), "aa"),
        ([], wishing(3), "bbb"),
        (["b0"], wishing(3), "ccc"),
        (["a0"], wishing(5), "ccccd"),
        ([], wishing(7), "bbbcccc"),
        ([], wishing(4, RACK), "cccc"),
        ([], wishing(5, RACK), ""),
        (["c0"], wishing(5, HALL), "aabbb"),
        ([], wishing(6, Nearness(tier=1)), "aacccc"),
        ([], wishing(3, Nearness(hard=True, tier_name="rack")), "bbb"),
        (["c0"], wishing(5, Nearness(hard=True, tier_name="hall")), "aabbb"),
        ([], wishing(3, RACK, minimum=2), "bbb"),
        ([], wishing(6, RACK, minimum=2), "cccc"),
        ([], wishing(5, minimum=2), "ccccd"),
        ([], wishing(2, RACK, more=[shape(8, cpu=1)]), "bbb"),
        ([], wishing(3, RACK, more=[shape(cpu=1)]), "bbbb"),
    ],
)
def test_a_gang_goes_to_the_nearest_and_tightest_domain(cluster, busy, members, used):
    put(cluster, [running(name, 8) for name in busy], members)
    assert racks(schedule(cluster)) == used


def test_a_launcher_outside_the_network_does_not_undo_the_preference(cluster):
    put(cluster, node("z", 0, labels={"cpu": "yes"}), wishing(3, more=[shape(cpu=1, selector=(("cpu", "yes"),))]))
    assert racks(schedule(cluster)) == "bbbz"


def test_nearness_is_no_reason_to_take_a_degraded_card_or_a_shunned_node(cluster):
    cluster.put_cards("a0", [replace(card, degraded="slow") for card in cards("a0")], {})
    for name in ("b0", "b1"):
        cluster.put_node(replace(cluster.nodes.hosts[name].node, taints={Taint("old", effect="PreferNoSchedule")}))
    put(cluster, wishing(2))
    assert racks(schedule(cluster)) == "cc"


def test_a_replacement_joins_the_others_or_waits(cluster):
    members = wishing(2, RACK)
    put(cluster, members)
    first = where(schedule(cluster))
    cluster.remove_pod("x-0")
    put(cluster, running(first["x-0"], 8), members[1])
    reason = why(schedule(cluster))["x"]
    assert reason.startswith("Topology: Needs 1 pod in the same ")
    assert reason.endswith("as those placed before; there is room for 0. With a highest tier of 2 it would start now.")
    cluster.remove_pod(f"on-{first['x-0']}")
    assert where(schedule(cluster)) == {"x-0": first["x-0"]}


def test_subgroups_start_whole_and_each_within_a_domain(cluster):
    put(cluster, wishing(10, minimum=4, parts=Subgroups(size=2, least=2, keys=("part",), nearness=RACK)))
    plan = schedule(cluster)
    placed = where(plan)
    assert racks(plan) == "aabbcccc"
    assert all(placed[f"x-{number}"][0] == placed[f"x-{number + 1}"][0] for number in range(0, 8, 2))
    assert "the next one needs 1 whole subgroup of 2 pods, each within one" in why(plan)["x"]


def test_subgroups_keep_to_the_rule_of_their_gang_too(cluster):
    put(cluster, running("c0", 8), wishing(4, HALL, parts=Subgroups(size=2, least=2, keys=("part",), nearness=RACK)))
    assert racks(schedule(cluster)) == "aabb"


PAIRS = Subgroups(name="stage", size=2, least=4, keys=("part",), nearness=RACK)


@pytest.mark.parametrize(
    ("busy", "members", "reason"),
    [
        (
            ["c0"],
            wishing(4, RACK),
            "Topology: Needs 4 pods within one {1}; none has room for more than 3. With a highest tier of 2 it would "
            "start now.",
        ),
        (
            ["c0", "a0"],
            wishing(5, HALL),
            "Topology: Needs 5 pods within one {2}; none has room for more than 4. With the mode soft it would start "
            "now.",
        ),
        (
            [],
            wishing(6, HALL),
            "NeverFits: Needs 6 pods within one {2}; none has room for more than 5, even when empty. With the mode "
            "soft it would start now.",
        ),
        (
            [],
            wishing(2, Nearness(hard=True, tier_name="pod")),
            "NeverFits: Needs 2 pods within one pod, but no HyperNode has that tierName and no node has that label.",
        ),
        (
            [],
            wishing(2, Nearness(hard=True, tier=0)),
            "NeverFits: Needs 2 pods within network tier 0, but no HyperNode or node label defines a tier as near as "
            "that.",
        ),
        (
            ["c0"],
            wishing(8, parts=PAIRS),
            "Topology: Needs 4 whole stage subgroups of 2 pods, each within one {1}; there is room for 3.",
        ),
        ([], wishing(7, parts=PAIRS), "Incomplete: Needs 4 whole stage subgroups of 2 pods to start, and has 3."),
    ],
)
def test_why_a_gang_with_room_waits(cluster, busy, members, reason):
    put(cluster, [running(name, 8) for name in busy], members)
    titles = [tier.title for tier in cluster.nodes.network.tiers(cluster.nodes.present)]
    assert why(schedule(cluster)) == {"x": reason.format("", *titles)}


def test_racks_of_one_name_in_two_halls_are_two_domains():
    cluster = cluster_of([node(hall, labels={"rack": "1", "hall": hall}) for hall in "ab"], wishing(2, RACK))
    cluster.nodes.network.set_labels(["rack", "hall"])
    assert not schedule(cluster).placements


def test_a_new_hypernode_wakes_a_gang():
    cluster = cluster_of(node("a"), node("b"), wishing(2, Nearness(hard=True, tier_name="leaf")))
    assert not schedule(cluster).placements
    cluster.put_hypernode("s", HyperNode(name="s", tier=1, tier_name="leaf", nodes=("a", "b")))
    assert len(schedule(cluster).placements) == 2
