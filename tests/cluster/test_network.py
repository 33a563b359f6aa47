"""A job's rule for the network, through the operator and its PodGroup to the scheduler."""

from tests.harness.jobs import job, reaches, role


def hypernode(name, tier, kind, selector):
    spec = {"tier": tier, "members": [{"type": kind, "selector": selector}]}
    return {"apiVersion": "topology.volcano.sh/v1alpha1", "kind": "HyperNode", "metadata": {"name": name}, "spec": spec}


def test_a_job_waits_until_one_hypernode_holds_it(cluster, namespace, client, request):
    request.addfinalizer(lambda: cluster.kubectl("delete", "hypernodes", "left", "right", "spine"))
    cluster.create(hypernode("left", 1, "Node", {"exactMatch": {"name": "node1"}}))
    cluster.create(hypernode("right", 1, "Node", {"labelMatch": {"matchLabels": {"kubernetes.io/hostname": "node2"}}}))
    cluster.create(hypernode("spine", 2, "HyperNode", {"regexMatch": {"pattern": "^(left|right)$"}}))
    rule = {"volcano.sh/network-topology-highest-tier": "1"}
    cluster.create(job(Master=role(gpus=8), Worker=role(gpus=1), annotations=rule), namespace)

    message = reaches(client, "train", reason="NeverFits").message
    assert "Needs 2 pods within one tier-1 HyperNode; none has room for more than 1, even when empty." in message
    cluster.patch("HyperNode", "spine", {"spec": {"tierName": "hall"}})
    cluster.patch("PyTorchJob", "train", {"metadata": {"annotations": dict.fromkeys(rule, "hall")}}, namespace)
    assert {replica.node for replica in reaches(client, "train", "Running").replicas} == {"node1", "node2"}
