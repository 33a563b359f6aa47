"""Shares, models and whole cards on one pool."""

import dataclasses

import pytest
from msgspec.structs import replace

from drover.engine.asks import read_ask
from drover.engine.cycle import schedule
from drover.engine.packing import place_minimum
from drover.engine.transaction import Transaction
from drover.model.cards import Load
from tests.engine.builders import GPU, node, where, why
from tests.engine.servers import Server, add, asking, card, cluster_with, given, gpus, job, share

OLD_BAIDU = {"baidu.com/t4_cgpu_core": 10, "baidu.com/t4_cgpu_memory": 2}
MIG = "nvidia.com/mig-1g.10gb"


def after(servers, *earlier):
    """A cluster in which the earlier demands have been placed, one by one."""
    cluster = cluster_with(servers)
    for number, limits in enumerate(earlier):
        add(cluster, asking(f"earlier-{number}", limits))
        assert schedule(cluster).placements
    return cluster


def test_seven_shares_of_2_gib_fill_a_t4():
    cluster = cluster_with(gpus("a"), [asking(f"p{number}", OLD_BAIDU) for number in range(8)])
    plan = schedule(cluster)
    assert len(plan.placements) == 7
    assert why(plan) == {
        "p7": "Capacity: Needs 2 baidu.com/t4_cgpu_memory and 10% compute on 1 t4 card; 512 MiB of 14.5 GiB is free."
    }
    cluster.remove_pod("p0")
    assert where(schedule(cluster)) == {"p7": "a"}


def test_every_spelling_draws_on_one_card():
    spellings = [
        share(3072),
        {"baidu.com/t4_16g_cgpu": 1, "baidu.com/t4_16g_cgpu_memory": 3},
        {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 3072},
        {"aliyun.com/gpu-mem": 3},
    ]
    cluster = after(gpus("a"), *spellings)
    assert cluster.nodes.hosts["a"].use() == {"a/0": Load(12288, 0, 4)}
    add(cluster, asking("share", spellings[0]), asking("whole", {GPU: 1}), asking("named", {"baidu.com/t4_cgpu": 1}))
    assert not schedule(cluster).placements


@pytest.mark.parametrize(
    ("servers", "earlier", "pod", "cards"),
    [
        ([gpus("a", count=2)], [share(4096)], asking("x", share(4096)), ["a/0"]),
        ([gpus("a", count=2)], [share(4096)], asking("x", {GPU: 1}), ["a/1"]),
        ([gpus("a", count=2)], [{GPU: 1}], asking("x", share(1024)), ["a/1"]),
        ([gpus("a", count=3)], [share(8000), share(12000)], asking("x", share(2048)), ["a/1"]),
        ([gpus("a", count=2)], [share(1024, 60)], asking("x", share(1024, 50)), ["a/1"]),
        ([gpus("a", count=2)], [share(1024)], asking("x", share(1024, 100)), ["a/1"]),
        ([gpus("a", count=2, tenants=2)], [share(1024)] * 2, asking("x", share(1024)), ["a/1"]),
        ([gpus("a", count=2)], [], asking("x", share(1024, count=2)), ["a/0", "a/1"]),
        # A card in use on an emptier node comes before an idle card on a fuller one.
        ([gpus("a", "v100-16g"), gpus("b", count=8)], [OLD_BAIDU], asking("x", share(1024)), ["b/0"]),
        ([gpus("a"), gpus("b", "v100-32g")], [], asking("x", {"baidu.com/v100_cgpu": 1}), ["b/0"]),
        ([gpus("a", "v100-16g"), gpus("b", "v100-32g")], [], asking("x", {"baidu.com/v100_32g_cgpu": 1}), ["b/0"]),
        ([gpus("a"), gpus("b", "v100-32g")], [], asking("x", share(20000)), ["b/0"]),
        (
            [gpus("a"), gpus("b", "v100-32g")],
            [],
            asking("x", {GPU: 1}, annotations={"drover.dev/card-models": "V100"}),
            ["b/0"],
        ),
        (
            [gpus("a"), gpus("b", count=3)],
            [],
            asking("x", share(1), annotations={"nvidia.com/use-gpuuuid": "b/2"}),
            ["b/2"],
        ),
        (
            [gpus("a"), gpus("b", count=3)],
            [],
            asking("x", {GPU: 1}, annotations={"nvidia.com/nouse-gpuuuid": "a/0,b/0"}),
            ["b/1"],
        ),
        ([gpus("a").marked(0, degraded="hot"), gpus("b", count=8)], [], asking("x", {GPU: 1}), ["b/0"]),
        ([gpus("a").marked(0, degraded="hot")], [], asking("x", share(1024)), ["a/0"]),
        ([gpus("a", count=2)], [], asking("x", share(7000), share(7000)), ["a/0"]),
        ([gpus("a", count=2)], [], asking("x", share(8000), share(8000)), ["a/0", "a/1"]),
        ([gpus("a")], [], asking("x", share(8000), init=[share(14000)]), ["a/0"]),
        ([gpus("a")], [], asking("x", share(8000), init=[{GPU: 1}]), ["a/0"]),
        (
            [gpus("a", count=2)],
            [],
            asking("x", share(1000), init=[share(8000)], sidecars=[share(8000)]),
            ["a/0", "a/1"],
        ),
        ([Server("a", [card("a", 0, "a100"), card("a", 1, "a100", MIG)])], [], asking("x", {MIG: 1}), ["a/1"]),
    ],
)
def test_which_cards_a_pod_gets(servers, earlier, pod, cards):
    cluster = after(servers, *earlier)
    add(cluster, pod)
    assert given(schedule(cluster)) == {"x": cards}


