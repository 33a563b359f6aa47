"""Huawei's samples that are written for other servers than its quick start's."""

import pytest

from tests.cluster.ascend_samples import check_table, run_sample

pytestmark = pytest.mark.profile("ascend-16")


def test_mindspore(cluster, namespace, shared):
    pods = run_sample(cluster, namespace, shared / "manifests/ascendjob/mindspore-multinode-910b.yaml")
    scheduler, *workers = (pods[f"default-test-mindspore-{each}"] for each in ("scheduler-0", "worker-0", "worker-1"))
    [service] = cluster.list("Service", namespace)
    assert (scheduler.env["MS_ROLE"], scheduler.chips) == ("MS_SCHED", [])
    assert scheduler.env["MS_SCHED_HOST"] == scheduler.env["address"]
    for rank, worker in enumerate(workers):
        wanted = {"MS_SCHED_HOST": service["spec"]["clusterIP"], "MS_NODE_RANK": str(rank), "MS_WORKER_NUM": "32"}
        assert worker.env.items() >= wanted.items()
        assert worker.chips == list(range(16))


def test_the_volcano_job_finds_its_own_config_map_filled_in(cluster, namespace, shared):
    [ran] = run_sample(cluster, namespace, shared / "manifests/volcanojob/ascend-pytorch-910b.yaml").values()
    assert ran.chips == list(range(16))
    check_table(cluster, [ran])
    assert "ownerReferences" not in cluster.get("ConfigMap", "rings-config-mindx-dls-test", namespace)["metadata"]


def test_tensorflow_on_nodes_labelled_as_it_asks(cluster, namespace, shared):
    cluster.kubectl("label", "nodes", "--all", "--overwrite", "accelerator-type=card-910b-2")
    try:
        pods = run_sample(cluster, namespace, shared / "manifests/ascendjob/tensorflow-multinode-910b.yaml")
    finally:
        cluster.kubectl("label", "nodes", "--all", "--overwrite", "accelerator-type=module-910b-16")
    chief, worker = pods["default-test-tensorflow-chief-0"], pods["default-test-tensorflow-worker-0"]
    [service] = cluster.list("Service", namespace)
    assert chief.node != worker.node
    assert (chief.env["CM_CHIEF_IP"], chief.env["CM_RANK"]) == (chief.env["address"], "0")
    assert (worker.env["CM_CHIEF_IP"], worker.env["CM_RANK"]) == (service["spec"]["clusterIP"], "1")
    assert [(len(ran.chips), ran.env["CM_WORKER_SIZE"]) for ran in (chief, worker)] == [(2, "4")] * 2
