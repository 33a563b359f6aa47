"""Faults, cordons, use and excess, from the stand-in driver to the pods and the commands."""

import json
import re
from pathlib import Path

import pytest

from tests.cluster.cards import SYSTEM, agent_pod, annotated, cards_of, looking, seen
from tests.harness.jobs import job, reaches, role
from tests.harness.manifests import container, deployment, pod
from tests.harness.scraping import samples_of
from tests.harness.waiting import until

pytestmark = pytest.mark.profile("shares")

NODE = "node2"
HERE = {"nodeSelector": {"kubernetes.io/hostname": NODE}}
CUDA_CLIENT = (Path(__file__).parents[1] / "limiter/checks.py").read_text()


@pytest.fixture
def fault(cluster):
    """Makes a card of the node report one, and repairs it after the test."""
    touched = set()

    def report(index, what):
        touched.add(index)
        cluster.drover("cluster", "fault", NODE, index, what)

    yield report
    for index in touched:
        cluster.drover("cluster", "fault", NODE, index, "clear")
    until(lambda: allocatable(cluster) == 8, what="every card to be back")


def allocatable(cluster, resource="nvidia.com/gpu"):
    return int(cluster.get("Node", NODE)["status"]["allocatable"][resource])


def standing(client):
    return {(each.card, each.code): each.level for each in client.faults(NODE)}


def metrics(cluster):
    return samples_of(cluster, agent_pod(cluster, NODE))


def value(samples, name, **labels):
    found = [each.value for each in samples if each.name == f"drover_{name}" and labels.items() <= each.labels.items()]
    assert len(found) == 1, (name, labels, found)
    return found[0]


def test_a_real_fault_moves_work_holds_across_a_restart_and_clears(cluster, namespace, client, fault):
    share = {"resources": {"limits": {"drover.dev/card": 1, "drover.dev/card-memory": 1000}}}
    client.submit(job(Master=role(pod=HERE, **share), spec={"backoffLimit": 0}))
    (card,) = reaches(client, "train", "Running").replicas[0].cards
    cluster.create(deployment("serve", pod("", looking(**share), **HERE)), namespace)
    cluster.create(pod("notebook", looking(**share), **HERE), namespace)

    def on_the_card():
        running = [each for each in cluster.list("Pod", namespace) if each["status"]["phase"] == "Running"]
        assert len(running) == 3
        return {
            each["metadata"]["uid"]: each["metadata"]["name"]
            for each in running
            if [card.id] in annotated(each).values()
        }

    before = until(on_the_card)
    assert len(before) == 3

    fault(card.index, "xid=13")
    until(lambda: standing(client) == {(card.index, "Xid13"): "Notice"})
    assert not any("fault" in each for each in cards_of(cluster, NODE))
    assert on_the_card() == before

    fault(card.index, "xid=48")
    until(lambda: list(on_the_card().values()) == ["notebook"], what="the job and the Deployment to move")
    moved = reaches(client, "train", "Running")
    assert (moved.first_failure.cause, moved.retries) == ("CardFault", 0)
    warned = cluster.list("Event", namespace, fields="reason=CardFault,involvedObject.name=notebook")
    assert "Xid 48" in warned[0]["message"]
    until(lambda: (allocatable(cluster), allocatable(cluster, "baidu.com/v100_cgpu_core")) == (7, 700))
    assert re.search(rf"{NODE} +{card.index} +Xid48 +Fatal", cluster.drover("node", "faults").stdout)
    samples = until(lambda: value(found := metrics(cluster), "card_errors_total", kind="xid_48") and found)
    assert value(samples, "card_in_service", id=card.id) == 0

    old = agent_pod(cluster, NODE)["metadata"]
    cluster.delete("Pod", old["name"], SYSTEM)
    until(lambda: (new := agent_pod(cluster, NODE))["metadata"]["uid"] != old["uid"] and is_ready(new))
    assert standing(client)[card.index, "Xid48"] == "Fatal"
    assert value(metrics(cluster), "card_in_service", id=card.id) == 0

    fault(card.index, "clear")
    until(lambda: (card.index, "Xid48") not in standing(client) and allocatable(cluster) == 8)
    past = json.loads(cluster.drover("node", "faults", NODE, "--all", "-o", "json").stdout)
    assert [bool(each.get("ended")) for each in past if each["code"] == "Xid48"] == [True]
    cluster.delete("Deployment", "serve", namespace, propagationPolicy="Orphan")


