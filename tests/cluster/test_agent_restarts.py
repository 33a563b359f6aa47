"""Neither the agent's restart nor the kubelet's costs a running pod anything."""

import os
import signal

import pytest

from tests.cluster.cards import (
    SYSTEM,
    agent_pod,
    annotated,
    annotation,
    cards_of,
    holders,
    in_agent,
    looking,
    process_of,
    seen,
    uuids_in,
)
from tests.harness.manifests import pod
from tests.harness.waiting import until

NODE = "node1"


@pytest.fixture
def survives(cluster, namespace):
    """Starts a pod, and gives a check that it still runs on its cards and that they are still known to be taken."""
    # A kubelet that restarts admits the finished init container again, which fails the pod if the plugin is late.
    init = [looking("setup", 2, then="")]
    cluster.create(pod("running", looking(gpus=2), initContainers=init, nodeName=NODE), namespace)
    share = {"resources": {"limits": {"baidu.com/v100_cgpu_core": 60, "baidu.com/v100_cgpu_memory": 2}}}
    cluster.create(pod("share", looking(**share), nodeName=NODE), namespace)
    cards, (shared_card,) = seen(cluster, "running", namespace), seen(cluster, "share", namespace)

    def check():
        taken = [card for card in cards_of(cluster, NODE) if card["id"] in cards]
        cluster.create(pod("next", looking(gpus=2), nodeName=NODE, annotations=annotation(main=taken)), namespace)
        others = seen(cluster, "next", namespace)
        assert len(set(others) - {*cards, shared_card}) == 2

        running = cluster.get("Pod", "running", namespace)
        assert running["status"]["phase"] == "Running"
        assert annotated(running)["main"] == cards
        assert uuids_in(cluster.kubectl("exec", "-n", namespace, "running", "--", "nvidia-smi", "-L").stdout) == cards
        until(lambda: holders(cluster, NODE).keys() == {*cards, *others, shared_card}, what="the holders to show")
        (load,) = cluster.get("NodeCards", NODE)["status"]["shares"][shared_card].values()
        assert load == {"memoryMib": 2048, "compute": 60, "tenants": 1}
        assert cluster.get("Pod", "share", namespace)["status"]["phase"] == "Running"

    return check


def agent_status(cluster):
    (status,) = agent_pod(cluster, NODE)["status"].get("containerStatuses", [{}])
    return status


def wait_for_another_agent(cluster, before):
    until(lambda: (now := agent_status(cluster)).get("ready") and now["containerID"] != before, what="a new agent")


def test_the_agent_is_killed(cluster, survives):
    before = agent_status(cluster)["containerID"]
    os.kill(process_of(agent_pod(cluster, NODE)), signal.SIGKILL)
    wait_for_another_agent(cluster, before)
    survives()


def test_the_agent_is_replaced_and_finds_its_ledger_corrupt(cluster, survives):
    before = agent_status(cluster)["containerID"]
    in_agent(cluster, NODE, "truncate", "--size=20", "/var/lib/drover/ledger.json")
    cluster.delete("Pod", agent_pod(cluster, NODE)["metadata"]["name"], SYSTEM, gracePeriodSeconds=0)
    wait_for_another_agent(cluster, before)
    assert "ledger is unreadable" in cluster.log(agent_pod(cluster, NODE)["metadata"]["name"], SYSTEM)
    survives()


def test_the_kubelet_restarts(cluster, survives):
    before = agent_status(cluster)["containerID"]
    cluster.drover("cluster", "restart", f"{NODE}/kubelet")
    survives()
    until(lambda: agent_status(cluster)["ready"], what="the agent to show as ready")
    assert agent_status(cluster)["containerID"] == before
    until(lambda: cluster.get("Node", NODE)["status"]["allocatable"]["nvidia.com/gpu"] == "8", what="the node's cards")