@pytest.mark.parametrize(
    ("servers", "earlier", "waiting", "reason"),
    [
        (
            [gpus("a", count=2)],
            [],
            asking("x", share(20480)),
            "NeverFits: Needs 20 GiB on 1 card; the largest has 14.5 GiB to share. With 14848 MiB it would fit the "
            "cluster.",
        ),
        (
            [gpus("a", count=2)],
            [],
            asking("x", {"baidu.com/v100_cgpu": 1}),
            "NeverFits: Needs 1 v100 card; the cluster has no such card, only 2 t4. With any model of card it would "
            "fit the cluster.",
        ),
        (
            [gpus("a", compute=80)],
            [],
            asking("x", share(1024, 90)),
            "NeverFits: Needs 1 GiB and 90% compute on 1 card; no card lets shares book more than 80%. "
            "With 80% compute it would fit the cluster.",
        ),
        (
            [gpus("a", tenants=1)],
            [],
            asking("x", share(1024)),
            "NeverFits: Needs 1 GiB on 1 card; no card may be shared.",
        ),
        (
            [node("a", 0)],
            [],
            asking("x", share(1024)),
            "NeverFits: Needs 1 GiB on 1 card; the cluster has no such card.",
        ),
        (
            [gpus("a"), gpus("b")],
            [],
            asking("x", share(1024, count=2)),
            "NeverFits: Needs 1 GiB on each of 2 cards; no node has more than 1.",
        ),
        (
            [gpus("a")],
            [],
            job("x", 3, share(6144)),
            "NeverFits: Needs 6 GiB on 1 card for each of 3 pods; even on empty cards only 2 such pods fit. With 4864 "
            "MiB it would fit the cluster.",
        ),
        (
            [gpus("a")],
            [],
            asking("x", share(8192), share(8192)),
            "NeverFits: Needs 8 GiB on 1 card in c0 and 8 GiB on 1 card in c1; no node's cards have room for all of "
            "them together.",
        ),
        (
            [gpus("a")],
            [],
            asking("x", share(1024), init=[share(16384)]),
            "NeverFits: Needs 16 GiB on 1 card in container init0; the largest has 14.5 GiB to share.",
        ),
        (
            [gpus("a", count=2)],
            [share(10240)] * 2,
            asking("x", share(6144)),
            "Fragmented: Needs 6 GiB on 1 card; 9 GiB of 29 GiB is free, but no card has more than 4.5 GiB. With 4608 "
            "MiB it would start now.",
        ),
        (
            [gpus("a")],
            [share(1024, 80)],
            asking("x", share(1024, 30)),
            "Capacity: Needs 1 GiB and 30% compute on 1 card; 13.5 GiB of 14.5 GiB is free, but no card with that "
            "much has more than 20% compute left. With 20% compute it would start now.",
        ),
        (
            [gpus("a", tenants=2)],
            [share(1024)] * 2,
            asking("x", share(1024)),
            "Capacity: Needs 1 GiB on 1 card; 12.5 GiB of 14.5 GiB is free, but each card with that much has as many "
            "tenants as it may.",
        ),
        (
            [gpus("a"), gpus("b", "v100-16g")],
            [OLD_BAIDU],
            asking("x", {"baidu.com/t4_cgpu": 1}),
            "Capacity: Needs 1 t4 card; 0 of 1 are free. With any model of card it would start now.",
        ),
        (
            [gpus("a")],
            [share(1024)],
            asking("x", {GPU: 1}),
            "Capacity: Needs 1 card (1 pod of 1 nvidia.com/gpu); 0 of 1 are free.",
        ),
    ],
)
def test_why_a_demand_waits(servers, earlier, waiting, reason):
    cluster = after(servers, *earlier)
    add(cluster, waiting)
    assert why(schedule(cluster)) == {"x": reason}


