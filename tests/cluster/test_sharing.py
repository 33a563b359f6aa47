"""Lending, reclaim, reservations and others' gangs, with the chart's own scheduler and operator."""

import json

import pytest

from tests.cluster.door import QUEUE, template, thing
from tests.cluster.scheduling import Team
from tests.harness.jobs import job, reaches, role
from tests.harness.waiting import until

LENT = {"volcano.sh/preemptable": "true"}
SAVES = "trap 'sleep 2; echo saved > /dev/termination-log; exit 143' TERM; sleep 3600 & wait"


@pytest.fixture
def team(cluster, namespace):
    return Team(cluster, namespace)


def test_lent_cards_come_back_and_the_borrower_is_told_and_starts_again(client, team, queue):
    lender, borrower = f"{queue}-lender", f"{queue}-borrower"
    client.create_queue(lender, deserved={"gpu": 16})
    client.create_queue(borrower, deserved={"gpu": 2}, checkpoint_grace=20)
    client.submit(job(name="modest", annotations={QUEUE: borrower}, Worker=role(gpus=4)))
    assert "it would start now" in reaches(client, "modest", reason="Quota").message
    team.sentence("modest-worker-0", reason="Quota")
    client.delete("modest")
    client.submit(job(name="borrows", annotations={QUEUE: borrower, **LENT}, Worker=role(SAVES, gpus=4)))
    reaches(client, "borrows", "Running")

    client.submit(job(name="owner", annotations={QUEUE: lender}, Worker=role(replicas=2, gpus=8)))
    going = until(lambda: team.get("borrows-worker-0")["metadata"].get("deletionGracePeriodSeconds"))
    assert going == 20
    reaches(client, "owner", "Running")
    victim = reaches(client, "borrows", reason="Capacity")
    assert (victim.retries, victim.first_failure.cause) == (0, "Preempted")
    assert "was preempted by owner" in victim.first_failure.message
    until(lambda: client.queue(lender).allocated.get("nvidia.com/gpu") == "16")

    client.delete("owner")
    reaches(client, "borrows", "Running")


def test_an_elastic_job_shrinks_for_an_urgent_one_within_its_budget_and_grows_back(cluster, client, team):
    policy = {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 2}}
    client.submit(
        job(name="elastic", annotations=LENT, spec=policy, Worker=role(replicas=2, gpus=8, restart="OnFailure"))
    )
    until(lambda: [pod["status"]["phase"] for pod in cluster.list("Pod", team.namespace)] == ["Running"] * 2)
    first = team.get("elastic-worker-0")["metadata"]["uid"]
    spec = {"minAvailable": 2, "selector": {"matchLabels": {"training.kubeflow.org/job-name": "elastic"}}}
    cluster.create(thing("policy/v1", "PodDisruptionBudget", spec), team.namespace)
    until(lambda: team.get("work", "PodDisruptionBudget")["status"]["currentHealthy"] == 2)

    team.pod("urgent", 8, priorityClassName="high")
    assert "0 of 16 are free" in team.sentence("urgent")
    cluster.patch("PodDisruptionBudget", "work", {"spec": {"minAvailable": 1}}, team.namespace)
    team.bound("urgent")
    team.delete("urgent")
    until(lambda: team.nodes().keys() == {"elastic-worker-0", "elastic-worker-1"})
    assert team.get("elastic-worker-0")["metadata"]["uid"] == first


def test_room_is_kept_for_a_large_gang_and_only_what_ends_in_time_backfills(team):
    team.pod("running", 4, annotations={"drover.dev/time-limit": "1h"})
    team.bound("running")
    team.gang("large", 2, gpus=8)
    team.waits("large", "Capacity")
    team.pod("small", 1)
    assert "is expected to start by" in team.sentence("small", reason="Turn")
    team.pod("short", 1, annotations={"drover.dev/time-limit": "10m"})
    team.bound("short")
    ticket = json.loads(team.get("short")["metadata"]["annotations"]["drover.dev/ticket"])
    assert (ticket["version"], ticket["queue"], round(ticket["end"] - ticket["start"])) == (1, "default", 600)

    team.delete("running", "short")
    team.status("large", phase="Running")
    until(lambda: team.nodes().keys() == {"large-0", "large-1"})  # A pod that has ended may still be listed.


def test_a_podgroup_with_no_pods_is_let_in_once_its_queue_is_open(cluster, client, team, queue):
    def status():
        return {"running": 0, "allocated": {}} | cluster.get("Queue", queue)["status"]

    client.create_queue(queue, closed=True)
    team.group("empty", 1, queue=queue)
    team.waits("empty", "QueueClosed")
    team.status("empty", phase="Pending")
    client.set_queue(queue, closed=False)
    team.status("empty", phase="Inqueue")
    team.pod("member", group="empty")
    until(lambda: (status()["state"], status()["running"]) == ("Open", 1))
    client.set_queue(queue, closed=True)
    until(lambda: status()["state"] == "Closing")
    team.delete("member")
    until(lambda: (status()["state"], status()["allocated"]) == ("Closed", {}))


def test_other_ways_of_making_a_gang(cluster, team):
    team.group("plugin", 3, api="scheduling.x-k8s.io/v1alpha1")
    older = {"pod-group.scheduling.x-k8s.io/name": "older", "pod-group.scheduling.x-k8s.io/min-available": "3"}
    for index in range(3):
        team.pod(f"plugin-{index}", 8, labels={"scheduling.x-k8s.io/pod-group": "plugin"})
        team.pod(f"older-{index}", 8, labels=older)
    spec = {"parallelism": 3, "template": template(gpus=8, restartPolicy="Never", schedulerName="volcano")}
    cluster.create(thing("batch/v1", "Job", spec, {"scheduling.volcano.sh/group-min-member": "3"}), team.namespace)

    def names():
        found = [pod["metadata"]["name"] for pod in cluster.list("Pod", team.namespace)]
        return found if len(found) == 9 else None

    for name in until(names):
        until(lambda name=name: team.sentence(name).startswith("Needs 24 cards"))
    cluster.kubectl("delete", "-n", team.namespace, "jobs.batch", "work")

    plugin = ("-n", team.namespace, "podgroups.scheduling.x-k8s.io", "plugin")
    cluster.kubectl("patch", *plugin, "--type=merge", "-p", '{"spec": {"minMember": 2}}')
    until(lambda: cluster.kubectl("get", *plugin, "-o", "jsonpath={.status.phase}").stdout == "Running")
    assert team.nodes().keys() == {"plugin-0", "plugin-1"}
