"""Drains, by Drover and by kubectl, with the chart's own scheduler and operator."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import drover
from tests.cluster.door import QUEUE
from tests.harness.jobs import job, reaches, role
from tests.harness.waiting import until

SAVES = "trap 'sleep 3; echo saved; exit 0' TERM; echo ready; sleep 3600 & wait"


@pytest.fixture(autouse=True)
def _back_in_service(cluster, client):
    yield
    client.undrain("node1", "node2")
    cluster.patch("Node", "node1", {"spec": {"unschedulable": False}})


def graces(cluster, namespace):
    """Once both of the job's pods are told to stop."""

    def both():
        found = [pod["metadata"].get("deletionGracePeriodSeconds") for pod in cluster.list("Pod", namespace)]
        assert len(found) == 2
        assert all(found), found
        return found

    return until(both, timeout=40)


def test_a_gang_is_warned_and_moved_whole_with_its_grace_by_either_kind_of_drain(cluster, client, namespace, queue):
    client.create_queue(queue, checkpoint_grace=20)
    spec = {"runPolicy": {"backoffLimit": 0}}
    client.submit(job(annotations={QUEUE: queue}, spec=spec, Worker=role(SAVES, 2, gpus=5)))
    reaches(client, "train", "Running")

    said = cluster.drover("node", "drain", "node1", "--by", "2h", "--reason", "New firmware").stdout
    assert "node1 will be empty by" in said
    assert f"in 2h. It now runs {namespace}/train." in said
    assert (
        "with 20s to save its work: node1 is to be empty by" in reaches(client, "train", reason="Maintenance").message
    )
    until(
        lambda: any((each.about, each.reason) == ("pytorchjob/train", "Maintenance") for each in client.events("train"))
    )
    assert "DrainPlanned" in cluster.drover("top", "node").stdout
    client.undrain("node1")
    reaches(client, "train", "Running", reason=None)

    client.drain("node1", by="33s", reason="New firmware")
    assert graces(cluster, namespace) == [20, 20]
    moved = reaches(client, "train", "Restarting", reason="Maintenance")
    assert (moved.retries, moved.first_failure.cause) == (0, "Evicted")
    assert "was moved: node1 is to be empty by" in moved.message
    assert client.drains()[0].occupants == []

    client.drain("node1", by="now")
    (listed,) = json.loads(cluster.drover("node", "drains", "--wait", "--timeout=60", "-o", "json").stdout)
    assert (listed["node"], listed["state"]) == ("node1", "Drained")
    assert "node1 is no longer drained" in cluster.drover("node", "undrain", "node1").stdout
    reaches(client, "train", "Running", attempt=2)

    only_ours = f"--pod-selector=drover.dev/job-uid={moved.uid}"
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(graces, cluster, namespace)
        cluster.kubectl("drain", "node1", only_ours, "--delete-emptydir-data")
        assert seen.result() == [20, 20]
    evicted = reaches(client, "train", attempt=3)
    assert (evicted.retries, evicted.first_failure.cause) == (0, "Evicted")


def test_the_dry_run_knows_what_ends_in_time(client):
    client.drain("node1", "node2", by="2h", reason="New firmware")

    def forecast(**annotations):
        return client.preview(job(annotations=annotations, Worker=role(gpus=1)))[0]

    until(lambda: forecast().reason == "Maintenance")
    assert forecast().verdict == "Later"
    assert forecast(**{"drover.dev/time-limit": "1h"}).verdict == "Now"
    with pytest.raises(drover.TimedOut):
        client.wait_drained("node1", timeout=0)
    with pytest.raises(drover.NotFound, match="no node 'node9'"):
        client.undrain("node1", "node9")
    assert [each.state for each in client.drains()] == ["Planned", "Planned"]
