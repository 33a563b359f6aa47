"""Jobs live through a dead node, a hang, a drain and a bad node. tests/operator covers the decisions."""

import contextlib
import json
import re
import signal
from datetime import UTC, datetime

import pytest
import yaml
from kubernetes.dynamic.exceptions import DynamicApiError, ForbiddenError

from tests.harness.frameworks import EXAMPLES
from tests.harness.jobs import job, reaches, role
from tests.harness.waiting import until

NODE_NAME = [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]
# The master prints who calls it. The worker keeps calling, on the job's port and on one of its own choice.
CALLERS = """
import os, select, socket, time
ports = {"rendezvous": int(os.environ["MASTER_PORT"]), "control": 7000}
if os.environ["RANK"] == "0":
    servers = {socket.create_server(("", port)): name for name, port in ports.items()}
    while True:
        for server in select.select(servers, [], [])[0]:
            with server.accept()[0] as caller:
                print(servers[server], "from attempt", caller.recv(8).decode())
while True:
    for port in ports.values():
        try:
            with socket.create_connection((os.environ["MASTER_ADDR"], port), 1) as master:
                master.send(os.environ["DROVER_ATTEMPT"].encode())
        except OSError:
            pass
    time.sleep(0.5)
"""


@pytest.fixture(scope="module")
def victim(cluster):
    """A node that runs neither the operator nor the scheduler."""

    def there():
        pods = cluster.list("Pod", "drover-system", fields="spec.nodeName=node2")
        return [name for pod in pods if re.match("drover-(operator|scheduler)", name := pod["metadata"]["name"])]

    if names := there():
        cluster.kubectl("cordon", "node2")
        try:
            cluster.kubectl("delete", "pod", "-n", "drover-system", *names)
            cluster.drover("cluster", "up")
        finally:
            cluster.kubectl("uncordon", "node2")
    return "node2"


def prefers(node):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    wishes = [{"weight": 10, "preference": term}]
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": wishes}}}


def event_reasons(cluster, namespace, name):
    return {each["reason"] for each in cluster.list("Event", namespace, fields=f"involvedObject.name={name}")}


def test_a_checkpointing_job_ends_the_same_through_a_dead_node_a_frozen_rank_and_a_drain(
    cluster, namespace, client, victim
):
    script, claim, manifest = yaml.safe_load_all((EXAMPLES / "pytorch-checkpoint.yaml").read_text())
    # However slow the machine, it must not end before the test has done with it.
    pace = "time.sleep(0 if CHECKPOINT.with_suffix('.hurry').exists() or 'calm' in CHECKPOINT.name else 0.25)"
    script["data"]["train.py"] = script["data"]["train.py"].replace("time.sleep(SECONDS_A_STEP)", pace)
    calm = json.loads(
        json.dumps(manifest).replace("latest.pt", "calm.pt").replace('name": "checkpoint"', 'name": "calm"')
    )
    for each in (script, claim, manifest, calm):
        cluster.create(each, namespace)

    def log(name):
        with contextlib.suppress(DynamicApiError):  # Between attempts there is none.
            return cluster.log(f"{name}-master-0", namespace)
        return ""

    def trains(attempt):
        """The step from which it resumed, once it has saved a later one."""
        pattern = rf"attempt {attempt} starts at step (\d+)\nsaved"
        return int(until(lambda: re.search(pattern, log("checkpoint")), what=f"attempt {attempt} to train")[1])

    def set_timeout(timeout):
        cluster.kubectl(
            "annotate", "-n", namespace, "pytorchjob/checkpoint", "--overwrite", f"drover.dev/stall-timeout={timeout}"
        )

    assert trains(1) == 0
    reaches(client, "calm", "Succeeded")
    [undisturbed] = re.findall(r"has weights (\w+)", log("calm"))
    client.delete("calm")
    assert victim in {each.node for each in client.get("checkpoint").replicas}

    with cluster.node_down(victim):
        found = reaches(client, "checkpoint", attempt=2)
        assert (found.first_failure.cause, found.first_failure.node, found.retries) == ("NodeLost", victim, 0)
        after_loss = trains(2)

    cluster.signal(cluster.get("Pod", "checkpoint-worker-0", namespace), signal.SIGSTOP)
    set_timeout("5s")
    found = reaches(client, "checkpoint", attempt=3)
    set_timeout("2m")
    assert (found.first_failure.cause, found.retries) == ("Stalled", 1)
    after_stall = trains(3)
    assert "PyTorchJobStalled" in event_reasons(cluster, namespace, "checkpoint")

    drained = client.get("checkpoint").replicas[0].node
    cluster.drover("node", "drain", drained, "--by", "now")
    try:
        after_drain = trains(4)
    finally:
        cluster.drover("node", "undrain", drained)
    cluster.kubectl("exec", "-n", namespace, "checkpoint-master-0", "--", "touch", "/checkpoint/latest.hurry")

    ended = reaches(client, "checkpoint", "Succeeded")
    assert 0 < after_loss < after_stall < after_drain < 1000
    assert (ended.attempt, ended.retries) == (4, 1)
    assert re.findall(r"has weights (\w+)", log("checkpoint")) == [undisturbed]


