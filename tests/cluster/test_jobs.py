"""A job's whole way through the operator, the scheduler and the agents."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from kubeflow.training import TrainingClient

from tests.cluster.cards import SYSTEM, annotated, process_of, uuids_in
from tests.harness.cluster import HOST_IMAGE
from tests.harness.jobs import GATED, job, open_gate, reaches, role
from tests.harness.manifests import pod
from tests.harness.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_demo_trains_across_two_nodes(cluster, namespace):
    done = cluster.drover("submit", "-n", namespace, "-f", EXAMPLES / "pytorch-ddp.yaml", "--follow", timeout=240)

    assert done.stderr.endswith("ddp: Succeeded: master-0 succeeded.\n")
    for replica in ("master-0", "worker-0"):
        losses = [float(loss) for loss in re.findall(rf"^\[{replica}\] epoch +\d+  loss (\S+)$", done.stdout, re.M)]
        assert len(losses) == 10
        assert losses[-1] < losses[0] / 4
    # Each rank saw half of the data, so their weights can agree only if gradients crossed the network.
    [first, second] = re.findall(r"weights sum to (\S+)", done.stdout)
    assert first == second
    replicas = json.loads(cluster.drover("get", "ddp", "-n", namespace, "-o", "json").stdout)["replicas"]
    assert {replica["node"] for replica in replicas} == {"node1", "node2"}
    assert len({card["id"] for replica in replicas for card in replica["cards"]}) == 16
    assert uuids_in(done.stdout) == sorted(replica["cards"][0]["id"] for replica in replicas)


def test_kubeflows_own_client_creates_a_job_waits_for_it_and_reads_its_logs(cluster, namespace):
    def train():
        import os

        print(f"rank {os.environ['RANK']} of {os.environ['WORLD_SIZE']} through {os.environ['MASTER_ADDR']}")

    kubeflow = TrainingClient(config_file=cluster.kubeconfig, namespace=namespace)
    kubeflow.create_job(
        name="sdk",
        train_func=train,
        base_image=HOST_IMAGE,
        num_workers=2,
        num_procs_per_worker=1,
        resources_per_worker={"gpu": 1},
    )
    ended = kubeflow.wait_for_job_conditions("sdk", polling_interval=0.5, wait_timeout=180)

    assert [(each.type, each.status) for each in ended.status.conditions] == [
        ("Created", "True"),
        ("Running", "False"),
        ("Succeeded", "True"),
    ]
    assert ended.status.completion_time >= ended.status.start_time
    assert {name: each.succeeded for name, each in ended.status.replica_statuses.items()} == {"Master": 1, "Worker": 1}
    logs, _ = kubeflow.get_job_logs("sdk")
    assert "rank 0 of 2 through sdk-master-0" in logs["sdk-master-0"]
    assert re.search(r"sdk +Succeeded", cluster.kubectl("get", "pytorchjobs", "-n", namespace).stdout)

    kubeflow.delete_job("sdk")
    until(
        lambda: not cluster.list("Pod", namespace) and not cluster.list("Service", namespace), what="its children to go"
    )


def test_of_two_jobs_that_each_need_the_whole_cluster_one_waits_whole_and_says_why(cluster, namespace, client):
    client.submit(*(job("JAXJob", name, Worker=role(GATED, 2, gpus=8)) for name in ("one", "two")))
    running = until(lambda: next((each.name for each in client.list() if each.state == "Running"), None))
    other = {"one": "two", "two": "one"}[running]

    waiting = reaches(client, other, "Pending", reason="Capacity")
    assert "16" in waiting.message
    assert [replica.node for replica in waiting.replicas] == [None, None]
    assert waiting.message in cluster.kubectl("get", "jaxjob", other, "-n", namespace, "-o", "wide").stdout
    assert {holder.job for node in client.nodes() for card in node.cards for holder in card.holders} == {running}

    open_gate(cluster, client.get(running))
    reaches(client, other, "Running")
    assert client.get(running).state == "Succeeded"


def test_killing_every_component_in_mid_job_loses_nothing(cluster, namespace, client):
    counted = f'echo "attempt $DROVER_ATTEMPT"; [ $DROVER_ATTEMPT = 1 ] && exit 137; {GATED}'
    client.submit(job("JAXJob", Worker=role(counted, 2, gpus=8, restart="ExitCode"), spec={"backoffLimit": 1}))
    before = reaches(client, "train", "Running", attempt=2)
    client.submit(job("JAXJob", "next", Worker=role("nvidia-smi -L", 2, gpus=8)))
    pods = {
        each["metadata"]["name"]: each["metadata"]["uid"]
        for each in cluster.list("Pod", namespace)
        if "train" in each["metadata"]["name"]
    }

    for component in cluster.list("Pod", SYSTEM):
        os.kill(process_of(component), signal.SIGKILL)
    open_gate(cluster, before)  # It ends while nobody is looking.

    after = reaches(client, "train", "Succeeded", timeout=150)
    assert (after.attempt, after.retries) == (2, 1)
    assert {name: cluster.get("Pod", name, namespace)["metadata"]["uid"] for name in pods} == pods
    following = reaches(client, "next", "Succeeded", timeout=150)
    assert following.retries == 0
    for replica in following.replicas:
        assert (
            uuids_in(cluster.log(replica.pod, namespace))
            == annotated(cluster.get("Pod", replica.pod, namespace))["jax"]
        )


@pytest.mark.usefixtures("unrouted")
def test_a_pod_that_the_kubelet_refuses_is_replaced_without_spending_a_retry(cluster, namespace, client):
    cluster.create(pod("in-the-way", role(gpus=8)["template"]["spec"]["containers"][0], nodeName="node1"), namespace)
    cluster.pod_in_phase("in-the-way", namespace, "Running")
    client.submit(job(Master=role("true", gpus=1, pod={"nodeName": "node1"}), spec={"backoffLimit": 0}))
    assert until(lambda: client.get("train").first_failure).cause == "Refused"

    cluster.delete("Pod", "in-the-way", namespace)
    ended = reaches(client, "train", "Succeeded")
    assert (ended.retries, ended.attempt) == (0, 1)


def test_an_ended_job_frees_its_cards_and_keeps_its_logs(cluster, namespace, client):
    server = role("echo serving; trap 'exit 143' TERM; sleep 3600 & wait", gpus=8)
    client.submit(job("TFJob", PS=server, Worker=role(f"echo trained; {GATED}", gpus=8)))
    open_gate(cluster, reaches(client, "train", "Running"))
    reaches(client, "train", "Succeeded")

    until(lambda: [node.free for node in client.nodes()] == [8, 8], what="the cards to be free")
    assert sorted((line.replica, line.text) for line in client.logs("train")) == [
        ("ps-0", "serving"),
        ("worker-0", "trained"),
    ]
    assert [replica.state for replica in client.get("train").replicas] == ["Stopped", "Succeeded"]
    assert not cluster.list("PodGroup", namespace)


def test_a_worker_still_runs_when_its_master_is_done_before_it_starts(client):
    client.submit(job(Master=role("echo $RANK"), Worker=role("echo $RANK")))
    assert sorted(line.text for line in client.logs("train", follow=True)) == ["0", "1"]
    assert client.get("train").state == "Succeeded"


def test_awkward_names_resolve(client):
    names = ["3d.model-v1.2", "a" * 65, "7"]
    script = (
        f"until getent hosts $COORDINATOR_ADDRESS && getent hosts $(hostname); do sleep 0.2; done; echo found; {GATED}"
    )
    client.submit(*(job("JAXJob", name, Worker=role(script, 2)) for name in names))
    for name in names:
        until(lambda name=name: [line.text for line in client.logs(name)].count("found") == 2, what=name)


def test_suspend_resume_scale_and_time_to_live(cluster, namespace, client):
    spec = {
        "elasticPolicy": {"minReplicas": 1, "maxReplicas": 3},
        "runPolicy": {"suspend": True, "ttlSecondsAfterFinished": 0},
    }
    client.submit(job(Worker=role(GATED), spec=spec))
    assert reaches(client, "train", "Suspended").replicas == []

    cluster.patch("PyTorchJob", "train", {"spec": {"runPolicy": {"suspend": False}}}, namespace)
    reaches(client, "train", "Running")
    first = cluster.get("Pod", "train-worker-0", namespace)["metadata"]["uid"]
    for size in (3, 1):
        cluster.kubectl("scale", "-n", namespace, "pytorchjob/train", f"--replicas={size}")
        until(lambda size=size: [each.state for each in client.get("train").replicas] == ["Running"] * size)
        until(lambda size=size: len(cluster.list("Service", namespace)) == size)
    assert cluster.get("Pod", "train-worker-0", namespace)["metadata"]["uid"] == first
    conditions = cluster.get("PyTorchJob", "train", namespace)["status"]["conditions"]
    assert [(each["type"], each["reason"]) for each in conditions][1:] == [
        ("Suspended", "PyTorchJobResumed"),
        ("Running", "PyTorchJobRunning"),
    ]

    changes = client.watch("train")
    running = next(changes)
    open_gate(cluster, client.get(running))
    assert [*changes][-1].state == "Succeeded"
    until(lambda: client.list() == [], what="the job to expire")


def test_a_deleted_service_comes_back_and_a_name_can_be_used_again_at_once(cluster, namespace, client):
    client.submit(job(Master=role()))
    reaches(client, "train", "Running")
    old = cluster.get("Service", "train-master-0", namespace)["metadata"]["uid"]
    cluster.delete("Service", "train-master-0", namespace)
    until(lambda: (new := cluster.get("Service", "train-master-0", namespace)) and new["metadata"]["uid"] != old)

    client.delete("train")
    client.submit(job(Master=role("echo second")))
    assert [line.text for line in client.logs("train", follow=True)] == ["second"]


def test_values_and_arguments_arrive_byte_for_byte(client):
    text = "a,b=c \"d\" 'e' \\f “g”\n h"
    show = ["python", "-c", "import os, sys; print(ascii([os.environ['VALUE'], sys.argv[1]]))", text]
    client.submit(job(Master=role(command=show, env=[{"name": "VALUE", "value": text}])))
    assert [line.text for line in client.logs("train", follow=True)] == [ascii([text, text])]
