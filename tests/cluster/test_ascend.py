"""Ascend nodes on a real cluster: node1 and node2 are Atlas 800T A2 servers, and node3 has a T4."""

import json

import pytest
import yaml

from drover.local.home import Home
from drover.local.node_root import VOLUMES
from tests.ascend.tables import chips_in
from tests.cluster.cards import SYSTEM, agent_pod, cards_of, looking, seen
from tests.harness.manifests import IDLE, container, pod
from tests.harness.manual import ROOT
from tests.harness.scraping import samples_of
from tests.harness.waiting import until

pytestmark = pytest.mark.profile("ascend")

NPU = "huawei.com/Ascend910"
LOOK = 'npu-smi info; echo "visible=$ASCEND_VISIBLE_DEVICES looked"'
HOLD = """python -c '
import ctypes, os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
assert ctypes.CDLL("libascend_hal.so").drvDeviceOpen(None, 0) == 0
print("looked", flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.1)'"""


def on(node, name, chips, script=f"{LOOK}; {IDLE}", *, fields=None, **spec):
    main = container(script=script, resources={"limits": {NPU: chips}}, **fields or {})
    return pod(name, main, nodeSelector={"kubernetes.io/hostname": node}, **{"schedulerName": "drover"} | spec)


def log_of(cluster, name, namespace):
    cluster.pod_in_phase(name, namespace, "Running", "Succeeded", "Failed")
    return until(lambda: "looked" in (log := cluster.log(name, namespace)) and log, timeout=60, what=f"{name}'s log")


def chips_of(cluster, name, namespace):
    return [chip.card for chip in chips_in(log_of(cluster, name, namespace))]


def why_waiting(cluster, name, namespace):
    def message():
        conditions = cluster.get("Pod", name, namespace)["status"].get("conditions", [])
        return next((each.get("message") for each in conditions if each["type"] == "PodScheduled"), None)

    return until(message, what=f"{name} to be told why it waits")


def events(cluster, namespace, reason):
    return [event["message"] for event in cluster.list("Event", namespace, fields=f"reason={reason}")]


def report(cluster, node):
    found = cluster.get("ConfigMap", f"mindx-dl-deviceinfo-{node}", "kube-system")
    assert found, "there is no report yet"
    return json.loads(found["data"]["DeviceInfoCfg"])["DeviceInfo"]["DeviceList"] | found["data"]


def allocatable(cluster, node):
    return int(cluster.get("Node", node)["status"]["allocatable"][NPU])


def metrics(cluster, node):
    return samples_of(cluster, agent_pod(cluster, node))


def test_nodes_label_themselves(cluster):
    expected = {
        "accelerator": "huawei-Ascend910",
        "accelerator-type": "module-910b-8",
        "host-arch": "huawei-arm",
        "workerselector": "dls-worker-node",
        "nodeDEnable": "on",
    }
    assert expected.items() <= cluster.get("Node", "node1")["metadata"]["labels"].items()
    assert not expected.keys() & cluster.get("Node", "node3")["metadata"]["labels"].keys()
    assert allocatable(cluster, "node1") == 8
    assert len({card["id"] for node in ("node1", "node2") for card in cards_of(cluster, node)}) == 16


def test_huaweis_quick_start_runs_as_written(cluster, namespace, shared):
    cluster.drover("cluster", "image", "add", "ubuntu:22.04")
    cluster.kubectl("label", "nodes", "node1", "workerselector=dls-worker-node", "accelerator=huawei-Ascend910")
    cluster.kubectl("apply", "-n", namespace, "-f", shared / "acceptance/pod-npu.yaml")
    running = cluster.pod_in_phase("npu-test", namespace, "Running")
    libraries = "/usr/local/Ascend/driver/lib64/common:/usr/local/Ascend/driver/lib64/driver"
    script = f"export LD_LIBRARY_PATH={libraries}:${{LD_LIBRARY_PATH}}; npu-smi info"
    [chip] = chips_in(cluster.kubectl("exec", "-n", namespace, "npu-test", "--", "/bin/bash", "-c", script).stdout)
    assert running["metadata"]["annotations"]["huawei.com/AscendReal"] == f"Ascend910-{chip.card}"


