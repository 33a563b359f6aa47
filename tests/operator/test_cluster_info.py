import json

from drover.objects.configmaps import ConfigMap
from drover.objects.meta import Meta
from drover.operator.cluster_info import gather


def of_node(name, key, value):
    return ConfigMap(metadata=Meta(name=name), data={key: value if isinstance(value, str) else json.dumps(value)})


def devices(node, listed):
    said = {"DeviceInfo": {"DeviceList": listed, "UpdateTime": 1}, "SuperPodID": 0, "ServerIndex": 0, "CheckCode": "x"}
    return of_node(f"mindx-dl-deviceinfo-{node}", "DeviceInfoCfg", said)


def test_it_matches_what_clusterd_wrote(shared):
    recorded = json.loads((shared / "hardware/ascend/cm-cluster-info-device.json").read_text())
    maps = [of_node(name, "DeviceInfoCfg", {"DeviceInfo": each, **each}) for name, each in recorded.items()]
    faults = (shared / "hardware/ascend/cm-nodeinfo.json").read_text()
    found = gather(maps, [of_node("mindx-dl-nodeinfo-a", "NodeInfo", faults)])
    assert json.loads(found["cluster-info-device-0"]) == recorded
    assert json.loads(found["cluster-info-node-cm"])["mindx-dl-nodeinfo-a"]["NodeStatus"] == "UnHealthy"


def test_a_map_ends_at_a_thousand_nodes_or_before_it_is_too_large():
    def sizes(maps):
        return [len(json.loads(text)) for name, text in gather(maps, []).items() if "device" in name]

    assert sizes(devices(node, {}) for node in range(1001)) == [1000, 1]
    assert sizes(devices(node, {"faults": "x" * 400_000}) for node in range(3)) == [2, 1]


def test_an_unreadable_node_holds_up_no_other_and_no_npus_make_no_maps():
    damaged = [of_node(f"mindx-dl-deviceinfo-{n}", "DeviceInfoCfg", text) for n, text in enumerate(["{", "[]", ""])]
    assert gather(damaged, []) == {}
    assert list(json.loads(gather([*damaged, devices("a", {})], [])["cluster-info-device-0"])) == [
        "mindx-dl-deviceinfo-a"
    ]
