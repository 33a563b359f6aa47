import json

import msgspec
import pytest

from drover.errors import Misconfigured
from drover.kinds.ascend import rank_table
from drover.objects.ascend import CHIPS_ANNOTATION
from drover.objects.jobpods import JobPod
from drover.objects.schema import InvalidField
from drover.sdk.manifest import read_file
from tests.harness.ascend_jobs import ascend_job, npu_role, ranks_in
from tests.harness.jobs import job, role
from tests.harness.kinds import Made

POD_IP = {"fieldRef": {"fieldPath": "status.podIP"}}
SHARED_FOLDER = {"hostPath": {"path": "/user/mindx-dl/ranktable/team.train", "type": "Directory"}}


def placed(made, *, nodes=None, device_ip="10.9.{node}.{chip}"):
    """Each pod as it is once its node has given it chips."""
    pods = {}
    for number, pod in enumerate(made.pods.values()):
        node = nodes[number] if nodes else number
        count = sum(pod["spec"]["containers"][0].get("resources", {}).get("limits", {}).values())
        chips = [
            {"device_id": str(chip), "device_ip": device_ip.format(node=node, chip=chip), "super_device_id": f"7{chip}"}
            for chip in range(count)
        ]
        said = {CHIPS_ANNOTATION: json.dumps({"host_ip": f"10.0.0.{node}", "devices": chips})}
        metadata = pod["metadata"] | {"uid": f"uid-{number}", "creationTimestamp": f"2030-01-01T00:00:0{number}Z"}
        seen = {
            "metadata": metadata | {"annotations": metadata["annotations"] | said},
            "spec": {"nodeName": f"node{node}"},
            "status": {"podIP": f"10.1.0.{number}"},
        }
        read = msgspec.convert(seen, JobPod)
        pods[read.replica] = read
    return pods


def table_of(manifest, **options):
    made = Made(manifest)
    return json.loads(rank_table.files(made.job, placed(made, **options))["hccl.json"])


def test_pytorch_is_told_the_pods_rank_and_the_number_of_chips():
    made = Made(ascend_job(Master=npu_role(4), Worker=npu_role(4, 2)))
    wanted = {"RANK": "2", "WORLD_SIZE": "12", "LOCAL_WORLD_SIZE": "4", "LOCAL_RANK": "0,1,2,3", "MASTER_PORT": "2222"}
    assert made.env("train-worker-1").items() >= wanted.items()
    assert [pod["metadata"]["annotations"]["hccl/rankIndex"] for pod in made.pods.values()] == ["0", "1", "2"]
    [(name, service)] = made.children("Service").items()
    assert name == "train-master-0"
    assert "clusterIP" not in service["spec"]


def test_a_mindspore_scheduler_without_chips_takes_no_rank():
    made = Made(ascend_job("mindspore", Scheduler=npu_role(0), Worker=npu_role(8, 2)))
    scheduler, worker = made.env("train-scheduler-0"), made.env("train-worker-1")
    assert (scheduler["MS_ROLE"], scheduler["MS_SCHED_HOST"], scheduler["NPU_POD"]) == ("MS_SCHED", POD_IP, "false")
    assert (worker["MS_ROLE"], worker["MS_NODE_RANK"], worker["MS_WORKER_NUM"]) == ("MS_WORKER", "1", "16")


def test_a_tensorflow_chief_is_told_its_own_address():
    made = Made(ascend_job("tensorflow", Chief=npu_role(), Worker=npu_role()))
    assert made.env("train-chief-0")["CM_CHIEF_IP"] == POD_IP
    assert made.env("train-worker-0").items() >= {"CM_RANK": "1", "CM_WORKER_SIZE": "4", "CM_LOCAL_WORKER": "2"}.items()


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        (ascend_job("pytorh", Master=npu_role()), "must be one of pytorch"),
        (ascend_job(Chief=npu_role()), "not a replica type of a pytorch job"),
        (ascend_job(Worker=npu_role()), "has no Master"),
        (ascend_job(Master=npu_role(), labels={"fault-retry-times": "three"}), "must be a number of retries"),
        (ascend_job(Master=npu_role(), annotations={"sp-block": "-4"}), "must be a number of chips"),
        (ascend_job(Master=npu_role(8, table=SHARED_FOLDER), Worker=npu_role(8, 2000)), "more than a ConfigMap holds"),
    ],
)
def test_a_job_that_could_not_run_says_why(manifest, said):
    with pytest.raises(InvalidField, match=said):
        Made(manifest)


def test_inference_chips_have_no_rank_table_to_wait_for():
    master = npu_role(table=SHARED_FOLDER)
    master["template"]["spec"]["containers"][0]["resources"] = {"limits": {"huawei.com/Ascend310P": 1}}
    with pytest.raises(InvalidField, match=r"rank table only for huawei\.com/Ascend910"):
        Made(ascend_job(Master=master))


def test_what_the_scheduler_must_know_reaches_the_pods():
    annotations = {"huawei.com/schedule_policy": "chip2-node16-sp"}
    made = Made(ascend_job(Master=npu_role(16), annotations=annotations, labels={"npu-310-strategy": "card"}))
    wanted = annotations | {"npu-310-strategy": "card"}
    assert made.pods["train-master-0"]["metadata"]["annotations"].items() >= wanted.items()


