"""The scheduler that the chart installs, with bare pods and PodGroups."""

import pytest

from tests.cluster.scheduling import Team
from tests.harness.ties import REQUIRED, apart, near, term
from tests.harness.waiting import until

HOSTNAME = "kubernetes.io/hostname"


@pytest.fixture
def team(cluster, namespace):
    return Team(cluster, namespace)


def on(operator, node):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOSTNAME, "operator": operator, "values": [node]}]}]}


def test_of_two_gangs_that_each_need_the_whole_cluster_one_runs_and_then_the_other(cluster, team):
    for name in "ab":
        team.group(name, 2)
    for name in ("a-0", "b-0", "a-1", "b-1"):  # One pod at a time, each would get half.
        team.pod(name, 8, group=name[0])

    sentence = "Needs 16 cards (2 pods of 8 nvidia.com/gpu); 0 of 16 are free."
    assert team.waits("b", "Capacity") == team.sentence("b-0") == sentence
    told = team.get("b", "PodGroup")["metadata"]["resourceVersion"]
    team.status("a", phase="Running", running=2)
    assert team.nodes().keys() == {"a-0", "a-1"}
    assert len(team.cards("a-0") | team.cards("a-1")) == 16
    assert team.get("b", "PodGroup")["metadata"]["resourceVersion"] == told

    team.delete("a-0")
    until(lambda: not team.get("a-0"))
    team.status("a", phase="Unknown")
    assert team.nodes().keys() == {"a-1"}
    team.delete("a-1")
    team.status("b", phase="Running", running=2)
    assert not team.condition("b", "Unschedulable", kind="PodGroup")
    until(lambda: sorted(team.events("b-0")) == ["FailedScheduling", "Scheduled"])


def test_a_gang_waits_for_its_group_and_its_members_and_a_replacement_starts_alone(team):
    team.group("empty", 2)
    team.status("empty", phase="Inqueue")

    team.pod("job-0", group="job")
    assert team.sentence("job-0").startswith("The PodGroup job does not exist.")
    team.pod("job-1", group="job")
    team.group("job", 2)
    team.bound("job-0"), team.bound("job-1")

    team.delete("job-1")
    team.pod("replacement", group="job")
    team.bound("replacement")


def test_selectors_affinity_and_taints(cluster, team):
    taint = f"{team.namespace}=yes:NoSchedule"
    cluster.kubectl("taint", "node", "node2", taint)
    try:
        tolerations = [{"key": team.namespace, "operator": "Exists"}]
        team.pod("selected", nodeSelector={HOSTNAME: "node1"})
        team.pod("tolerant", affinity={"nodeAffinity": {REQUIRED: on("NotIn", "node1")}}, tolerations=tolerations)
        team.pod("barred", nodeSelector={HOSTNAME: "node2"})
        assert (team.bound("selected"), team.bound("tolerant")) == ("node1", "node2")
        assert team.sentence("barred").startswith(
            f"Needs a node that it may use, but 1 node does not match its nodeSelector {HOSTNAME}=node2, "
            f"1 node has the untolerated taint {taint}."
        )
    finally:
        cluster.kubectl("taint", "node", "node2", f"{taint}-")
    assert team.bound("barred") == "node2"


def test_a_gang_with_anti_affinity_waits_for_a_node_for_each_pod(team):
    labels = {"app": "train"}
    team.pod("theirs", schedulerName="default-scheduler", **apart(term(HOSTNAME, labels)))
    team.bound("theirs")
    team.group("job", 2)
    for name in ("job-0", "job-1"):
        team.pod(name, 1, group="job", labels=labels, **apart(term(HOSTNAME, labels)))
    assert f"another pod's anti-affinity by {HOSTNAME} rules out 1" in team.waits("job", "Constraint")
    team.delete("theirs")
    assert team.bound("job-0") != team.bound("job-1")


def test_a_gang_with_affinity_passes_over_the_fuller_node_that_cannot_hold_it(team):
    labels = {"app": "train"}
    team.pod("first", 4)
    fuller = team.bound("first")
    team.group("job", 2)
    for name in ("job-0", "job-1"):
        team.pod(name, 3, group="job", labels=labels, **near(term(HOSTNAME, labels)))
    assert team.bound("job-0") == team.bound("job-1") != fuller


@pytest.mark.usefixtures("unrouted")
def test_pods_that_others_bound_are_counted(cluster, team):
    team.pod("theirs", 5, schedulerName="default-scheduler")
    taken = team.bound("theirs")
    team.pod("whole", 8)
    team.pod("rest", 3)
    team.pod("late", 1)
    assert team.bound("whole") != taken == team.bound("rest")
    assert team.sentence("late").endswith("0 of 16 are free.")
    for name in ("theirs", "rest"):
        cluster.pod_in_phase(name, team.namespace, "Running")
    until(lambda: "drover.dev/cards" in team.get("theirs")["metadata"].get("annotations", {}))
    assert len(team.cards("theirs") | team.cards("rest")) == 8


def test_pods_that_cannot_be_placed_say_why_and_hold_up_nobody(cluster, team):
    team.group("vast", 2**31 - 1)
    team.pod("member", group="vast")
    team.pod("huge", resources={"requests": {"memory": "8E"}})
    team.pod("unreadable", resources={"requests": {"cpu": "1e200"}})
    team.pod("dynamic", resourceClaims=[{"name": "card", "resourceClaimName": "card"}])
    team.pod("gated", schedulingGates=[{"name": "example.com/hold"}])
    team.pod("plain")

    team.bound("plain")
    assert "of memory; no node has more than" in team.sentence("huge")
    assert "cannot be read" in team.sentence("unreadable")
    if "resourceClaims" in cluster.get("Pod", "dynamic", team.namespace)["spec"]:  # Before 1.34 the field is dropped.
        assert "which Drover does not support yet" in team.sentence("dynamic")
    assert team.condition("gated", "PodScheduled", "False")["reason"] == "SchedulingGated"
    cluster.patch("Pod", "gated", {"spec": {"schedulingGates": None}}, team.namespace)
    team.bound("gated")
    assert team.waits("vast", "Incomplete") == "Needs 2147483647 pods to start, and has 1."


def test_a_pod_waits_for_its_claim_and_follows_its_volume(cluster, team):
    team.pod("reader", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    assert team.sentence("reader").startswith("Pod reader mounts the claim data, which does not exist.")

    name, storage = team.namespace, {"storage": "1Mi"}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = {"capacity": storage, "hostPath": {"path": "/tmp"}, "nodeAffinity": {"required": on("In", "node2")}}
    volume["claimRef"] = {"namespace": team.namespace, "name": "data"}
    claim = {"resources": {"requests": storage}}
    cluster.create(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": common | volume}
    )
    try:
        until(lambda: cluster.get("PersistentVolume", name)["status"]["phase"] == "Available")
        cluster.create(
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": common | claim},
            team.namespace,
        )
        assert team.bound("reader") == "node2"
    finally:
        cluster.delete("PersistentVolume", name)
