"""Failures, made to happen for real. tests/operator covers every cell of the table, and their combinations."""

import json
import re
from datetime import datetime
from pathlib import Path

import pytest

from tests.harness.jobs import job, reaches, role
from tests.harness.manifests import container, pod
from tests.harness.waiting import until
from tests.operator.world import documented_outcomes

OUTCOMES = documented_outcomes(Path(__file__).parents[2] / "docs/failures.md")
POLICIES = ("Never", "ExitCode", "OnFailure")
ON_DEMAND = (
    "echo attempt $DROVER_ATTEMPT; trap 'exit 0' TERM; "
    "until [ -s /tmp/exit ]; do sleep 0.2; done; exit $(cat /tmp/exit)"
)


def exits(code):
    return lambda cluster, namespace, name: cluster.kubectl(
        "exec", "-n", namespace, name, "--", "sh", "-c", f"echo {code} >/tmp/exit", check=False
    )


def evict(cluster, namespace, name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    cluster.api.request("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", body=eviction, serialize=False)


def outlive(cluster, namespace, name):
    cluster.patch("Pod", name, {"spec": {"activeDeadlineSeconds": 2}}, namespace)


def remove(cluster, namespace, name):
    cluster.delete("Pod", name, namespace, gracePeriodSeconds=0)


@pytest.mark.parametrize(
    ("row", "happen"),
    [
        ("Exit code 1 to 127", exits(3)),
        ("Exit code 128 or more", exits(137)),
        ("Past the pod's own", outlive),
        ("Through the API", evict),
        ("Someone deleted", remove),
    ],
)
def test_rows_of_the_documented_table(cluster, namespace, client, row, happen):
    client.submit(*(job("JAXJob", policy.lower(), Worker=role(ON_DEMAND, 2, restart=policy)) for policy in POLICIES))
    for policy in POLICIES:
        reaches(client, policy.lower(), "Running")
        happen(cluster, namespace, f"{policy.lower()}-worker-1")

    cells = [(cause, policy, outcome) for cause, what, policy, outcome in OUTCOMES if what.startswith(row)]
    for cause, policy, outcome in cells[: len(POLICIES)]:
        name = policy.lower()
        if outcome == "Fails":
            found = reaches(client, name, "Failed", reason=cause)
        else:
            found = reaches(client, name, "Running", attempt=2, retries={"Retries": 1, "Restarts": 0}[outcome])
            until(lambda name=name: [line.text for line in client.logs(name)] == ["attempt 2"] * 2)
            assert ("worker-0", "attempt 1") in [(line.replica, line.text) for line in client.logs(name, attempt=1)]
        assert (found.first_failure.replica, found.first_failure.cause) == ("worker-1", cause)


def test_the_first_failure_is_named_though_its_peer_crashes_with_it(cluster, namespace, client):
    listen = "import socket; s = socket.create_server(('', 23456)); c, _ = s.accept(); c.recv(1); exit('peer is gone')"
    connect = (
        "import os, socket, time\n"
        "s = socket.socket()\n"
        "while s.connect_ex((os.environ['MASTER_ADDR'], 23456)): s = socket.socket(); time.sleep(0.1)\n"
        "print('the loss is NaN'); time.sleep(0.05); os._exit(42)"
    )
    client.submit(job(Master=role(command=["python", "-c", listen]), Worker=role(command=["python", "-c", connect])))

    done = cluster.drover("wait", "train", "-n", namespace, check=False)

    assert done.returncode == 42
    assert re.search(
        r"Failed \(Error\): worker-0 on node\d exited with code 42\.\n  \[worker-0\] the loss is NaN\n$", done.stderr
    )
    status = cluster.get("PyTorchJob", "train", namespace)["status"]
    assert (status["conditions"][-1]["reason"], status["replicaStatuses"]["Worker"]["failed"]) == (
        "PyTorchJobFailed",
        1,
    )
    assert status["completionTime"]
    until(
        lambda: {"ExitedWithCode", "PyTorchJobFailed"} <= {each["reason"] for each in cluster.list("Event", namespace)}
    )


def test_at_the_backoff_limit_the_logs_of_every_attempt_remain(cluster, namespace, client):
    worker = role("echo run $DROVER_ATTEMPT; exit 139", restart="ExitCode")
    client.submit(job(Worker=worker, spec={"backoffLimit": 2}))

    ended = reaches(client, "train", "Failed", reason="BackoffLimitExceeded", exit_code=139, attempt=3)

    assert [failure.attempt for failure in ended.earlier_failures] == [1, 2]
    assert cluster.drover("logs", "train", "-n", namespace).stdout == "[worker-0] run 3\n"
    assert cluster.drover("logs", "train", "-n", namespace, "--attempt", "1").stdout == "[worker-0] run 1\n"


def test_a_lone_replica_out_of_retries_keeps_the_log_of_its_first_run(client):
    worker = role("echo run; sleep 2; exit 3", restart="OnFailure")
    client.submit(job(Worker=worker, spec={"backoffLimit": 1}))
    ended = reaches(client, "train", "Failed", reason="BackoffLimitExceeded")

    saved = list(client.logs("train", attempt=1))
    assert datetime.fromisoformat(saved[0].timestamp) < ended.earlier_failures[0].at
    assert "run" in [line.text for line in client.logs("train")]


def test_following_spans_restarts_in_place_and_repeats_nothing(client):
    volume = {"volumes": [{"name": "state", "emptyDir": {}}]}
    script = "if [ -e /state/ran ]; then echo second; else touch /state/ran; echo first; echo first; exit 1; fi"
    client.submit(
        job(
            Master=role(
                script, restart="OnFailure", pod=volume, volumeMounts=[{"name": "state", "mountPath": "/state"}]
            )
        )
    )

    assert [line.text for line in client.logs("train", follow=True)] == ["first", "first", "second"]
    ended = client.get("train")
    assert (ended.state, ended.retries, ended.replicas[0].restarts) == ("Succeeded", 1, 1)


def test_what_keeps_a_pod_from_starting_shows_on_the_job(client):
    def mounting(**volume):
        return role(pod={"volumes": [{"name": "it", **volume}]}, volumeMounts=[{"name": "it", "mountPath": "/it"}])

    from_secret = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "no-such-key", "key": "k"}}}]
    cases = {
        "image": (role(image="example.invalid/no-such:1"), "Pending", "BadImage", "example.invalid/no-such:1"),
        "name": (role(image="Not/An::Image"), "Failed", "BadImage", "Not/An::Image"),
        "claim": (mounting(persistentVolumeClaim={"claimName": "no-such-claim"}), "Pending", "Volume", "no-such-claim"),
        "secret": (mounting(secret={"secretName": "no-such-secret"}), "Pending", "FailedMount", "no-such-secret"),
        "variable": (role(env=from_secret), "Pending", "CreateContainerConfigError", "no-such-key"),
        "command": (role(command=["no-such-program"]), "Failed", "Error", "no-such-program"),
        "unsplit": (role(command=["python train.py"]), "Failed", "Error", "Write each word of the command"),
        "account": (role(pod={"serviceAccountName": "no-such-account"}), "Pending", "CreateRefused", "no-such-account"),
        "huge": (role(gpus=9), "Pending", "NeverFits", "9"),
    }
    client.submit(*(job(name=name, Master=master) for name, (master, *_) in cases.items()))
    for name, (_, state, reason, named) in cases.items():
        assert named in reaches(client, name, state, reason=reason, timeout=30).message


