from unittest.mock import Mock

import msgspec
import pytest

from drover.agent.advertiser import Node, node_patch
from drover.agent.changes import Changes
from drover.agent.inventory import Inventory
from drover.agent.kubelet import protocol
from drover.agent.kubelet.folder import Folder
from drover.agent.kubelet.plugin import Supply, _socket_name
from drover.agent.neighbours import Neighbour, Neighbours, in_checkpoint
from drover.agent.nvidia.models import slice_profile
from drover.agent.settings import PLUGIN_FOLDER
from drover.agent.supply import offered, supplies
from drover.agent.vendor import Access
from tests.agent.builders import GPU, Acme, card, pod, write_checkpoint


@pytest.mark.parametrize("unit", [1, 1024])
def test_no_device_list_nears_the_kubelets_limit_on_sixteen_of_the_largest_cards(unit):
    cards = tuple(card(index, "h200", memory_mib=143_771, memory_unit_mib=unit, tenants=100) for index in range(16))
    most = max(supply.total for supply in supplies(cards, frozenset(), None).values())
    assert len(protocol.write_devices(Supply(most, 0).slots(()))) < 100_000
    assert offered(cards, frozenset(), None)["aliyun.com/gpu-mem"].total == 16 * (143_771 // unit)


def test_what_is_offered():
    cards = (card(0), card(1, fault="Lost.", compute=80))
    assert supplies(cards, frozenset(), None)["baidu.com/v100_cgpu_core"] == (180, 100)
    assert offered((card(0, tenants=1),), frozenset(), None).keys() == {GPU}
    managed = offered(cards, {GPU}, {"baidu.com/v100_cgpu_memory", "baidu.com/p4_cgpu_memory"})
    assert managed.keys() == {"baidu.com/v100_cgpu_memory", "baidu.com/gpu-count", "aliyun.com/gpu-count"}


def test_a_fault_takes_free_slots_first():
    assert [slot for slot, healthy in Supply(4, 2).slots({"slot-3"}).items() if healthy] == ["slot-0", "slot-3"]


def test_long_names_get_sockets_that_fit_and_differ():
    paths = {str(PLUGIN_FOLDER / _socket_name(f"baidu.com/{'x' * 55}_{end}")) for end in ("core", "memory")}
    assert len(paths) == 2
    assert max(map(len, paths)) <= 107


def test_it_changes_and_removes_only_what_it_wrote():
    node = {"metadata": {"labels": {"theirs": "admin"}, "annotations": {}}, "status": {"capacity": {"cpu": "8"}}}

    def settle(labels, amounts):
        patch = node_patch(msgspec.convert(node, Node), labels, {}, amounts)
        for part, name in (("metadata", "labels"), ("metadata", "annotations"), ("status", "capacity")):
            node[part][name] = {k: v for k, v in (node[part][name] | patch[part][name]).items() if v is not None}
        assert node_patch(msgspec.convert(node, Node), labels, {}, amounts) is None
        return node["metadata"]["labels"] | node["status"]["capacity"]

    first = settle({"theirs": "1", "a": "1", "b": "1", "c": "1"}, {"x/mib": 16000, "x/old": 1})
    assert first == {"theirs": "admin", "a": "1", "b": "1", "c": "1", "cpu": "8", "x/mib": "16000", "x/old": "1"}
    node["metadata"]["labels"]["a"] = "admin"
    node["status"]["capacity"]["x/mib"] = "16k"  # As the API server writes it.
    assert settle({"a": "2", "b": "2"}, {"x/mib": 16000}) == {
        "theirs": "admin",
        "a": "admin",
        "b": "2",
        "cpu": "8",
        "x/mib": "16k",
    }


@pytest.mark.parametrize(
    ("resource", "ids", "sharing"),
    [
        (GPU, ["slot-0", "slot-1"], None),
        (GPU, [], None),
        ("rdma/hca", ["0", "1"], None),
        ("acme.com/other", ["GPU-10"], None),
        (GPU, ["GPU-0", "GPU-1"], False),  # NVIDIA's.
        (GPU, ["GPU-0::0", "GPU-0::1"], True),  # The same, with time-slicing.
        (GPU, ["GPU-0-0", "GPU-0-1"], True),  # HAMi's.
        (GPU, ["0", "1"], True),  # Which cards it hands out cannot be told.
        ("aliyun.com/gpu-mem", ["GPU-1-_-0"], True),
        ("acme.com/vgpu", ["GPU-1-0"], True),
    ],
)
def test_other_plugins_are_known_by_their_device_ids(resource, ids, sharing):
    found = list(in_checkpoint({resource: ids}, {f"GPU-{index}": card(index) for index in range(2)}))
    assert found == ([] if sharing is None else [Neighbour("acme", resource, sharing)])


@pytest.mark.parametrize(
    ("sizes", "name"),
    [((1, 1, 4864, 40960), "1g.5gb"), ((1, 1, 19968, 81920), "1g.20gb"), ((1, 3, 40192, 81559), "1c.3g.40gb")],
)
def test_a_slice_that_its_driver_does_not_name(sizes, name):
    assert slice_profile(*sizes) == name


async def test_it_takes_over_from_a_plugin_that_shared_only_when_its_pods_have_ended(tmp_path):
    inventory = Inventory([Acme(2)], Changes())
    await inventory.scan()
    neighbours = Neighbours(inventory, Folder(tmp_path), Mock())
    write_checkpoint(tmp_path, [("a", "main", ["GPU-0-7"], Access({}, {}, {}))])
    served = []
    for now, phase in ((0, "Running"), (1000, "Running"), (1029, "Succeeded"), (1030, "Succeeded")):
        neighbours.look(now, {"a": pod("a", phase=phase)}, starting=now == 0)
        served.append(len(inventory.cards))
    assert served == [0, 0, 0, 2]