def test_a_shared_folder_becomes_the_config_map_and_its_first_reader_waits():
    def initial(name, *mounts):
        return {"name": name, "image": "x", "volumeMounts": [{"name": each, "mountPath": "/t"} for each in mounts]}

    pod = {"initContainers": [initial("download"), initial("convert", "ranktable")]}
    spec = Made(ascend_job(Master=npu_role(table=SHARED_FOLDER, pod=pod))).pods["train-master-0"]["spec"]
    assert spec["volumes"][0] == {"name": "ranktable", "configMap": {"name": "rings-config-train"}}
    assert [each["name"] for each in spec["initContainers"]] == ["download", "wait-for-rank-table", "convert"]


@pytest.mark.parametrize(
    "manifest",
    [
        ascend_job(Master=npu_role()),
        ascend_job(Master=npu_role(table={"configMap": {"name": "written-by-hand"}})),
        job(Master=npu_role(table=SHARED_FOLDER)),
        job(Master=role()),
    ],
)
def test_a_job_that_asks_for_no_table_waits_for_none(manifest):
    [written] = next(iter(manifest["spec"].values())).values()
    spec = Made(manifest).pods["train-master-0"]["spec"]
    assert "initContainers" not in spec
    assert all(volume in spec["volumes"] for volume in written["template"]["spec"].get("volumes", ()))


def test_ranks_run_on_across_servers_of_any_size():
    table = table_of(ascend_job(Master=npu_role(1), Worker=npu_role(2, 2)))
    assert (table["status"], table["version"], table["server_count"]) == ("completed", "1.0", "3")
    assert ranks_in(table) == [[0], [1, 2], [3, 4]]
    assert table["server_list"][0] == {
        "server_id": "10.0.0.0",
        "host_ip": "10.0.0.0",
        "container_ip": "10.1.0.0",
        "device": [{"device_id": "0", "device_ip": "10.9.0.0", "rank_id": "0"}],
    }


def test_pods_on_one_node_are_servers_with_different_ids():
    table = table_of(ascend_job(Master=npu_role(), Worker=npu_role()), nodes=[1, 1])
    assert len({server["server_id"] for server in table["server_list"]}) == 2


def test_super_pods_are_filled_in_rank_order():
    manifest = ascend_job(Master=npu_role(16), Worker=npu_role(16, 3), annotations={"sp-block": "32"})
    table = table_of(manifest)
    assert (table["version"], table["server_list"][0]["device"][3]["super_device_id"]) == ("1.2", "73")
    assert table["super_pod_list"] == [
        {"super_pod_id": "0", "server_list": [{"server_id": "10.0.0.0"}, {"server_id": "10.0.0.1"}]},
        {"super_pod_id": "1", "server_list": [{"server_id": "10.0.0.2"}, {"server_id": "10.0.0.3"}]},
    ]
    made = Made(manifest)
    assert [made.env(pod)["HCCL_LOGIC_SUPERPOD_ID"] for pod in made.pods] == ["0", "0", "1", "1"]


def test_there_is_no_table_until_every_pod_has_its_chips_and_its_address():
    made = Made(ascend_job(Master=npu_role(), Worker=npu_role()))
    for spoil in (
        lambda pods, last: pods.pop(last),
        lambda pods, last: pods[last].metadata.annotations.pop(CHIPS_ANNOTATION),
        lambda pods, last: setattr(pods[last].status, "pod_ip", ""),
    ):
        pods = placed(made)
        spoil(pods, max(pods))
        assert rank_table.files(made.job, pods) is None


@pytest.mark.parametrize("address", ["", "-1", "0.0.0.0"])
def test_a_chip_needs_an_address_only_if_the_job_spans_nodes(address):
    manifest = ascend_job(Master=npu_role(), Worker=npu_role())
    assert table_of(manifest, nodes=[1, 1], device_ip=address)["status"] == "completed"
    with pytest.raises(Misconfigured, match="Chip 0 of master-0 on node0 has no RoCE address"):
        table_of(manifest, device_ip=address)


@pytest.mark.parametrize(("recording", "annotations"), [("hccl-2x8", {}), ("hccl-a3-v1.2", {"sp-block": "16"})])
def test_a_table_has_the_fields_of_huaweis_own(shared, recording, annotations):
    def fields(value, path=""):
        if isinstance(value, list):
            return fields(value[0], path)
        if isinstance(value, dict):
            return {each for key, inner in value.items() for each in fields(inner, f"{path}/{key}")}
        return {(path, type(value))}

    theirs = fields(json.loads((shared / f"hardware/ascend/{recording}.json").read_text()))
    ours = fields(table_of(ascend_job(Master=npu_role(8), Worker=npu_role(8), annotations=annotations)))
    assert {path for path, _ in theirs - ours} <= {"/server_list/host_nic_ip", "/server_list/hardware_type"}


@pytest.mark.parametrize(
    ("sample", "ranks", "waits"),
    [
        ("ascendjob/pytorch-standalone-910b", [[0]], False),
        ("ascendjob/pytorch-multinode-910b", [[0, 1], [2, 3]], False),
        ("ascendjob/pytorch-ranktable-910b", [[0, 1], [2, 3]], True),
        ("ascendjob/tensorflow-multinode-910b", [[0, 1], [2, 3]], False),
        ("ascendjob/mindspore-multinode-910b", [[*range(16)], [*range(16, 32)]], False),
        ("volcanojob/ascend-pytorch-910b", [[*range(16)]], True),
    ],
)
def test_huaweis_samples(shared, sample, ranks, waits):
    manifest = read_file(shared / f"manifests/{sample}.yaml")[-1].content
    made = Made(manifest)
    assert {"initContainers" in pod["spec"] for pod in made.pods.values()} == {waits}
    assert not made.job.not_acted_on
    assert ranks_in(table_of(manifest)) == ranks