@contextlib.contextmanager
def kubelet_frozen(cluster, node):
    """The worst way to be cut off: Kubernetes hears nothing of the node, but its pods can still reach all others."""
    address = cluster.get("Node", node)["status"]["addresses"][0]["address"]
    [kubelet] = [each for each in cluster.processes() if f"--node-ip={address}" in each.command]
    kubelet.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        kubelet.signal(signal.SIGCONT)
        cluster.node_is(node, ready=True)


def test_a_gang_keeps_its_cards_and_the_pods_of_a_cut_off_node_cannot_join_it(cluster, namespace, client, victim):
    calling = {"command": ["python", "-c", CALLERS], "gpus": 1}
    callers = job(
        name="callers", Master=role(**calling, pod=prefers("node1")), Worker=role(**calling, pod=prefers(victim))
    )
    crashing = "until [ -e /tmp/crash ]; do sleep 0.2; done; exit 1"
    unwanted = job(name="unwanted", Worker=role(pod=prefers(victim)))
    for manifest in (callers, unwanted, job(name="large", Worker=role(crashing, replicas=2, gpus=6))):
        cluster.create(manifest, namespace)
        reaches(client, manifest["metadata"]["name"], "Running")
    cluster.create(job(name="next", Worker=role(gpus=6)), namespace)
    old = cluster.get("Pod", "callers-worker-0", namespace)
    [survivor] = [each.pod for each in client.get("large").replicas if each.node != victim]
    assert old["spec"]["nodeName"] == client.get("unwanted").replicas[0].node == victim

    def holders():
        return {uid for uids in cluster.get("NodeCards", victim)["status"].get("holders", {}).values() for uid in uids}

    def heard():
        """The old worker has found the new master, and has tried both ports since."""
        lines = cluster.log("callers-master-0", namespace).splitlines()
        assert lines.count("control from attempt 1") >= 3
        assert "rendezvous from attempt 2" in lines
        return lines

    with kubelet_frozen(cluster, victim):
        # As a rank does whose peer has gone, and with a restart policy of Never.
        cluster.kubectl("exec", "-n", namespace, survivor, "--", "touch", "/tmp/crash", check=False)
        cluster.delete("PyTorchJob", "unwanted", namespace)
        large = reaches(client, "large", "Restarting")
        until(lambda: not cluster.get("Pod", "unwanted-worker-0", namespace), what="a deleted job's pod to go too")
        assert (large.first_failure.cause, large.first_failure.node, large.retries) == ("NodeLost", victim, 0)
        until(
            lambda: "It keeps its 6 cards on node1, until" in client.get("large").message, what="its cards to be kept"
        )
        assert "kept for a job that is restarting" in client.why("next").message

        reaches(client, "callers", "Running", attempt=2, retries=0)
        assert "rendezvous from attempt 1" not in until(heard, what="both workers to call the new master")
        assert cluster.processes(old)
        assert old["metadata"]["uid"] in holders()

    reaches(client, "large", "Running", attempt=2)
    assert client.get("next").state == "Pending"
    until(lambda: not cluster.processes(old) and old["metadata"]["uid"] not in holders(), what="the old pod to go")