def is_ready(found):
    return any(each.get("ready") for each in found["status"].get("containerStatuses", []))


def test_a_card_that_is_lost_comes_back(cluster, client, fault):
    fault(7, "xid=79")
    until(lambda: {(7, "Xid79"), (7, "Lost")} <= standing(client).keys() and allocatable(cluster) == 7)


def test_a_cordoned_card_keeps_its_pod_and_takes_no_other(cluster, namespace, client):
    share = {"resources": {"limits": {"baidu.com/t4_cgpu_memory": 1}}}
    cluster.create(pod("first", looking(**share)), namespace)
    (card,) = seen(cluster, "first", namespace)
    try:
        done = cluster.drover("node", "cordon-card", "node1", 0, "--reason", "Its fan rattles")
        assert done.stdout == "Card 0 of node1 is cordoned.\n"
        assert cards_of(cluster, "node1")[0]["fault"] == "It is cordoned: Its fan rattles."
        cluster.create(pod("second", looking(**share)), namespace)
        until(lambda: cluster.get("Pod", "second", namespace)["status"].get("conditions"))
        assert "nodeName" not in cluster.get("Pod", "second", namespace)["spec"]
        wrong = cluster.drover("node", "cordon-card", "node1", 0, 5, check=False)
        assert (wrong.returncode, "no card '5'" in wrong.stderr) == (66, True)
    finally:
        assert client.uncordon_card("node1", card) == [0]
    assert seen(cluster, "second", namespace) == [card]
    assert cluster.get("Pod", "first", namespace)["status"]["phase"] == "Running"


def test_use_is_measured_and_a_pod_that_stays_over_its_share_is_evicted(cluster, namespace):
    limits = {"drover.dev/card": 1, "drover.dev/card-memory": 2000, "drover.dev/card-compute": 25}
    for name, mib in (("fair", 1024), ("greedy", 4096)):
        command = ["python", "-c", CUDA_CLIENT, "2000", "bypass", str(mib)]
        cluster.create(pod(name, container(command=command, resources={"limits": limits}), **HERE), namespace)

    samples = until(
        lambda: value(found := metrics(cluster), "share_memory_used_bytes", pod="fair") >= 1 << 30 and found
    )
    (card,) = annotated(cluster.get("Pod", "fair", namespace))["main"]
    own = {"namespace": namespace, "pod": "fair", "container": "main", "id": card}
    assert (
        value(samples, "share_memory_used_bytes", **own)
        < value(samples, "share_memory_limit_bytes", **own)
        == 2000 << 20
    )
    assert value(samples, "share_compute_limit_ratio", **own) == 0.25
    assert value(samples, "card_temperature_celsius", id=card) > 0 < value(samples, "card_power_watts", id=card)

    until(lambda: not cluster.get("Pod", "greedy", namespace), what="the pod to be evicted")
    events = cluster.list("Event", namespace, fields="reason=OverCardShare")
    assert {each["involvedObject"]["name"] for each in events} == {"greedy"}
    assert any("its share is 2000 MiB. The pod is evicted" in each["message"] for each in events)
    assert cluster.get("Pod", "fair", namespace)["status"]["phase"] == "Running"
    until(lambda: cluster.get("NodeCards", NODE)["status"].get("use", {}).get(card, {}).get("memoryMib", 0) >= 1024)
