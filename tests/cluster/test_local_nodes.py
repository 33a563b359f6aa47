"""A node's power and its cable."""

import json
import signal

from tests.harness.manifests import container, pod
from tests.harness.waiting import until


def states(cluster):
    return json.loads(cluster.drover("cluster", "status", "-o", "json").stdout)["node_states"]


def test_a_cut_node_runs_on_and_a_stopped_one_does_not(cluster, namespace):
    made = cluster.create(pod("witness", container(), nodeName="node2", restartPolicy="Always"), namespace)
    cluster.pod_in_phase("witness", namespace, "Running")
    first, boot = cluster.processes(made)[0], cluster.get("Node", "node2")["status"]["nodeInfo"]["bootID"]
    reach = ("exec", "-n", namespace, "witness", "--", "true")

    with cluster.node_down("node2"):
        assert not first.state
        assert {each.node for each in cluster.processes()} == {None, "node1"}
        assert sum(each.command[0] == "kubelet" for each in cluster.processes()) == 1
        assert states(cluster) == {"node1": "On", "node2": "Off"}
        assert "node2 (v100-32g:8, off)" in cluster.drover("cluster", "status").stdout
        for command in (("node", "cut", "node2"), ("restart", "node2/kubelet")):
            refused = cluster.drover("cluster", *command, check=False)
            assert (refused.returncode, "drover cluster node start node2" in refused.stderr) == (73, True)
    assert cluster.get("Node", "node2")["status"]["nodeInfo"]["bootID"] != boot
    until(lambda: cluster.kubectl(*reach), what="the pod to run again")

    second = cluster.processes(made)[0]
    cluster.node("cut", "node2")
    try:
        status = json.loads(cluster.drover("cluster", "status", "-o", "json").stdout)
        assert status["node_states"]["node2"] == "Cut"
        assert {each["name"] for each in status["programs"] if not each["serving"]} == {
            "node2/kubelet",
            "node2/kube-proxy",
        }
    finally:
        cluster.drover("cluster", "up")
    assert second.state
    until(lambda: cluster.kubectl(*reach), what="the pod to be reached again")

    assert second in cluster.signal(made, signal.SIGKILL)
    until(lambda: not second.state)
    assert "node1, node2" in cluster.drover("cluster", "node", "stop", "node9", check=False).stderr
