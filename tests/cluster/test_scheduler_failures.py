"""`drover scheduler` run by itself under a name of its own, so that a test can kill it or refuse its writes."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from drover.objects.meta import timestamp
from tests.cluster.scheduling import Process, Team, bare_node
from tests.harness import manifests
from tests.harness.jobs import job, reaches, role
from tests.harness.waiting import until


@pytest.fixture
def team(cluster, namespace):
    return Team(cluster, namespace, scheduler=namespace)


@pytest.fixture
def scheduler(cluster, team):
    process = Process(cluster, team.scheduler)
    yield process
    process.stop()


@contextmanager
def binding_refused(team, pod):
    """The API server refuses to bind that pod, which must exist and wait."""
    cluster, name = team.cluster, team.namespace
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [
                {"expression": f"request.namespace != '{name}' || request.name != '{pod}'", "message": "not today"}
            ],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]},
    }

    def refused():
        path = f"/api/v1/namespaces/{name}/pods/{pod}/binding?dryRun=All"
        binding = f'{{"metadata": {{"name": "{pod}"}}, "target": {{"name": "node1"}}}}'
        return "not today" in cluster.kubectl("create", "--raw", path, "-f", "-", stdin=binding, check=False).stderr

    for kind, spec in specs.items():
        api_version = "admissionregistration.k8s.io/v1"
        cluster.create({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    try:
        until(refused)
        yield
    finally:
        for kind in specs:
            cluster.delete(kind, name)
    until(lambda: not refused())


def test_killed_half_way_through_a_gang_it_finishes_that_gang_first(team, scheduler):
    team.group("older", 1)
    team.gang("half", 2, gpus=8)
    with binding_refused(team, "half-1"):
        scheduler.start()
        assert "not today" in team.waits("half", "BindFailed")
        team.bound("half-0")
        scheduler.kill()
    team.pod("older-0", 8, group="older")

    scheduler.start()
    team.status("half", phase="Running", running=2)
    assert len(team.cards("half-0") | team.cards("half-1")) == 16
    team.waits("older", "Capacity")


def test_a_gang_that_stays_partly_bound_is_released(cluster, team, scheduler):
    team.gang("half", 2)
    cluster.patch("Pod", "half-0", {"metadata": {"finalizers": ["example.com/keep"]}}, team.namespace)
    try:
        with binding_refused(team, "half-1"):
            scheduler.start("--release-after", "1")
            until(lambda: team.get("half-0")["metadata"].get("deletionTimestamp"))
        assert team.condition("half-0", "DisruptionTarget")["reason"] == "GangReleased"
        assert "half-1" not in team.nodes()
    finally:
        cluster.patch("Pod", "half-0", {"metadata": {"finalizers": None}}, team.namespace)

    team.pod("again", group="half")
    team.bound("again"), team.bound("half-1")


def test_a_gang_that_ran_whole_is_not_released_even_by_the_next_leader(team, scheduler):
    team.gang("ran", 2)
    scheduler.start("--release-after", "1")
    team.status("ran", phase="Running")
    scheduler.kill()
    team.delete("ran-1")
    team.pod("too-large", 16, group="ran")
    # This one never was whole. Once it has been released, the other would have been too.
    team.group("never", 2)
    team.pod("never-0", group="never", nodeName="node1")

    scheduler.start("--release-after", "1")
    team.waits("ran", "NeverFits")
    until(lambda: not team.get("never-0"))
    assert "deletionTimestamp" not in team.get("ran-0")["metadata"]


def test_a_node_with_no_agent_is_scheduled_by_its_allocatable(cluster, team, scheduler):
    with bare_node(cluster, team.namespace, gpus=4) as name:
        for pod in ("first", "second"):
            team.pod(pod, 3, nodeSelector={"test": name}, tolerations=[{"operator": "Exists"}])
        scheduler.start()
        assert team.bound("first") == name
        assert "drover.dev/cards" not in team.get("first")["metadata"].get("annotations", {})
        assert "; 1 of 4 is free on the 1 node that it may use" in team.sentence("second")
        team.delete("second")


def test_a_job_that_loses_a_node_holds_nothing_until_it_can_be_whole_again(cluster, client, team, scheduler):
    anywhere = {"tolerations": [{"operator": "Exists"}], "schedulerName": team.scheduler}
    scheduler.start("--mend-within", "1")
    with bare_node(cluster, f"{team.namespace}-lost", gpus=8):
        client.submit(job(Worker=role(replicas=3, gpus=8, pod=anywhere)))
        until(lambda: len(team.nodes()) == 3)
    assert reaches(client, "train", reason="NeverFits").retries == 0
    until(lambda: not team.nodes())
    with bare_node(cluster, f"{team.namespace}-new", gpus=8):
        until(lambda: len(team.nodes()) == 3)
        client.delete("train")


def test_the_next_leader_holds_a_preemptors_room_and_finishes_an_eviction(cluster, team, scheduler):
    lent = {"volcano.sh/preemptable": "true"}
    # With no kubelet to stop it, the victim is there for as long as the test likes.
    with bare_node(cluster, team.namespace, gpus=8) as name:
        there = {"nodeSelector": {"test": name}, "tolerations": [{"operator": "Exists"}]}
        team.pod("victim", 6, annotations=lent, **there)
        team.pod("marked", annotations=lent, **there)
        scheduler.start()
        team.bound("victim"), team.bound("marked")
        team.pod("urgent", 8, priorityClassName="high", **there)
        until(lambda: team.get("victim")["metadata"].get("deletionTimestamp"))
        assert team.get("urgent")["status"]["nominatedNodeName"] == name
        scheduler.kill()
        mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        mark["lastTransitionTime"] = timestamp(datetime.now(UTC))  # Kubernetes takes an older mark away.
        status = json.dumps({"status": {"conditions": [mark]}})
        cluster.kubectl("patch", "pod", "marked", "-n", team.namespace, "--subresource=status", "-p", status)
        team.pod("sneak", 2, priorityClassName="high", **there)

        scheduler.start()
        until(lambda: team.get("marked")["metadata"].get("deletionTimestamp"))
        assert "0 of 8 are free" in team.sentence("sneak")
        cluster.kubectl("delete", "pod", "victim", "-n", team.namespace, "--force")
        assert team.bound("urgent") == name
        team.delete("sneak")


def test_a_deployments_pod_is_moved_to_clear_a_node(cluster, team, scheduler):
    team.pod("fixed", 2, nodeSelector={"kubernetes.io/hostname": "node1"})
    team.pod("filler", 6, nodeSelector={"kubernetes.io/hostname": "node1"})
    scheduler.start("--defragment")
    team.bound("fixed"), team.bound("filler")
    lent = {"volcano.sh/preemptable": "true"}
    like = manifests.pod("", manifests.container(gpus=1), annotations=lent, schedulerName=team.scheduler)
    cluster.create(manifests.deployment("movable", like), team.namespace)
    until(lambda: "node2" in team.nodes().values())
    team.delete("filler")
    until(lambda: not team.get("filler"))

    team.pod("whole", 8)
    assert team.bound("whole") == "node2"
    until(lambda: sorted(team.nodes().values()) == ["node1", "node1", "node2"])
    cluster.delete("Deployment", "movable", team.namespace)
