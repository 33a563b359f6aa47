"""The engine, given each server type's real layout. The checks restate Huawei's rules and share no code with either."""

import pytest
from hypothesis import given as generated
from hypothesis import settings
from hypothesis import strategies as st

from drover.agent.ascend.servers import SERVERS
from drover.engine.cycle import schedule
from tests.engine.builders import why
from tests.engine.servers import NPU, asking, cluster_with, given, job, npus

SIZES = {"module": 8, "half": 4, "card": 2, "module-910b-8": 8, "module-910b-16": 16, "module-a3-16": 16}


def server(kind, name="a"):
    return npus(name, SERVERS[kind], count=SIZES[kind])


def chips(cards):
    return {int(card.partition("/")[2]) for card in cards}


def keeps_the_rules(kind, held, pods):
    count = len(held)
    if kind in ("module", "half"):
        return count == 8 or (count in (1, 2, 4) and len({chip // 4 for chip in held}) == 1)
    if kind == "module-910b-16":
        low, high = {chip for chip in held if chip < 8}, {chip - 8 for chip in held if chip >= 8}
        return not (low and high) if count <= 8 else len(low) == len(high) and (pods > 1 or low == high)
    if kind == "module-a3-16":
        return (count == 1 and pods == 1) or all(chip ^ 1 in held for chip in held)
    return True


@pytest.mark.slow
@settings(max_examples=120)
@generated(data=st.data(), kind=st.sampled_from(sorted(SIZES)))
def test_no_placement_breaks_a_ring_rule(data, kind):
    some = st.sets(st.integers(0, SIZES[kind] - 1), max_size=3)
    taken, broken, cut_off = ({name: data.draw(some) for name in "ab"} for _ in range(3))
    servers = [
        server(kind, n).holding(*taken[n]).marked(*broken[n], fault="x").marked(*cut_off[n], network_fault="x")
        for n in "ab"
    ]
    asks = data.draw(st.lists(st.tuples(st.integers(1, 2), st.integers(1, SIZES[kind])), min_size=1, max_size=6))
    jobs = [job(f"j{number}", pods, {NPU: count}) for number, (pods, count) in enumerate(asks)]
    nodes_of = {}
    for name, cards in given(schedule(cluster_with(servers, jobs))).items():
        number, node, held = int(name[1]), cards[0][0], chips(cards)
        pods, count = asks[number]
        assert len(held) == count
        assert keeps_the_rules(kind, held, pods)
        assert not held & (taken[node] | broken[node] | (cut_off[node] if pods > 1 else set()))
        assert kind not in ("module", "module-a3-16") or node not in nodes_of.setdefault(number, [])
        nodes_of.setdefault(number, []).append(node)
        taken[node] |= held


@pytest.mark.parametrize(
    ("kind", "valid"),
    [
        ("module", {1, 2, 4, 8}),
        ("half", {1, 2, 4}),
        ("card", {1, 2}),
        ("module-910b-8", {*range(1, 9)}),
        ("module-910b-16", {*range(1, 9), 10, 12, 14, 16}),
        ("module-a3-16", {1, *range(2, 17, 2)}),
    ],
)
def test_an_empty_server_takes_every_valid_count_and_names_its_type_for_any_other(kind, valid):
    for count in range(1, SIZES[kind] + 1):
        plan = schedule(cluster_with(server(kind), asking("x", {NPU: count})))
        assert bool(plan.placements) == (count in valid)
        assert count in valid or f"a {kind} node" in str(why(plan))


@pytest.mark.parametrize(
    ("kind", "taken", "count", "expected"),
    [
        ("module", (0, 1, 4), 1, {5}),
        ("module", (0,), 2, {4, 5}),
        ("module-910b-16", (8, 9, 10), 3, {11, 12, 13}),
        ("module-910b-16", (0, 9, 10), 10, {3, 4, 5, 6, 7, 11, 12, 13, 14, 15}),
        ("module-a3-16", (4,), 1, {5}),
        ("module-a3-16", (1, 2), 2, {4, 5}),
    ],
)
def test_a_pod_gets_the_chips_that_leave_the_most_useful_rest(kind, taken, count, expected):
    assert (
        chips(given(schedule(cluster_with(server(kind).holding(*taken), asking("x", {NPU: count}))))["x"]) == expected
    )


@pytest.mark.parametrize("kind", ["module-a3-16", "module-910b-16"])
def test_pods_of_14_and_2_chips_that_come_together_share_a_server(kind):
    plan = schedule(cluster_with(server(kind, "a"), server(kind, "b"), asking("x", {NPU: 14}), asking("y", {NPU: 2})))
    nodes = {placement.pod.node for placement in plan.placements}
    # On a box of two rings, 14 chips leave one in each, which is of no use to a pod of two.
    assert (len(plan.placements), len(nodes)) == (2, 1 if kind == "module-a3-16" else 2)
