"""Shares in every spelling, and MIG slices, on real kubelets."""

import json
import os
import re

import pytest
import yaml

from tests.cluster.cards import ANNOTATION, cards_of, looking, seen, uuids_in
from tests.harness.churn import churn
from tests.harness.jobs import reaches
from tests.harness.manifests import IDLE, container, deployment, pod
from tests.harness.waiting import until

pytestmark = pytest.mark.profile("shares")

T4, V100, A100 = "node1", "node2", "node3"
TELL = f'echo "shares $DROVER_CARD_SHARES"; nvidia-smi -L; echo looked; {IDLE}'


def grants(found):
    containers = json.loads(found["metadata"]["annotations"][ANNOTATION])["containers"]
    return {name: [(g["id"], g.get("memoryMib"), g.get("compute")) for g in own] for name, own in containers.items()}


def in_phase(cluster, namespace, phase):
    return [each for each in cluster.list("Pod", namespace) if each["status"]["phase"] == phase]


def test_nodes_advertise_their_cards_under_every_name(cluster):
    expected = {
        T4: {"baidu.com/gpu-count": 1, "baidu.com/t4_cgpu_core": 100, "baidu.com/t4_cgpu_memory": 14},
        V100: {"nvidia.com/gpu": 8, "baidu.com/v100_32g_cgpu_core": 800, "baidu.com/v100_cgpu_memory": 248},
        A100: {"nvidia.com/gpu": 2, "nvidia.com/mig-1g.10gb": 2, "drover.dev/card-memory": 2 * 81051},
    }

    def advertised():
        for name, amounts in expected.items():
            status = cluster.get("Node", name)["status"]
            for side in ("capacity", "allocatable"):
                assert {key: int(status[side].get(key, 0)) for key in amounts} == amounts
        return True

    until(advertised)
    product = "nvidia.com/gpu.product"
    assert [node["metadata"]["name"] for node in cluster.list("Node", labels=f"{product}=Tesla-T4")] == [T4]

    # What is lost comes back, and what an administrator has set stays.
    cluster.kubectl("label", "node", T4, "--overwrite", "nvidia.com/gpu.family=mine", f"{product}-")
    lose = json.dumps({"status": {"capacity": {"baidu.com/gpu-count": "0"}}})
    cluster.kubectl("patch", "node", T4, "--subresource=status", "--type=merge", "-p", lose)
    until(lambda: advertised() and product in cluster.get("Node", T4)["metadata"]["labels"])
    assert cluster.get("Node", T4)["metadata"]["labels"]["nvidia.com/gpu.family"] == "mine"
    cluster.kubectl("label", "node", T4, "nvidia.com/gpu.family-")


def test_seven_of_baidus_eight_replicas_fit_on_a_t4(cluster, namespace, shared):
    path = shared / "acceptance/rc-shared-t4.yaml"
    manifest = yaml.safe_load(path.read_text())
    cluster.drover("cluster", "image", "add", manifest["spec"]["template"]["spec"]["containers"][0]["image"])
    cluster.kubectl("apply", "-n", namespace, "-f", path)
    cluster.kubectl("scale", "-n", namespace, "rc/paddlebook", "--replicas=8")

    running = until(lambda: len(found := in_phase(cluster, namespace, "Running")) == 7 and found)
    (card,) = cards_of(cluster, T4)
    assert [grants(each) for each in running] == [{"paddlebook": [(card["id"], 2048, 10)]}] * 7
    listing = cluster.kubectl("exec", "-n", namespace, running[0]["metadata"]["name"], "--", "nvidia-smi", "-L")
    assert uuids_in(listing.stdout) == [card["id"]]
    (eighth,) = until(
        lambda: [each for each in in_phase(cluster, namespace, "Pending") if each["status"].get("conditions")]
    )
    assert "nodeName" not in eighth["spec"]
    assert "memory" in eighth["status"]["conditions"][0]["message"]
    assert len(cluster.list("Pod", namespace)) == 8
    until(lambda: len(cluster.get("NodeCards", T4)["status"]["shares"][card["id"]]) == 7)
    cluster.delete("ReplicationController", "paddlebook", namespace, propagationPolicy="Orphan")


