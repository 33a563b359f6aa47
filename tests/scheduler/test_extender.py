"""The extender's advice, its reading of requests, and the configuration that it prints."""

import json

import pytest
import yaml
from click.testing import CliRunner
from msgspec.structs import replace

from drover.cli.extender import command
from drover.engine.cycle import schedule
from drover.errors import InvalidInput
from drover.objects.offers import offers
from drover.scheduler.extender import advice, protocol
from drover.scheduler.extender.accounts import Reach
from tests.engine.builders import GPU
from tests.engine.servers import NPU, add, asking, cluster_with, gpus, manifest, npus, share

POD = manifest("x", share(1024))


def shape_of(limits):
    return advice.cards_only(asking("x", {"cpu": 1000, **limits}).shape)


@pytest.fixture
def cluster():
    made = cluster_with(gpus("used"), asking("tenant", share(10240)))
    schedule(made)
    add(made, gpus("small"), gpus("large", "v100-32g", 4), npus("rings").holding(0, 4))
    return made


@pytest.mark.parametrize(
    ("limits", "node", "refused", "hopeless"),
    [
        (share(4096), "used", None, None),
        (share(8192), "used", "Needs 8 GiB on 1 card; 4.5 GiB of 14.5 GiB is free on the node", None),
        (share(20480), "small", None, "Needs 20 GiB on 1 card; the largest on the node has 14.5 GiB to share"),
        ({GPU: 1}, "used", "Needs 1 nvidia.com/gpu; the node has 0 idle", None),
        ({NPU: 3}, "rings", None, "Needs 3 huawei.com/Ascend910; on a module node a pod may have only 1, 2, 4 or 8"),
        ({GPU: 1}, "new", "Drover's extender has not seen the node yet", None),
    ],
)
def test_filter(cluster, limits, node, refused, hopeless):
    found = advice.refusals(cluster.nodes, shape_of(limits), [node])
    assert [each.get(node) for each in found] == [refused, hopeless]


def test_scores_follow_the_engines_order(cluster):
    names = ["large", "small", "used", "rings", "new"]
    scores = advice.scores(cluster.nodes, cluster.ranking, shape_of(share(1024)), names)
    assert scores == {"used": 10, "small": 5, "large": 4, "rings": 0, "new": 0}


def test_victims_must_free_cards_that_the_pod_can_use(cluster):
    nodes, shape = cluster.nodes, shape_of({NPU: 8})
    assert not advice.would_help(nodes, shape, "rings", ["rings-holder-0", "stranger"])
    assert advice.would_help(nodes, shape, "rings", ["rings-holder-0", "rings-holder-4"])
    assert not advice.has_room(nodes, shape, "rings")


def test_flags_narrow_what_the_agents_offer():
    (card,) = gpus("a").cards
    assert Reach(models=["v100"]).narrow(card).shareable_mib == 0
    assert Reach(models=["t4"], compute=60).narrow(card) == replace(card, compute=60)


def test_the_answer_has_the_form_of_the_question_whatever_the_case_of_its_keys():
    by_name = protocol.read_offer(json.dumps({"pod": POD, "Nodes": None, "nodenames": ["a", "b"]}).encode())
    assert by_name.filtered({"a": "why"}, {})["NodeNames"] == ["b"]
    nodes = [{"metadata": {"name": name}, "spec": {"x": 1}} for name in "ab"]
    in_full = protocol.read_offer(json.dumps({"Pod": POD, "Nodes": {"items": nodes}, "NodeNames": None}).encode())
    answer = in_full.filtered({}, {"b": "why"})
    assert (answer["NodeNames"], [json.loads(bytes(each)) for each in answer["Nodes"]["items"]]) == (None, nodes[:1])


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (b"", "The request is not what kube-scheduler sends"),
        (b"[]", "Expected `object`"),
        (b'{"\xff": 1}', "The request is not what"),
        (b'{"NodeNames": []}', "has no Pod"),
        (b'{"Pod": {"metadata": {}, "spec": 1}}', r"Pod is not what .* `\$.spec`"),
        (b'{"Pod": {"metadata": {}}}', "neither NodeNames nor Nodes"),
        (b'{"Pod": {"metadata": {}}, "NodeNames": [1]}', "NodeNames is not what"),
        pytest.param(b'{"Pod":' + b"[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_request_says_what_is_wrong(body, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        protocol.read_offer(body)


def printed(*flags):
    result = CliRunner().invoke(command, ["--print-config", *flags], catch_exceptions=False)
    (extender,) = yaml.safe_load(result.output)["extenders"]
    return extender["urlPrefix"], {each["name"]: each["ignoredByScheduler"] for each in extender["managedResources"]}


def test_the_configuration_manages_every_name_that_common_nodes_offer():
    url, managed = printed("--manage=nvidia.com/mig-1g.18gb")
    cards = [card for model in ("t4", "v100-16g", "v100-32g") for card in gpus(model, model).cards] + npus("a").cards
    assert url == "http://127.0.0.1:39999/gpushare-scheduler"
    assert {name for name in offers(cards) if name not in managed} == {"baidu.com/gpu-count", "aliyun.com/gpu-count"}
    assert (managed[GPU], managed["nvidia.com/gpumem"], managed["nvidia.com/mig-1g.18gb"]) == (False, True, False)


def test_baidus_flags_and_policy_file(tmp_path):
    resources = [{"name": "baidu.com/p4_cgpu_core", "ignoredByScheduler": False}]
    policy = {"kind": "Policy", "extenders": [{"urlPrefix": "http://127.0.0.1:4000/x/", "managedResources": resources}]}
    (tmp_path / "policy.json").write_text(json.dumps(policy))
    flags = "--logtostderr --mps=false --core=100 --health-check=true --memory-unit=GiB --mem-quota-env-name=M --v=6"
    flags = [*flags.split(), "--compute-quota-env-name=C"]
    assert printed(*flags, f"--policy-config-file={tmp_path}/policy.json") == (
        "http://127.0.0.1:4000/x",
        {"baidu.com/p4_cgpu_core": False, GPU: False},
    )
    _, managed = printed(*flags, "--gpu-type=baidu.com/gpu_v100_8,b200")
    models = {name.removeprefix("baidu.com/").partition("_cgpu")[0] for name in managed if name.startswith("baidu")}
    assert models == {"v100", "v100_16g", "v100_32g", "b200"}
