"""The chart's values for the agent, on a cluster that is started with them."""

import pytest
import yaml

from drover.bundled import CHART
from tests.cluster.cards import looking, seen
from tests.harness.cluster import Cluster
from tests.harness.manifests import IDLE, pod
from tests.harness.waiting import until

pytestmark = pytest.mark.own_cluster

VALUES = ("memoryUnit=MiB", "core=80", "gpuTypes={h200}", "memQuotaEnvName=MY_MEMORY", "xids.13=Drain")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    own = Cluster(tmp_path_factory.mktemp("settings"))
    try:
        own.up("--node=h200:8", "--node=t4", *(f"--set=agent.{value}" for value in VALUES))
        yield own
    finally:
        own.drover("cluster", "down", "--purge")


def amount(cluster, node, resource):
    return cluster.get("Node", node)["status"]["allocatable"].get(resource)


def test_mib_units_on_eight_of_the_largest_cards(cluster, namespace):
    until(lambda: amount(cluster, "node1", "baidu.com/h200_cgpu_core") == "640")
    assert amount(cluster, "node1", "baidu.com/h200_cgpu_memory") == str(8 * 143_156)
    limits = {"baidu.com/h200_cgpu_memory": 100_000}
    cluster.create(pod("p", looking(resources={"limits": limits}, then=f"echo $MY_MEMORY; {IDLE}")), namespace)
    assert len(seen(cluster, "p", namespace)) == 1
    until(lambda: cluster.log("p", namespace).endswith("\n100000\n"), what="the share in the variable")


def test_other_models_are_not_served(cluster):
    assert amount(cluster, "node2", "nvidia.com/gpu") is None
    assert "t4 cards are not served" in cluster.get("NodeCards", "node2")["status"]["notes"][0]
    assert "node2: Its t4 cards are not served" in cluster.drover("top", "node").stderr


def test_the_table_of_xids(cluster):
    cluster.drover("cluster", "fault", "node1", 0, "xid=13")
    until(lambda: amount(cluster, "node1", "nvidia.com/gpu") == "7")


@pytest.mark.parametrize(
    ("values", "tenants"),
    [
        ("scheduler.enabled=false", 1),
        ("scheduler.enabled=false,agent.sharing=true", 20),
        ("scheduler.enabled=false,extender.enabled=true", 20),
        ("agent.sharing=false", 1),
    ],
)
def test_cards_are_shared_only_where_something_keeps_the_uses_apart(cluster, values, tenants):
    made = cluster.run(
        "helm", "template", CHART, "--kube-version=1.34.0", "-s", "templates/agent.yaml", "--set", values
    )
    (agents,) = (each for each in yaml.safe_load_all(made.stdout) if each["kind"] == "DaemonSet")
    assert f"--tenants={tenants}" in agents["spec"]["template"]["spec"]["containers"][0]["args"]