def test_an_id_that_repeats_from_node_to_node_is_barred_on_each():
    servers = [gpus(name).marked(0, id="chip-0") for name in "ab"]
    barring = asking("x", {GPU: 1}, annotations={"nvidia.com/nouse-gpuuuid": "chip-0"})
    assert not schedule(cluster_with(servers, barring)).placements


def test_a_node_without_an_agent_takes_only_what_its_kubelet_can_judge():
    cluster = cluster_with()
    cluster.put_node(node("a", extra={"aliyun.com/gpu-mem": 4}))
    add(cluster, asking("counted", {"aliyun.com/gpu-mem": 4}), asking("hami", {GPU: 1, "nvidia.com/gpumem": 1024}))
    add(cluster, asking("model", {GPU: 1}, annotations={"drover.dev/card-models": "t4"}))
    assert where(schedule(cluster)) == {"counted": "a"}


def test_a_share_whose_card_is_not_known_yet_holds_a_whole_one():
    cluster = cluster_with(gpus("a"), replace(asking("other", share(1024)), node="a"), asking("x", share(1024)))
    assert not schedule(cluster).placements
    cluster.put_cards("a", gpus("a").cards, {"a/0": ["other"]}, {"a/0": {"other": Load(1024, 0, 1)}})
    assert where(schedule(cluster)) == {"x": "a"}


@pytest.mark.parametrize(
    ("earlier", "waiting", "starts"),
    [
        ([], job("x", 1, {GPU: 2}), False),
        ([], job("x", 1, {GPU: 4}), True),
        ([{GPU: 1}], job("x", 1, {GPU: 2}), True),
        ([{GPU: 1}], job("x", 2, {GPU: 2}), False),
        ([{GPU: 1}], job("x", 1, share(1024)), False),
        ([], job("x", 1, share(14336)), True),
        ([share(8192)], job("x", 2, share(3072)), True),
        ([share(8192)], job("x", 3, share(3072)), False),
        ([], job("x", 1, {"cpu": 1}), True),
    ],
)
def test_fragments_only_breaks_nothing_empty_that_a_pod_does_not_fill(earlier, waiting, starts):
    cluster = after([gpus("a", count=4), gpus("b", count=4)], *earlier)
    add(cluster, waiting)
    ask, transaction = read_ask(cluster, cluster.gangs[waiting[0].key]), Transaction(cluster)
    assert place_minimum(transaction, dataclasses.replace(ask, fragments_only=True)) == starts
    assert bool(transaction.placements) == starts
    transaction.roll_back()
    assert place_minimum(transaction, ask)