def test_equal_pods_keep_their_own_chips_and_huaweis_tools_can_see_it(cluster, namespace):
    reference = {"fieldRef": {"fieldPath": f"metadata.annotations['{NPU}']"}}
    fields = {"env": [{"name": "ASCEND_VISIBLE_DEVICES", "valueFrom": reference}]}
    for name in "ab":
        cluster.create(on("node1", name, 2, fields=fields), namespace)
    addresses = {card["index"]: card["details"]["deviceIP"] for card in cards_of(cluster, "node1")}
    held = {name: chips_of(cluster, name, namespace) for name in "ab"}
    assert len({*held["a"], *held["b"]}) == 4
    for name, chips in held.items():
        found = cluster.get("Pod", name, namespace)
        assert f"visible={','.join(f'Ascend910-{chip}' for chip in chips)} " in cluster.log(name, namespace)
        server = json.loads(found["metadata"]["annotations"]["ascend.kubectl.kubernetes.io/ascend-910-configuration"])
        assert server["devices"] == [{"device_id": str(chip), "device_ip": addresses[chip]} for chip in chips]
        assert server["host_ip"] == found["status"]["hostIP"]

    free = ",".join(f"Ascend910-{chip}" for chip in range(8) if chip not in held["a"] + held["b"])
    until(lambda: report(cluster, "node1")[NPU] == free, timeout=30, what="the report of free chips")

    def exported():
        samples = metrics(cluster, "node1")
        holders = {(s.labels["pod_name"], int(s.labels["id"])) for s in samples if s.name == "npu_container_info"}
        assert holders == {(name, chip) for name, chips in held.items() for chip in chips}
        assert [s.value for s in samples if s.name == "npu_chip_info_link_status"] == [1] * 8
        return [s.value for s in samples if s.name == "npu_chip_info_hbm_total_memory"] == [65536] * 8

    until(exported, timeout=30)


