"""Every spelling of a demand: reading it, refusing it, and writing it again."""

import pytest
from msgspec.structs import replace

from drover.engine.weights import Weight, weigh
from drover.errors import InvalidInput
from drover.model.cards import Demand, Limits
from drover.objects.demands import template_demands
from drover.objects.respelling import countable
from tests.engine.builders import GPU
from tests.engine.servers import asking, cluster_with, gpus, manifest, share


def read(limits, annotations=None):
    (demand,) = template_demands(manifest("x", limits, annotations=annotations))
    return replace(demand, names=())


@pytest.mark.parametrize(
    ("limits", "count", "fields"),
    [
        ({GPU: "2"}, 2, {}),
        (share(4096, 30), 1, {"memory_mib": 4096, "compute": 30}),
        ({"drover.dev/card-memory-percent": 25}, 1, {"memory_percent": 25, "bare": True}),
        ({"baidu.com/v100_32g_cgpu": 2}, 2, {"model": "v100-32g"}),
        (
            {"baidu.com/v100_cgpu": 2, "baidu.com/v100_cgpu_core": 50, "baidu.com/v100_cgpu_memory": 10},
            2,
            {"model": "v100", "compute": 25, "memory_units": 5},
        ),
        ({"baidu.com/t4_cgpu": 1, "baidu.com/t4_cgpu_memory_percent": 50}, 1, {"model": "t4", "memory_percent": 50}),
        (
            {"baidu.com/t4_cgpu_core": 10, "baidu.com/t4_cgpu_memory": 2},
            1,
            {"model": "t4", "compute": 10, "memory_units": 2},
        ),
        ({GPU: 2, "nvidia.com/gpumem": "3k", "nvidia.com/gpucores": 30}, 2, {"memory_mib": 3000, "compute": 30}),
        ({GPU: 1, "nvidia.com/gpucores": 30}, 1, {"memory_percent": 100, "compute": 30}),
        ({GPU: 1, "nvidia.com/gpucores": 0}, 1, {}),
        ({"volcano.sh/vgpu-number": 2, "volcano.sh/vgpu-memory": 3000}, 2, {"memory_mib": 3000}),
        ({"volcano.sh/gpu-number": 2}, 2, {}),
        ({"aliyun.com/gpu-mem": 3}, 1, {"memory_units": 3, "bare": True}),
    ],
)
def test_what_a_spelling_means(limits, count, fields):
    assert read(limits) == Demand("c0", GPU, count, **fields)


@pytest.mark.parametrize(
    ("limits", "complaint"),
    [
        ({GPU: "500m"}, "takes only whole numbers"),
        ({"baidu.com/t4_cgpu_core": 10}, "but no card memory"),
        ({"baidu.com/t4_cgpu": 2, "baidu.com/t4_cgpu_memory": 5}, "does not divide among 2 cards"),
        (share(1024, 101), "101% of a card"),
        (share("4Gi"), "more than any card has"),
        ({**share(1024), "drover.dev/card-memory-percent": 10}, "Give its memory in one way"),
        ({GPU: 1, "baidu.com/t4_cgpu": 1}, "Keep to one spelling"),
        ({"baidu.com/t4_cgpu": 1, "baidu.com/v100_cgpu_memory": 1}, "one model"),
        ({"huawei.com/Ascend310P-2c": 2}, "can have at most 1"),
        ({GPU: 10**9}, "can have at most 1,024"),
    ],
)
def test_a_demand_that_no_card_could_meet_says_so_on_its_pod(limits, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        read(limits)
    assert complaint in str(asking("x", limits).obstacle)


def test_annotations_limit_the_cards():
    annotations = {"drover.dev/card-models": " V100_32GB|t4, ", "nvidia.com/nouse-gputype": "A100"}
    assert read({GPU: 1}, annotations).limits == Limits(models=("v100-32g", "t4"), barred_products=("a100",))


@pytest.mark.parametrize(
    ("limits", "rewritten"),
    [
        (
            {GPU: 2, "nvidia.com/gpumem": 3000, "cpu": 1},
            {"cpu": 1, "drover.dev/card": "2", "drover.dev/card-memory": "3000"},
        ),
        ({"volcano.sh/gpu-memory": 1024}, {"volcano.sh/gpu-memory": 1024, "drover.dev/card": "1"}),
        ({"aliyun.com/gpu-mem": 3}, None),
        ({GPU: 1}, None),
    ],
)
def test_only_what_a_kubelet_could_not_count_is_rewritten_and_it_means_the_same(limits, rewritten):
    spec = manifest("x", limits)["spec"]
    written = countable(spec)["containers"][0]["resources"]["limits"]
    assert written == (rewritten or limits)
    assert replace(read(written), bare=False) == replace(read(limits), bare=False)
    assert spec["containers"][0]["resources"]["limits"] == limits


@pytest.mark.parametrize(
    ("pod", "thousandths"),
    [
        (asking("x", {GPU: 2}), 2000),
        (asking("x", share(3712)), 250),
        (asking("x", share(1024, 60, count=2)), 1200),
        (asking("x", share(3712), share(3712)), 500),
        (asking("x", share(3712), init=[{GPU: 1}]), 1000),
    ],
)
def test_a_share_weighs_the_larger_of_its_parts(pod, thousandths):
    host = cluster_with(gpus("a", count=2)).nodes.hosts["a"]
    assert weigh(host, pod.shape) == [Weight(GPU, "t4", thousandths)]
