"""AscendJobs on simulated Atlas 800T A2 servers."""

import contextlib
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.ascend_samples import check_table, run_sample
from tests.cluster.cards import cards_of
from tests.harness.ascend_jobs import NPU, TABLE_FOLDER, ascend_job, npu_role, ranks_in
from tests.harness.frameworks import LEARNED, results, submit
from tests.harness.jobs import reaches
from tests.harness.waiting import until

pytestmark = pytest.mark.profile("ascend")

SEPARATE_NPU, RESTART_REQUEST = "80E18402", "80C98009"
NODE1 = {"kubernetes.io/hostname": "node1"}


@contextlib.contextmanager
def broken(cluster, pod):
    """The first of the pod's chips reports a fault. Afterwards it is back in service."""
    node, chip = pod["spec"]["nodeName"], chips_of(pod)[0]
    cluster.drover("cluster", "fault", node, chip, f"code={SEPARATE_NPU}")
    try:
        yield node, chip
    finally:
        cluster.drover("cluster", "fault", node, chip, "clear")
        until(lambda: not any(card.get("fault") for card in cards_of(cluster, node)), what="the chip to return")


def chips_of(pod):
    return [int(name.rpartition("-")[2]) for name in pod["metadata"]["annotations"][NPU].split(",")]


def unhealthy_by_clusterd(cluster, node):
    text = until(lambda: cluster.get("ConfigMap", "cluster-info-device-0", "mindx-dl"))["data"]["cluster-info-device-0"]
    return json.loads(text)[f"mindx-dl-deviceinfo-{node}"]["DeviceList"][f"{NPU}-Unhealthy"]


def test_the_quick_starts_job(cluster, namespace, shared):
    selector = {"host-arch": "huawei-arm", "accelerator-type": "module-910b-8"}
    pods = run_sample(cluster, namespace, shared / "manifests/ascendjob/pytorch-standalone-910b.yaml", selector)
    [(name, master)] = pods.items()
    assert (name, len(master.chips)) == ("default-test-pytorch-master-0", 1)
    assert (master.env["RANK"], master.env["WORLD_SIZE"]) == ("0", "1")
    assert "Succeeded" in cluster.kubectl("get", "acjob", "-n", namespace).stdout


@pytest.mark.parametrize("sample", ["multinode", "ranktable"])
def test_the_pytorch_samples_of_two_nodes(cluster, namespace, shared, sample):
    pods = run_sample(cluster, namespace, shared / f"manifests/ascendjob/pytorch-{sample}-910b.yaml")
    ranked = [pods["default-test-pytorch-master-0"], pods["default-test-pytorch-worker-0"]]
    [service] = cluster.list("Service", namespace)
    assert {ran.node for ran in ranked} == {"node1", "node2"}
    for rank, ran in enumerate(ranked):
        wanted = {
            "MASTER_ADDR": service["spec"]["clusterIP"],
            "RANK": str(rank),
            "WORLD_SIZE": "4",
            "LOCAL_RANK": "0,1",
        }
        assert ran.env.items() >= wanted.items()
        assert len(ran.chips) == 2
    if sample == "ranktable":
        check_table(cluster, ranked)


def test_the_example_trains_and_resumes_on_other_chips_after_a_fault(cluster, namespace, client):
    submit(cluster, namespace, "ascend-pytorch")
    reaches(client, "ascend", "Running")
    until(lambda: "step 10 is saved" in cluster.log("ascend-master-0", namespace), timeout=90)

    with broken(cluster, cluster.get("Pod", "ascend-worker-0", namespace)) as (node, chip):
        until(lambda: unhealthy_by_clusterd(cluster, node) == f"Ascend910-{chip}")
        assert results(cluster, namespace, "ascend", 4) == [LEARNED] * 4
    until(lambda: not unhealthy_by_clusterd(cluster, node))

    logs = "".join(cluster.log(f"ascend-{replica}-0", namespace) for replica in ("master", "worker"))
    starts = re.findall(r"starts at step (\d+) on chip (\d+) of (\w+)", logs)
    assert len({(at, on) for _, at, on in starts} - {(str(chip), node)}) == 4
    assert {on for *_, on in starts} == {"node1", "node2"}
    assert all(int(step) >= 10 for step, *_ in starts)
    ended = client.get("ascend")
    assert (ended.attempt, ended.retries, ended.first_failure.cause) == (2, 0, "CardFault")
    assert f"worker-0 on {node} met fault {SEPARATE_NPU} of card {chip} " in ended.first_failure.message