def test_a_silent_job_is_stalled_until_any_replica_logs_again(cluster, namespace, client):
    script = "echo started; until [ -e /tmp/go ]; do sleep 0.2; done; while echo step; do sleep 0.5; done"
    cluster.create(job(annotations={"drover.dev/stall-timeout": "5s"}, Worker=role(script, replicas=2)), namespace)

    assert reaches(client, "train", "Stalled").reason == "Stalled"
    assert re.search(r"train +.*Stalled", cluster.drover("list", "-n", namespace).stdout)
    assert "No replica has written to its log since" in cluster.drover("get", "-n", namespace, "train").stdout
    assert cluster.get("PyTorchJob", "train", namespace)["status"]["conditions"][-1]["type"] == "Running"

    cluster.kubectl("exec", "-n", namespace, "train-worker-1", "--", "touch", "/tmp/go")
    reaches(client, "train", "Running", attempt=1)


def test_a_node_on_which_jobs_keep_failing_is_quarantined_until_it_is_released(cluster, namespace, client):
    began, names = datetime.now(UTC), ["one", "two", "three"]
    replica = role('[ "$NODE" != node2 ] || exit 200', restart="ExitCode", env=NODE_NAME, pod=prefers("node2"))
    try:
        for name in names:
            cluster.create(job(name=name, Worker=replica), namespace)
        [node] = until(lambda: [each for each in client.nodes() if each.quarantined], what="a quarantine")
        assert (node.name, node.free, node.quarantine.since > began) == ("node2", 0, True)
        assert {each.job for each in node.quarantine.evidence} <= set(names)
        assert f"worker-0 of {namespace}/two exited with code 200" in cluster.drover("node", "quarantined").stdout
        assert re.search(r"node2 +Ready,Quarantined", cluster.drover("top", "node").stdout)

        cluster.create(
            job(name="there", Worker=role("true", pod={"nodeSelector": {"kubernetes.io/hostname": "node2"}})), namespace
        )
        until(lambda: "1 node is quarantined" in client.get("there").message, what="the reason to tell of it")
    finally:
        released = cluster.drover("node", "release", "node2").stdout
    assert released == "node2 is released.\n"
    reaches(client, "there", "Succeeded")


@pytest.mark.parametrize(
    "patch",
    [
        {"metadata": {"labels": {"a": "b"}}},
        {"metadata": {"annotations": {"a": "b"}}},
        {"spec": {"taints": [{"key": "drover.dev/quarantined", "effect": "NoExecute"}]}},
        {"spec": {"unschedulable": True}},
    ],
)
def test_the_operator_may_change_nothing_else_of_a_node(cluster, patch):
    as_operator = {"Impersonate-User": "system:serviceaccount:drover-system:drover-operator"}
    options = {"header_params": as_operator, "content_type": "application/merge-patch+json", "dry_run": "All"}
    with pytest.raises(ForbiddenError, match="nothing of a node but its quarantine"):
        cluster.api.request("PATCH", "/api/v1/nodes/node1", body=patch, **options)


def test_an_invalid_job_goes_when_its_time_to_live_is_up(cluster, namespace, client):
    policy = {"runPolicy": {"ttlSecondsAfterFinished": 1}}
    cluster.create(job(annotations={"drover.dev/stall-timeout": "soon"}, spec=policy, Worker=role()), namespace)
    until(lambda: "PyTorchJobFailedValidation" in event_reasons(cluster, namespace, "train"), what="its refusal")
    until(lambda: not client.list(), what="the job to go")