def test_rings_hold_under_either_scheduler_on_a_server_that_an_administrator_has_typed(cluster, namespace, unrouted):
    def layout():
        return cluster.get("NodeCards", "node2")["status"]["topologies"][0]["layouts"][0]["name"]

    cluster.patch("Node", "node2", {"metadata": {"labels": {"accelerator-type": "module"}}})
    try:
        until(lambda: layout() == "module", timeout=30)
        cluster.create(on("node2", "one", 1), namespace)
        cluster.create(on("node2", "three", 3), namespace)
        [first] = chips_of(cluster, "one", namespace)
        assert "only 1, 2, 4 or 8" in why_waiting(cluster, "three", namespace)
        # Left to itself, the agent would take the last free chips, and so break up the whole ring.
        cluster.create(on("node2", "two", 2, schedulerName="default-scheduler"), namespace)
        assert {chip // 4 for chip in chips_of(cluster, "two", namespace)} == {1 - first // 4}
        cluster.create(on("node2", "four", 4), namespace)
        assert why_waiting(cluster, "four", namespace)  # Five chips are free, but in no one ring.
        assert cluster.get("Node", "node2")["metadata"]["labels"]["accelerator-type"] == "module"
    finally:
        cluster.patch("Node", "node2", {"metadata": {"labels": {"accelerator-type": None}}})
        until(lambda: layout() == "module-910b-8", timeout=30)


def test_a_chip_is_not_handed_on_until_its_holder_has_exited(cluster, namespace):
    gate = {"volumes": [{"name": "gate", "hostPath": {"path": str(VOLUMES)}}], "terminationGracePeriodSeconds": 90}
    fields = {"volumeMounts": [{"name": "gate", "mountPath": "/gate"}]}
    old = cluster.create(on("node1", "old", 8, f"exec {HOLD} /gate/{namespace}", fields=fields, **gate), namespace)
    try:
        log_of(cluster, "old", namespace)
        cluster.delete("Pod", "old", namespace, gracePeriodSeconds=0)
        # As with the real driver, npu-smi fails with -8020 while another container has one of its chips open.
        cluster.create(on("node1", "new", 8, LOOK, nodeName="node1"), namespace)
        assert old["metadata"]["uid"] in until(lambda: events(cluster, namespace, "WaitingForCard"), timeout=40)[0]
    finally:
        (Home(cluster.home).volumes / namespace).touch()
    assert chips_of(cluster, "new", namespace) == list(range(8))


def test_one_queue_serves_both_vendors(cluster, namespace):
    spec = {"capability": {NPU: 2, "nvidia.com/gpu": 1}}
    queue = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": namespace}}
    cluster.create(queue | {"spec": spec})
    try:
        gpu = pod("gpu", looking(), schedulerName="drover")
        example = yaml.safe_load((ROOT / "examples/ascend-pod.yaml").read_text())
        for each in (example, gpu, on("node2", "more", 2)):
            each["metadata"]["annotations"] = {"scheduling.volcano.sh/queue-name": namespace}
            cluster.create(each, namespace)
        assert len(seen(cluster, "gpu", namespace)) == 1
        cluster.pod_in_phase("npu", namespace, "Running")
        assert len(chips_in(cluster.kubectl("exec", "-n", namespace, "npu", "--", "npu-smi", "info").stdout)) == 1
        assert namespace in why_waiting(cluster, "more", namespace)
        cluster.delete("Pod", "npu", namespace)
        assert len(chips_of(cluster, "more", namespace)) == 2
    finally:
        cluster.delete("Queue", namespace)


def test_faults_of_chips_and_of_the_server_take_chips_out_of_service_until_they_clear(cluster):
    def fault(node, chip, what):
        cluster.drover("cluster", "fault", node, chip, what)

    def standing(node):
        faults = cluster.get("NodeCards", node)["status"].get("faults", [])
        return {
            (each["card"].removesuffix(f"@{node}"), each["code"]): each["level"]
            for each in faults
            if "ended" not in each
        }

    def node_report():
        return cluster.get("ConfigMap", "mindx-dl-nodeinfo-node2", "mindx-dl")

    tables = {
        "faultCode.json": json.dumps({"SubHealthFaultCodes": ["80E3A201"]}),
        "faultCustomization.json": json.dumps(
            {"FaultFrequency": [{"EventId": ["80C98009"], "TimeWindow": 60, "Times": 1, "FaultHandling": "Isolate"}]}
        ),
    }
    name = "mindx-dl-fault-config"
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": tables}, "kube-system")
    try:
        fault("node2", 0, "node=2C000031")
        assert "'Isolate' is none of the levels" in until(lambda: events(cluster, None, "BadFaultTable"), timeout=30)[0]
        mended = tables["faultCustomization.json"].replace("Isolate", "ManuallySeparateNPU")
        cluster.patch("ConfigMap", name, {"data": {"faultCustomization.json": mended}}, "kube-system")
        for chip, what in enumerate(("code=80E18402", "code=80E3A201", "once=80C98009")):
            fault("node1", chip, what)
        expected = {
            ("Ascend910-0", "80E18402"): "Fatal",
            ("Ascend910-1", "80E3A201"): "Degraded",
            ("Ascend910-2", "Repeated80C98009"): "Fatal",
        }
        until(lambda: standing("node1") == expected and allocatable(cluster, "node1") == 6, timeout=40)
        until(lambda: report(cluster, "node1")[f"{NPU}-Unhealthy"] == "Ascend910-0,Ascend910-2", timeout=30)
        assert report(cluster, "node1")["ManuallySeparateNPU"] == "Ascend910-2"
        until(lambda: node_report() and allocatable(cluster, "node2") == 0, timeout=40, what="node2's alarm")
        assert json.loads(node_report()["data"]["NodeInfo"])["NodeInfo"]["NodeStatus"] == "UnHealthy"
    finally:
        for node, chip in (("node2", 0), ("node1", 0), ("node1", 1)):
            fault(node, chip, "clear")
        cluster.delete("ConfigMap", name, "kube-system")
        cluster.patch("ConfigMap", "mindx-dl-deviceinfo-node1", {"data": {"ManuallySeparateNPU": ""}}, "kube-system")
    until(lambda: allocatable(cluster, "node1") == allocatable(cluster, "node2") == 8, timeout=40)
    until(lambda: not node_report() and not standing("node1"), timeout=30)


def test_an_agent_can_write_no_configmap_but_its_own_nodes_reports(cluster):
    from kubernetes.dynamic.exceptions import ForbiddenError

    agent = {
        "Impersonate-User": f"system:serviceaccount:{SYSTEM}:drover-agent",
        "Impersonate-Extra-authentication.kubernetes.io%2Fnode-name": "node1",
    }

    def rehearse(namespace, name):
        path, body = f"/api/v1/namespaces/{namespace}/configmaps", {"metadata": {"name": name}}
        options = {"header_params": dict(agent), "query_params": [("dryRun", "All")], "serialize": False}
        cluster.api.request("POST", path, body=body, **options)

    rehearse("mindx-dl", "mindx-dl-nodeinfo-node1")
    for namespace, name in (("mindx-dl", "mindx-dl-nodeinfo-node2"), ("kube-system", "mindx-dl-fault-config")):
        with pytest.raises(ForbiddenError, match="only its own node"):
            rehearse(namespace, name)
