"""The agent's NVIDIA vendor on the stand-in NVML: wiring, slices, labels and faults."""

import json
import re

import pytest

from tests.native.machine import Machine

PRELUDE = """
import json, pathlib, sys, msgspec
from datetime import UTC, datetime
from drover.agent.health import advance
from drover.agent.nvidia import Nvidia
from drover.agent.settings import Settings
from drover.agent.vendor import Host, Recipient, Record
from drover.local.hardware.nvidia import set_fault
from drover.model.cards import Grant
from tests.agent.builders import pod

host = Host(pathlib.Path(sys.argv[1]))
def vendor(**settings):
    return Nvidia(Settings("node1", host, 0, "", ("/run/nvidia/driver",), **settings))
def show(value):
    print(msgspec.json.encode(value).decode())
"""

FAULTS = """
nvidia, record, steps = vendor(), Record(), {}
indices = {card.id: card.index for card in nvidia.scan(None).cards}
def step(name, *faults, scan=False):
    global record
    for index, fault in faults:
        set_fault(host.root.parent / "state", index, fault)
    found = len(nvidia.scan(None).cards) if scan else None
    now = datetime.now(UTC)
    record = advance(record, list(nvidia.examine(record, now)), now)
    steps[name] = [found, *sorted(f"{indices[each.card]} {each.code} {each.level}" for each in record.standing)]

step("well")
step("errors", (0, "xid=13"), (0, "xid=13"), (1, "xid=48"))
steps["counted"] = [reading.errors for reading in nvidia.read().values()][:2]
step("off the bus, and missed by a scan", (2, "xid=79"), scan=True)
step("still", scan=True)
nvidia = vendor()
step("restarted", scan=True)
record = Record()
step("record lost")
step("repaired", (1, "clear"), (2, "clear"), scan=True)
show(steps)
"""


def run(machine, script):
    return json.loads(machine.python(PRELUDE + script))


def test_closeness_follows_the_recording_of_a_dgx1(tmp_path, cache, shared):
    lines = (shared / "hardware/nvidia/topo-dgx1-v100.txt").read_text().splitlines()
    recorded = [line.split()[1:9] for line in lines if re.match(r"GPU[0-7]", line)]
    (topology,) = run(Machine(tmp_path, cache, "v100-32g:8"), "show(vendor().scan(None).topologies)")
    names = {0: "X", 10: "SYS"}
    assert [[names.get(score, f"NV{score // 100}") for score in row] for row in topology["closeness"]] == recorded


@pytest.mark.slow
def test_slices_switches_and_labels(tmp_path, cache):
    machine = Machine(tmp_path, cache, "a100-80g-mig:6")
    script = """
nvidia = vendor()
found = nvidia.scan(None)
card = found.cards[2]
access = nvidia.access(Recipient(pod("a"), "main", (card,), (Grant(1, card.id),), {}, (), host.root))
show([found, sorted(access.devices), vendor(nvidia_models=("t4",)).scan(None)])
"""
    found, devices, other_model = run(machine, script)
    first = [(card["index"], card["resource"], card.get("tenants", 1)) for card in found["cards"][:5]]
    assert first == [
        (0, "nvidia.com/gpu", 20),
        (1, "nvidia.com/mig-3g.40gb", 1),
        (1, "nvidia.com/mig-2g.20gb", 1),
        (1, "nvidia.com/mig-1g.10gb", 1),
        (1, "nvidia.com/mig-1g.10gb", 1),
    ]
    # Twelve links through the switches, and then by PCIe: the same host bridge, or the other socket.
    assert found["topologies"][0]["closeness"][0] == [0, 0, 1230, 0, 1210]
    labels = {
        "gpu.product": "NVIDIA-A100-SXM4-80GB",
        "gpu.count": "6",
        "gpu.memory": "81920",
        "gpu.family": "ampere",
        "mig.capable": "true",
        "mig-1g.10gb.count": "6",
        "cuda.driver-version.full": "580.65.06",
        "cuda.runtime-version.full": "13.0",
    }
    assert {name: found["labels"][f"nvidia.com/{name}"] for name in labels} == labels
    assert (other_model["cards"], other_model["notes"]) == (
        [],
        ["Its a100-80g cards are not served: --gpu-type names t4."],
    )

    for device in machine.hardware.devices.keys() - {type(tmp_path)(device) for device in devices}:
        machine.path(device).unlink()
    chip, piece = machine.smi("-L").stdout.splitlines()
    assert found["cards"][2]["parent"] in chip
    assert piece.split() == ["MIG", "2g.20gb", "Device", "0:", "(UUID:", f"{found['cards'][2]['id']})"]


def test_faults_come_and_go_with_what_the_driver_shows(tmp_path, cache):
    broken = ["0 Xid13 Notice", "1 Xid48 Fatal", "2 Lost Fatal", "2 Xid79 Fatal"]
    assert run(Machine(tmp_path, cache), FAULTS) == {
        "well": [None],
        "errors": [None, *broken[:2]],
        "counted": [
            {"ecc_corrected": 0, "ecc_uncorrected": 0, "xid_13": 2},
            {"ecc_corrected": 0, "ecc_uncorrected": 1, "xid_48": 1},
        ],
        "off the bus, and missed by a scan": [3, *broken],
        "still": [3, *broken],
        "restarted": [3, *broken],
        "record lost": [None, "1 NeedsReset Fatal"],
        "repaired": [4],
    }


@pytest.mark.slow
def test_a_node_says_that_it_lacks_the_device_that_cuda_needs(tmp_path, cache):
    script = """
nvidia = vendor()
before = nvidia.scan(None).notes
for device in host.root.glob("**/dev/nvidia-uvm"):
    device.unlink()
show([before, nvidia.scan(None).notes])
"""
    before, (note,) = run(Machine(tmp_path, cache), script)
    assert (before, "nvidia-modprobe -u" in note) == ([], True)


@pytest.mark.slow
def test_it_lets_go_of_a_driver_whose_root_goes_and_takes_up_the_next(tmp_path, cache):
    script = """
import pynvml
def is_open():
    try:
        return bool(pynvml.nvmlDeviceGetCount())
    except pynvml.NVMLError_Uninitialized:
        return False
root, away = host.path("/run/nvidia/driver"), host.path("/away")
nvidia, steps = vendor(), []
root.rename(away)
steps.append(nvidia.scan(None))
away.rename(root)
steps.append([len(nvidia.scan(None).cards), is_open()])
root.rename(away)
steps.append([nvidia.read(), is_open(), nvidia.scan(None)])
away.rename(root)
steps.append([len(nvidia.scan(None).cards), is_open()])
show(steps)
"""
    assert run(Machine(tmp_path, cache, "t4:2"), script) == [None, [2, True], [{}, False, None], [2, True]]
