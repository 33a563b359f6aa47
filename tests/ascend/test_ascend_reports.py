"""What Huawei's tools see of a node, and what is taken over from its device plugin."""

import json

import pytest
from msgspec.structs import replace

from drover.agent.adoption import adopt
from drover.agent.ascend import Ascend, reports
from drover.agent.ascend.cards import units_of
from drover.agent.ascend.chips import Chip
from drover.agent.ascend.families import Family
from drover.agent.changes import Changes
from drover.agent.inventory import Inventory
from drover.agent.kubelet.checkpoint import Allocation
from drover.agent.ledger import open_ledger
from drover.agent.vendor import Access, Discovery, Host, View
from drover.model.cards import Demand, Grant
from drover.model.faults import Fault, Level
from drover.objects.assignment import binding_annotations
from drover.objects.meta import Meta
from tests.agent.builders import pod
from tests.ascend.server import NOW

NPU = "huawei.com/Ascend910"
CHIPS = [Chip(address=(n, 0), physical=n, family=Family.A2, name="910B3") for n in range(4)]
CARDS = tuple(unit.card for unit in units_of(CHIPS, "node1").values())


def holding(name, *cards):
    return pod(name), {"main": tuple(Grant(card.index, card.id) for card in cards)}


def test_a_drained_chip_is_unhealthy_only_once_its_job_has_left():
    faults = tuple(Fault(card=card.id, code="Cordoned", level=Level.DRAIN, message="", since=NOW) for card in CARDS[:2])
    lists = reports.device_list(View(Meta(), CARDS, faults, {}, [holding("p", CARDS[1], CARDS[2])]))
    assert (lists[NPU], lists[f"{NPU}-Unhealthy"]) == ("Ascend910-3", "Ascend910-0")
    entries = json.loads(lists[f"{NPU}-Fault"])
    assert [(entry["fault_level"], entry["fault_code"]) for entry in entries] == [("PreSeparateNPU", "")] * 2


def test_a_binding_lists_chips_but_not_other_cards():
    assignment = {"a": (Grant(10, "Ascend910-10@n"), Grant(9, "Ascend910-9@n")), "b": (Grant(0, "GPU-0"),)}
    annotations = binding_annotations(assignment, [Demand("a", NPU, 2), Demand("b", "nvidia.com/gpu", 1)])
    assert annotations.keys() == {"drover.dev/cards", NPU}
    assert annotations[NPU] == "Ascend910-9,Ascend910-10"


async def test_a_pod_from_before_drover_holds_its_real_chips_and_not_the_kubelets(tmp_path, monkeypatch):
    vendor, changes = Ascend(Host(tmp_path), "node1"), Changes()
    monkeypatch.setattr(vendor, "scan", lambda node: Discovery("1", CARDS))
    inventory = Inventory([vendor], changes)
    await inventory.scan()
    old = pod("old", main={NPU: 1})
    annotations = {"huawei.com/kltDev": "Ascend910-0", "huawei.com/AscendReal": "Ascend910-3"}
    old = replace(old, metadata=replace(old.metadata, annotations=annotations))
    checkpoint = [Allocation("old", "main", NPU, frozenset({"Ascend910-0"}), Access({}, {}, {}))]
    async with open_ledger(tmp_path, changes) as ledger:
        adopt(checkpoint, {"old": old}, inventory, ledger)
        assert ledger.holders() == {"Ascend910-3@node1": ["old"]}


@pytest.mark.slow
def test_metrics_have_npu_exporters_names(server):
    def exported(machine, *held):
        cards = machine.scan().cards
        faults = tuple(machine.examine().values())
        view = View(Meta(), cards, faults, machine.ask("read"), [holding(f"p{n}", cards[n]) for n in held])
        samples = [sample for family in machine.ask("metrics", view) for sample in family.samples]
        return {(s.name, s.labels.get("id"), s.labels.get("pod_name")): s.value for s in samples}, samples

    training = server("ascend910b:3")
    for chip, what in enumerate(("code=80E01801", "net=3", "lost")):
        training.scan()
        training.fault(chip, what)
    values, samples = exported(training, 0)
    assert {
        ("machine_npu_nums", None, None): 3,
        ("npu_chip_info_health_status", "0", "p0"): 0,
        ("npu_chip_info_error_code", "0", "p0"): 0x80E01801,
        ("npu_chip_info_hbm_ecc_double_bit_error_cnt", "0", "p0"): 1,
        ("container_npu_total_memory", "0", "p0"): 65536,
        ("npu_chip_info_power", "1", ""): 93.6,
        ("npu_chip_info_health_status", "1", ""): 1,
        ("npu_chip_info_network_status", "1", ""): 0,
        ("npu_chip_info_health_status", "2", ""): -1,
    }.items() <= values.items()
    assert samples[2].labels["model_name"] == "910B3-Ascend-V1"

    values, _ = exported(server("ascend310p-vnpu:2"), 0, 1)
    assert values["machine_card_nums", None, None] == 1
    assert values["container_npu_used_memory", "0", "p0"] == 1412
    assert values["vnpu_pod_total_memory", "1", "p1"] == 22140 * 1024
    assert not any("hbm" in name or "link" in name for name, *_ in values)