def test_baidus_mxjob_has_its_three_roles_on_one_card(cluster, namespace, client, shared, tmp_path):
    path = shared / "acceptance/mxjob-shared-gpu.yaml"
    trainer = tmp_path / "mxnet/bin/python"  # Stands for the image's own, which has MXNet and its examples.
    trainer.parent.mkdir(parents=True)
    trainer.write_text(f"#!/bin/sh\n{TELL}\n")
    trainer.chmod(0o755)
    cluster.drover(
        "cluster", "image", "add", "--with", tmp_path / "mxnet", re.search(r"image: (\S+)", path.read_text())[1]
    )
    cluster.kubectl("apply", "-n", namespace, "-f", path)

    reaches(client, "mxnet-job", "Running")
    (card,) = seen(cluster, "mxnet-job-worker-0", namespace, "mxnet")
    assert {each["metadata"]["name"]: grants(each)["mxnet"] for each in cluster.list("Pod", namespace)} == {
        "mxnet-job-scheduler-0": [(card, 1024, 5)],
        "mxnet-job-server-0": [(card, 1024, 5)],
        "mxnet-job-worker-0": [(card, 4096, 20)],
    }
    assert card in {each["id"] for each in cards_of(cluster, V100)}


def test_a_deployment_for_hami_shares_a_card_with_a_pod_that_is_stuck(cluster, namespace):
    limits = {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000, "nvidia.com/gpucores": 30}
    template = pod("", looking(resources={"limits": limits}), annotations={"nvidia.com/use-gputype": "T4"})
    never = [{"name": "never", "configMap": {"name": "missing"}}]
    stuck = looking(resources={"limits": limits}, volumeMounts=[{"name": "never", "mountPath": "/never"}])
    cluster.create(pod("stuck", stuck, volumes=never, annotations=template["metadata"]["annotations"]), namespace)
    until(lambda: cluster.get("Pod", "stuck", namespace)["status"].get("startTime"), what="it to be admitted")
    cluster.create(deployment("hami", template, 2), namespace)

    running = until(lambda: len(found := in_phase(cluster, namespace, "Running")) == 2 and found)
    (card,) = cards_of(cluster, T4)
    for each in running:
        assert seen(cluster, each["metadata"]["name"], namespace) == [card["id"]]
        assert grants(each) == {"main": [(card["id"], 3000, 30)]}
    cluster.delete("Deployment", "hami", namespace, propagationPolicy="Orphan")


@pytest.mark.parametrize("placing", [{"nodeSelector": {"kubernetes.io/hostname": A100}}, {"nodeName": A100}], ids=str)
def test_each_container_of_a_pod_is_served_in_its_own_spelling(cluster, namespace, placing):
    """The sidecar and `main` fill one card, which the init container has to itself but for the sidecar."""
    asks = {
        "side": ({"aliyun.com/gpu-mem": 10}, "10240:0"),
        "setup": ({"drover.dev/card": 1, "drover.dev/card-memory": 70000}, "70000:0"),
        "main": ({"baidu.com/a100_80g_cgpu": 1, "baidu.com/a100_80g_cgpu_memory_percent": 80}, "64840:0"),
        "whole": ({"volcano.sh/gpu-number": 1}, ""),
        "slice": ({"nvidia.com/mig-2g.20gb": 1}, ""),
    }
    made = {name: container(name, TELL, resources={"limits": limits}) for name, (limits, _) in asks.items()}
    made["setup"]["command"][-1] = TELL.removesuffix(IDLE)
    init = [made.pop("side") | {"restartPolicy": "Always"}, made.pop("setup")]
    cluster.create(pod("p", *made.values(), initContainers=init, **placing), namespace)

    cards = {name: seen(cluster, "p", namespace, name) for name in asks}
    given = grants(cluster.get("Pod", "p", namespace))
    for name, (_, shares) in asks.items():
        log = cluster.log("p", namespace, name)
        assert f"shares {shares}\n" in log
        assert re.findall(r"UUID: (.*)\)", log)[-1:] == [card for card, *_ in given[name]]
    assert cards["side"] == cards["main"] != cards["whole"]


def test_no_container_is_left_running_without_what_it_asked_for(cluster, namespace):
    """Pods that name their node pass no scheduler. With the webhook away, they are not even respelt."""
    too_much = {"drover.dev/card": 1, "drover.dev/card-memory": 40000}
    cluster.create(pod("large", container(resources={"limits": too_much}), nodeName=V100), namespace)
    refused = cluster.pod_in_phase("large", namespace, "Failed")["status"]
    assert "needs 40000 MiB" in refused["message"]

    other_model = {"baidu.com/p4_cgpu_memory": 1}
    cluster.create(pod("stray", container(resources={"limits": other_model}), nodeName=V100), namespace)
    (event,) = until(lambda: cluster.list("Event", namespace, fields="reason=CardsNotServed"))
    assert "baidu.com/p4_cgpu_memory" in event["message"]
    until(lambda: not cluster.get("Pod", "stray", namespace), what="the pod to be evicted")


def test_churn_never_overbooks_a_card(cluster, namespace):
    assert churn(cluster, namespace, int(os.environ.get("DROVER_CHURN_PODS", "16"))) > 1