def test_a_misspelt_field_that_kubectl_lets_through_gives_an_event(cluster, namespace):
    cluster.create(job(Master=role(comand=["true"])), namespace)
    [event] = until(lambda: cluster.list("Event", namespace, fields="reason=UnknownField"))
    assert "spec.containers[0].comand" in event["message"]
    assert cluster.get("Pod", "train-master-0", namespace)


def test_an_obstacle_is_told_and_the_job_starts_once_it_is_gone(cluster, namespace, client):
    cluster.create(pod("train-master-0", container()), namespace)
    client.submit(job(Master=role("true")))
    assert "Pod train-master-0 already exists" in reaches(client, "train", reason="NameTaken").message
    cluster.delete("Pod", "train-master-0", namespace)
    reaches(client, "train", "Succeeded")


def test_invalid_jobs_that_kubectl_lets_through_fail_and_hold_up_no_other(cluster, namespace, client):
    cases = {
        "two-masters": (job(Master=role(replicas=2)), "spec.pytorchReplicaSpecs.Master.replicas is 2"),
        "no-pod": (job(Master=role()), "Master.template.spec is required"),
        "bad-mount": (
            job(Master=role(volumeMounts=[{"name": "absent", "mountPath": "/x"}])),
            "volumeMounts[0].name: Not found",
        ),
    }
    cases["no-pod"][0]["spec"]["pytorchReplicaSpecs"]["Master"]["template"] = {}
    for name, (manifest, _) in cases.items():
        cluster.create({**manifest, "metadata": {"name": name}}, namespace)
    cluster.create(job(Master=role("true")), namespace)

    for name, (_, rule) in cases.items():
        assert rule in reaches(client, name, "Failed", reason="Invalid").message
    reaches(client, "train", "Succeeded")
    refused = cluster.kubectl(
        "create", "-n", namespace, "-f", "-", stdin=json.dumps(job(Worker=role(replicas=10**6))), check=False
    )
    assert "Worker.replicas: Invalid value: 1000000" in refused.stderr


