"""Cards chosen by their wiring: closeness, and the hard rules of a layout."""

import random
from itertools import combinations

import pytest
from msgspec.structs import replace

from drover.agent.ascend.servers import SERVERS
from drover.engine.cycle import schedule
from drover.model.topology import Layout, Split
from tests.engine.builders import GPU, where, why
from tests.engine.servers import NPU, add, asking, cluster_with, given, gpus, job, npus

LINKED = ((0, 10, 10, 200), (10, 0, 200, 10), (10, 200, 0, 10), (200, 10, 10, 0))
PAIRS = Layout(
    name="pairs", groups=((0, 1), (2, 3)), splits=(Split(count=1, lone=True), Split(count=2), Split(count=4, groups=2))
)


@pytest.mark.parametrize(
    ("servers", "limits", "cards"),
    [
        ([gpus("a", count=4, closeness=LINKED)], {GPU: 2}, ["a/0", "a/3"]),
        ([gpus("a", count=4, closeness=LINKED).holding(0)], {GPU: 2}, ["a/1", "a/2"]),
        ([gpus("a", count=4, closeness=LINKED).holding(1)], {GPU: 1}, ["a/2"]),
        (
            [gpus("a", count=4, closeness=LINKED).holding(0, 1), gpus("b", count=4, closeness=LINKED).holding(0, 3)],
            {GPU: 2},
            ["b/1", "b/2"],
        ),
        ([npus("a").holding(0, 1, 4)], {NPU: 1}, ["a/5"]),
        ([npus("a").holding(0, 1, 2, 4)], {NPU: 1}, ["a/3"]),
        ([npus("a").holding(0)], {NPU: 2}, ["a/4", "a/5"]),
        ([npus("a").holding(0)], {NPU: 4}, ["a/4", "a/5", "a/6", "a/7"]),
        # The better ring decides, and only then the fuller node.
        ([npus("a").holding(0, 1, 2, 3, 4, 5), npus("b").holding(0)], {NPU: 1}, ["b/1"]),
        ([npus("a").holding(0), npus("b").holding(0, 4, 5)], {NPU: 1}, ["b/1"]),
        ([npus("a").holding(0, 4), npus("b")], {NPU: 4}, ["b/0", "b/1", "b/2", "b/3"]),
        ([npus("a").marked(0, degraded="slow")], {NPU: 4}, ["a/4", "a/5", "a/6", "a/7"]),
        ([npus("a").marked(*range(8), network_fault="down").holding(0, 1, 2)], {NPU: 1}, ["a/3"]),
    ],
)
def test_which_cards_a_pod_gets(servers, limits, cards):
    assert given(schedule(cluster_with(servers, asking("x", limits)))) == {"x": cards}


@pytest.mark.parametrize(
    ("servers", "waiting", "reason"),
    [
        (
            [npus("a")],
            asking("x", {NPU: 3}),
            "NeverFits: Needs 3 huawei.com/Ascend910; on a module node a pod may have only 1, 2, 4 or 8. With 2 cards "
            "a pod it would fit the cluster.",
        ),
        (
            [npus("a")],
            asking("x", {NPU: 2}, {NPU: 1}),
            "NeverFits: Needs 3 huawei.com/Ascend910 in all its containers; on a module node a pod may have only 1, "
            "2, 4 or 8.",
        ),
        (
            [npus("a", PAIRS, count=4)],
            job("x", 2, {NPU: 1}),
            "NeverFits: Needs 1 huawei.com/Ascend910 for each of 2 pods; on a pairs node a pod of a job with several "
            "may have only 2 or 4.",
        ),
        (
            [npus("a").holding(0, 4)],
            asking("x", {NPU: 4}),
            "Fragmented: Needs 4 huawei.com/Ascend910; 6 are free, but no pod fits, since a pod's cards must lie "
            "together as a module node is wired. With 2 cards a pod it would start now.",
        ),
        (
            [npus("a")],
            job("x", 2, {NPU: 4}),
            "NeverFits: Needs 4 huawei.com/Ascend910 for each of 2 pods; even on empty nodes only 1 such pod fits, "
            "since a module node takes one pod of a job.",
        ),
        (
            [npus("a"), npus("b").marked(3, network_fault="down")],
            job("x", 2, {NPU: 8}),
            "NeverFits: Needs 8 huawei.com/Ascend910 for each of 2 pods; there are 15, not counting 1 card with a "
            "network fault. With 4 cards a pod it would fit the cluster.",
        ),
    ],
)
def test_why_a_pod_waits(servers, waiting, reason):
    assert why(schedule(cluster_with(servers, waiting))) == {"x": reason}


def test_a_layout_may_keep_the_pods_of_a_job_on_different_nodes_even_later_ones():
    members = job("x", 3, {NPU: 2}, minimum=2)
    cluster = cluster_with(npus("a"), npus("b"), members)
    plan = schedule(cluster)
    assert sorted(where(plan).values()) == ["a", "b"]
    assert why(plan)["x"].endswith("since a module node takes one pod of a job.")

    cluster.remove_pod("x-0")
    assert where(schedule(cluster)) == {"x-2": where(plan)["x-0"]}
    add(cluster, replace(members[1], group=""))
    assert schedule(cluster).placements


def obeys(server, indices, *, distributed):
    """The rules of Huawei's documentation, written again without the tables."""
    count = len(indices)
    if server == "module":
        return count == 8 or (count in (1, 2, 4) and len({index // 4 for index in indices}) == 1)
    if server == "module-910b-16":
        low, high = {index for index in indices if index < 8}, {index - 8 for index in indices if index >= 8}
        return not (low and high) if count <= 8 else len(low) == len(high) and (distributed or low == high)
    return all(index ^ 1 in indices for index in indices) or (count == 1 and not distributed)


@pytest.mark.parametrize(("server", "size"), [("module", 8), ("module-910b-16", 16), ("module-a3-16", 16)])
def test_no_placement_on_huaweis_servers_breaks_a_rule_and_none_that_keeps_them_is_missed(server, size):
    rng, placed = random.Random(server), 0
    for _ in range(60):
        busy = rng.sample(range(size), rng.choice([0, 1, 2, size // 2, size - 3]))
        free = [index for index in range(size) if index not in busy]
        count, pods = rng.choice([1, 2, 3, 4, rng.randint(1, size)]), rng.choice([1, 2])
        servers = [npus(name, SERVERS[server], count=size).holding(*busy) for name in "ab"[:pods]]
        plan = schedule(cluster_with(servers, job("x", pods, {NPU: count})))
        assert bool(plan.placements) == any(
            obeys(server, each, distributed=pods > 1) for each in combinations(free, count)
        )
        for placement in plan.placements:
            indices = {grant.index for grant in placement.cards["c0"]}
            assert len(indices.intersection(free)) == count
            assert obeys(server, indices, distributed=pods > 1)
            placed += 1
    assert placed > 20