def test_one_pod_is_rescheduled_and_the_other_sees_the_new_table(cluster, namespace, client):
    """Both are of one size and start together on one node, where they must not be given each other's chips."""

    def chips_in(pod):
        listed = cluster.kubectl("exec", "-n", namespace, pod["metadata"]["name"], "--", "ls", "/dev").stdout
        return sorted(map(int, re.findall(r"^davinci(\d+)$", listed, re.MULTILINE)))

    def seen_by(pod):
        script = f"cat {TABLE_FOLDER}/version; echo; cat {TABLE_FOLDER}/hccl.json"
        version, table = cluster.kubectl("exec", "-n", namespace, pod, "--", "sh", "-c", script).stdout.splitlines()
        return int(version), json.loads(table)

    def pods():
        return [cluster.get("Pod", f"train-{replica}-0", namespace) for replica in ("master", "worker")]

    def matches_the_pods(table):
        servers = table.get("server_list", ())
        listed = [(each["container_ip"], [int(chip["device_id"]) for chip in each["device"]]) for each in servers]
        return listed == [(pod["status"]["podIP"], chips_in(pod)) for pod in pods()]

    volume = {"configMap": {"name": "rings-config-train"}}
    labels = {"fault-scheduling": "force", "pod-rescheduling": "on"}
    roles = {name: npu_role(table=volume, pod={"nodeSelector": NODE1}) for name in ("Master", "Worker")}
    client.submit(ascend_job(labels=labels, annotations={"recover-strategy": "recover"}, **roles))
    assert "Not acted on: recover-strategy" in reaches(client, "train", "Running").message
    (master, worker), (version, table) = pods(), seen_by("train-master-0")
    assert matches_the_pods(table)

    with broken(cluster, worker) as (_, chip):
        until(lambda: client.get("train").first_failure)
        reaches(client, "train", "Running", attempt=1, retries=0)
        until(lambda: seen_by("train-master-0")[0] > version, timeout=30, what="the master to see the new table")
        same, new = pods()
        table = seen_by("train-master-0")[1]
        assert matches_the_pods(table)
        assert ranks_in(table) == [[0, 1], [2, 3]]
        assert same["metadata"]["uid"] == master["metadata"]["uid"]
        assert chip not in chips_of(new)


def test_a_forced_restart_starts_on_the_same_chips_only_once_the_old_process_is_dead(cluster, namespace, client):
    """The old process ignores SIGTERM, and its pod is gone from the API server before it is gone from the chips."""
    script = "trap '' TERM; exec 3>/held/lock; flock -n 3 || exit 9; echo alone; sleep 600"
    volumes = [{"name": "held", "hostPath": {"path": f"/tmp/{namespace}"}}]
    master = npu_role(8, script=script, pod={"nodeSelector": NODE1, "volumes": volumes})
    master["template"]["spec"]["containers"][0]["volumeMounts"] = [{"name": "held", "mountPath": "/held"}]
    master["template"]["spec"]["terminationGracePeriodSeconds"] = 4
    client.submit(ascend_job(labels={"fault-scheduling": "force"}, Master=master))
    reaches(client, "train", "Running")
    started = cluster.get("Pod", "train-master-0", namespace)["status"]["startTime"]
    until(lambda: datetime.now(UTC) - datetime.fromisoformat(started) > timedelta(seconds=2))

    cluster.drover("cluster", "fault", "node1", 0, f"once={RESTART_REQUEST}")
    reaches(client, "train", "Running", attempt=2, retries=0)
    until(lambda: cluster.log("train-master-0", namespace) == "alone\n", timeout=10)
    assert client.get("train").first_failure.cause == "CardFault"
