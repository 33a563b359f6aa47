"""NVIDIA's own binding, and the agent's NVIDIA vendor on top of it, against the stand-in."""

import json

from tests.native.machine import Machine

MONITOR = """
from pynvml import *

def error_of(call, *args):
    try:
        call(*args)
    except NVMLError as error:
        return error.value

nvmlInit(); nvmlInit(); nvmlShutdown()
assert (nvmlSystemGetDriverVersion(), nvmlSystemGetCudaDriverVersion_v2()) == ("580.65.06", 13000)
cards = [nvmlDeviceGetHandleByIndex(i) for i in range(nvmlDeviceGetCount())]
assert [nvmlDeviceGetMinorNumber(card) for card in cards] == [2, 3, 0, 1]
assert [nvmlDeviceGetNumaNodeId(card) for card in cards] == [0, 0, 1, 1]
card = cards[3]
assert nvmlDeviceGetIndex(nvmlDeviceGetHandleByUUID(nvmlDeviceGetUUID(card))) == 3
assert nvmlDeviceGetIndex(nvmlDeviceGetHandleByPciBusId(nvmlDeviceGetPciInfo(card).busId)) == 3
assert nvmlDeviceGetCudaComputeCapability(card) == (7, 0)
old, new = nvmlDeviceGetMemoryInfo(card), nvmlDeviceGetMemoryInfo(card, nvmlMemory_v2)
assert old.total == old.used + old.free == new.reserved + new.used + new.free == 32 << 30
assert nvmlDeviceGetUtilizationRates(card).gpu == 0
assert nvmlDeviceGetTemperature(card, NVML_TEMPERATURE_GPU) == nvmlDeviceGetTemperatureV(card, NVML_TEMPERATURE_GPU) > 0
assert 0 < nvmlDeviceGetPowerUsage(card) < nvmlDeviceGetEnforcedPowerLimit(card) == 300_000
assert nvmlDeviceGetComputeRunningProcesses(card) == nvmlDeviceGetGraphicsRunningProcesses(card) == []
assert error_of(nvmlDeviceGetMigMode, card) == NVML_ERROR_NOT_SUPPORTED
assert error_of(nvmlDeviceGetHandleByIndex, 4) == error_of(nvmlDeviceGetName, None) == NVML_ERROR_INVALID_ARGUMENT
assert error_of(nvmlDeviceGetHandleByUUID, "GPU-0") == NVML_ERROR_NOT_FOUND
nvmlShutdown()
assert error_of(nvmlDeviceGetName, card) == NVML_ERROR_UNINITIALIZED
print("done")
"""

AGENT = """
import json, pathlib, sys, msgspec
from drover.agent.nvidia import Nvidia
from drover.agent.settings import Settings
from drover.agent.vendor import Host, Recipient
from drover.model.cards import Grant
from tests.agent.builders import pod
from drover.errors import DroverError

def outcome(call, *args):
    try:
        return msgspec.to_builtins(call(*args))
    except DroverError as error:
        return f"{type(error).__name__}: {error.message}"

host = Host(pathlib.Path(sys.argv[1]))
nvidia = Nvidia(Settings("node1", host, 0, "", ("/run/nvidia/driver", "/")))
driver, aside, control = host.path("/run/nvidia/driver"), host.path("/aside"), host.path("/dev/nvidiactl")
seen = {}
driver.rename(aside)
seen["no driver"] = outcome(nvidia.scan, None)
aside.rename(driver)
control.unlink()
seen["not loaded"] = outcome(nvidia.scan, None)
control.touch()
seen["found"] = outcome(nvidia.scan, None)
first = nvidia.scan(None).cards[0]
recipient = Recipient(pod("a"), "main", (first,), (Grant(0, first.id),), {}, (), host.root)
seen["access"] = outcome(nvidia.access, recipient)
host.path("/dev/nvidia2").unlink()
seen["no device"] = outcome(nvidia.access, recipient)
(driver / "usr/lib64/libnvidia-ml.so.580.65.06").rename(driver / "usr/lib64/libnvidia-ml.so.590.1")
seen["upgraded"] = outcome(nvidia.scan, None)
print(json.dumps(seen))
"""


def test_nvidias_binding_reads_the_cards(tmp_path, cache):
    machine = Machine(tmp_path, cache)
    assert machine.python(MONITOR, LD_LIBRARY_PATH=str(machine.path("/run/nvidia/driver/usr/lib64"))) == "done\n"


def test_the_agent_follows_a_driver_from_before_its_install_to_its_upgrade(tmp_path, cache):
    machine = Machine(tmp_path, cache, "a100-80g:4")
    uuids = machine.smi("--query-gpu=uuid", "--format=csv,noheader").stdout.split()
    seen = json.loads(machine.python(AGENT))

    assert seen["no driver"] is None
    assert seen["not loaded"] == "DriverError: NVML does not work: Driver Not Loaded."
    assert [card["id"] for card in seen["found"]["cards"]] == uuids
    assert seen["found"]["cards"][3] == {
        "details": {"firmware": "90.00.00.00.01"},
        "id": uuids[3],
        "index": 3,
        "vendor": "nvidia",
        "model": "a100-80g",
        "product": "NVIDIA A100-SXM4-80GB",
        "resource": "nvidia.com/gpu",
        "memoryMib": 81920,
        "busId": "0000:8c:00.0",
        "numaNode": 1,
        "tenants": 20,
        "reservedMib": 869,
    }
    assert set(seen["access"]["devices"]) == {f"/dev/nvidia{end}" for end in ("2", "ctl", "-uvm", "-uvm-tools")}
    assert seen["access"]["env"] == {"NVIDIA_VISIBLE_DEVICES": "void"}
    assert "has no device node" in seen["no device"]
    assert seen["upgraded"].startswith("Misconfigured: The NVIDIA driver changed")