def test_a_slip_in_an_edit_does_not_end_a_running_job(cluster, namespace, client):
    client.submit(job(Master=role()))
    reaches(client, "train", "Running")
    for replicas, reason in ((2, "Invalid"), (1, None)):
        cluster.patch(
            "PyTorchJob", "train", {"spec": {"pytorchReplicaSpecs": {"Master": {"replicas": replicas}}}}, namespace
        )
        assert reaches(client, "train", "Running", reason=reason).attempt == 1


def test_a_faulty_card_restarts_the_job_that_holds_it(cluster, namespace, client):
    """On a node with no kubelet, whose NodeCards the test can write as an agent would."""
    name = namespace
    cards = [
        {
            "id": f"{name}-{i}",
            "index": i,
            "vendor": "nvidia",
            "model": "t4",
            "product": "T4",
            "resource": "nvidia.com/gpu",
            "memoryMib": 1,
        }
        for i in range(2)
    ]
    room = {"cpu": "8", "memory": "8Gi", "pods": "8", "nvidia.com/gpu": "2"}
    node = {"metadata": {"name": name, "labels": {"test": name}}, "status": {"allocatable": room, "capacity": room}}
    cluster.create(
        {"apiVersion": "drover.dev/v1", "kind": "NodeCards", "metadata": {"name": name}, "status": {"cards": cards}}
    )
    cluster.create({"apiVersion": "v1", "kind": "Node", **node})
    try:
        there = {
            "nodeSelector": {"test": name},
            "tolerations": [{"operator": "Exists"}],
            "terminationGracePeriodSeconds": 0,
        }
        client.submit(job(Master=role(gpus=1, pod=there), spec={"backoffLimit": 0}))
        [held] = reaches(client, "train", reason="Starting").replicas[0].cards

        cards[held.index]["fault"] = "Xid 79"
        cluster.patch("NodeCards", name, {"status": {"cards": cards}})

        until(
            lambda: [[card.index for card in each.cards] for each in client.get("train").replicas] == [[1 - held.index]]
        )
        moved = client.get("train")
        assert (moved.first_failure.cause, moved.retries) == ("CardFault", 0)
        assert "Xid 79" in moved.first_failure.message
    finally:
        cluster.delete("Node", name)
        cluster.delete("NodeCards", name)
        for stranded in cluster.list("Pod", fields=f"spec.nodeName={name}"):
            cluster.delete("Pod", stranded["metadata"]["name"], stranded["metadata"]["namespace"], gracePeriodSeconds=0)


def test_a_job_that_is_nested_too_deeply_fails_and_holds_up_no_other(cluster, namespace, client):
    deep = json.dumps(job(name="deep", Master=role(pod={"future": "HERE"}))).replace('"HERE"', "[" * 3000 + "]" * 3000)
    cluster.kubectl("create", "-n", namespace, "-f", "-", stdin=deep)
    client.submit(job(Master=role("true")))

    assert "more than 64 levels" in reaches(client, "deep", "Failed", reason="Invalid").message
    reaches(client, "train", "Succeeded")
    assert len(client.list()) == 2


def test_a_job_that_shrinks_to_its_master_still_starts(cluster, namespace, client):
    client.submit(job(Master=role(), Worker=role(gpus=9)))
    reaches(client, "train", reason="NeverFits")
    cluster.kubectl("scale", "-n", namespace, "pytorchjob/train", "--replicas=0")
    reaches(client, "train", "Running")


def test_under_another_projects_crd_a_job_is_not_run_and_an_event_says_why(cluster, namespace, client):
    def record_is_kept(kept):
        field = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/drover"
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        step = {"op": "add", "path": field, "value": schema} if kept else {"op": "remove", "path": field}
        cluster.kubectl("patch", "crd", "paddlejobs.kubeflow.org", "--type=json", "-p", json.dumps([step]))

    def is_dropped():
        probe = {"status": {"drover": {"version": 1}}}
        flags = ("--subresource=status", "--type=merge", "--dry-run=server", "-o", "json", "-p", json.dumps(probe))
        return "drover" not in json.loads(
            cluster.kubectl("patch", "-n", namespace, "paddlejob/probe", *flags).stdout
        ).get("status", {})

    client.submit(
        job("PaddleJob", "probe", Worker=role(), spec={"runPolicy": {"managedBy": "kueue.x-k8s.io/multikueue"}})
    )
    record_is_kept(False)
    try:
        until(is_dropped)
        client.submit(job("PaddleJob", Worker=role()))
        [event] = until(lambda: cluster.list("Event", namespace, fields="reason=ForeignCRD"))
        assert "kubectl apply --server-side" in event["message"]
        assert not cluster.list("Pod", namespace)
    finally:
        record_is_kept(True)
        until(lambda: not is_dropped())
