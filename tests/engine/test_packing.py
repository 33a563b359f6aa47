"""What the pods that have arrived teach the scheduler."""

import pytest
from msgspec.structs import replace

from drover.engine.cycle import schedule
from drover.engine.leftovers import expected_leftover
from drover.engine.mix import FIRST_LESSON, Mix
from drover.model.nodes import Requirement
from tests.engine.builders import cluster_of, node, pod, put, running, shape, where
from tests.engine.servers import NPU, asking, cluster_with, gpus, npus, share


def teach(cluster, *shapes, times=FIRST_LESSON):
    for number in range(times):
        cluster.put_pod(pod("past", shapes[number % len(shapes)]))
        cluster.remove_pod("past")


def node_for(cluster, wanted):
    cluster.put_pod(pod("new", wanted))
    chosen = where(schedule(cluster)).get("new")
    cluster.remove_pod("new")
    return chosen


def part(mib):
    return asking("any", share(mib)).shape


def test_a_share_leaves_a_gap_that_the_usual_shares_can_fill():
    cluster = cluster_with(gpus("a", memory_mib=10_000, reserved_mib=0), gpus("b", memory_mib=10_000, reserved_mib=0))
    cluster.put_pod(pod("half", part(5000)))
    assert where(schedule(cluster)) == {"half": "a"}
    assert node_for(cluster, part(3000)) == "a"
    teach(cluster, part(5000), part(7000))
    assert node_for(cluster, part(3000)) == "b"
    assert node_for(cluster, part(5000)) == "a"


def hungry_cluster(**resources):
    return cluster_of(
        node("lean", 4, **resources, labels={"kind": "lean"}), node("rich", 8), running("lean", 1), running("rich", 1)
    )


@pytest.mark.parametrize(
    ("lean", "hungry"), [({"cpu": 24}, shape(1, cpu=22, memory=8)), ({"memory": 24}, shape(1, cpu=8, memory=22))]
)
def test_a_hungry_pod_does_not_strand_cards(lean, hungry):
    cluster = hungry_cluster(**lean)
    assert node_for(cluster, hungry) == "lean"
    teach(cluster, shape(1, cpu=8, memory=8))
    assert node_for(cluster, hungry) == "rich"


def test_no_price_outweighs_a_preference_or_refuses_a_pod():
    cluster, lean = hungry_cluster(cpu=24), (Requirement("kind", "In", ("lean",)),)
    teach(cluster, shape(1, cpu=8))
    assert node_for(cluster, shape(1, cpu=22)) == "rich"
    assert node_for(cluster, shape(1, cpu=22, preferences=((1, lean),))) == "lean"
    assert node_for(cluster, shape(1, cpu=22, affinity=(lean,))) == "lean"


def test_no_price_outweighs_a_better_ring():
    cluster = cluster_with(npus("one-left", count=8).holding(0, 1, 2), npus("two-left").holding(0, 1, 4, 5, 6, 7))
    wanted = asking("any", {NPU: 1}).shape
    assert node_for(cluster, wanted) == "one-left"
    only_there = ((Requirement("kubernetes.io/hostname", "In", ("one-left",)),),)
    cluster.put_node(replace(cluster.nodes.hosts["one-left"].node, labels={"kubernetes.io/hostname": "one-left"}))
    teach(cluster, replace(wanted, rules=replace(wanted.rules, affinity=only_there)))
    rows = [cluster.nodes.hosts[name].row for name in ("one-left", "two-left")]
    assert cluster.ranking.prices.of(wanted, rows[0], None) > cluster.ranking.prices.of(wanted, rows[1], None) + 64
    assert node_for(cluster, wanted) == "one-left"


def test_a_pod_that_takes_any_card_leaves_those_that_others_insist_on():
    cluster = cluster_of(node("rare", labels={"kind": "rare"}), node("usual"), running("rare", 4), running("usual", 1))
    assert node_for(cluster, shape(1)) == "rare"
    teach(cluster, shape(1), shape(1, selector=(("kind", "rare"),)))
    assert node_for(cluster, shape(1)) == "usual"


def test_the_largest_nodes_are_opened_last():
    cluster = cluster_of([node(f"large{n}", cpu=128) for n in range(4)], node("small", cpu=64))
    assert node_for(cluster, shape(1, cpu=16)).startswith("large")
    teach(cluster, shape(1, cpu=16))
    assert node_for(cluster, shape(1, cpu=16)) == "small"


def test_whole_cards_with_ample_cpu_go_by_best_fit():
    cluster = cluster_of([(node(f"n{taken}"), running(f"n{taken}", taken)) for taken in (0, 3, 7, 5)])
    teach(cluster, *(shape(count, cpu=count) for count in (1, 2, 4, 8)))
    assert [node_for(cluster, shape(count, cpu=count)) for count in (1, 2, 4, 8)] == ["n7", "n5", "n3", "n0"]


def test_nodes_that_join_later_are_priced():
    cluster = cluster_of()
    teach(cluster, shape(1, cpu=8), part(1000))
    assert node_for(cluster, shape(1)) is None
    put(cluster, [node(f"lean{n}", 4, cpu=24) for n in range(20)], node("rich"), running("rich", 1))
    assert node_for(cluster, shape(1, cpu=22)) == "rich"
    put(cluster, [running(f"unknown{n}", name=f"early{n}") for n in range(40)])
    assert node_for(cluster, shape(1, cpu=22)) == "rich"


def test_the_mix_changes_rarely_forgets_and_stays_small():
    mix, steps = Mix(), 0
    for number in range(40_000):
        if mix.note(shape(1) if number < 10_000 else shape(2) if number % 3 else shape(1, cpu=number)):
            mix.step(cards=40_000)
            steps += 1
    assert steps < 50
    assert len(mix.counts) <= 512
    assert mix.counts[shape(1)] < mix.counts[shape(2)] / 10


def test_a_gap_is_lost_as_far_as_no_shares_add_up_to_it():
    leftover = expected_leftover({30: 1, 50: 1})
    assert leftover[[0, 30, 100]] == pytest.approx([0, 0, 0], abs=1e-6)
    assert leftover[20] == pytest.approx(0.2)
    assert leftover[45] == pytest.approx(0.15)
