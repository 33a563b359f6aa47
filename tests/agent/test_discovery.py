import platform
import threading
from unittest.mock import Mock

import pytest

from drover.agent.changes import Changes
from drover.agent.inventory import Inventory
from drover.agent.nvidia.driver import find_driver
from drover.agent.nvidia.models import model_name
from drover.agent.vendor import Discovery, DriverError, Host
from drover.local.hardware.nvidia import MODELS
from tests.agent.builders import Acme, card

ROOTS = ["/run/nvidia/driver", "/"]
DEBIAN = f"/usr/lib/{platform.machine()}-linux-gnu"


def host_with(root, *files, links=None):
    host = Host(root)
    for path in files:
        host.path(path).parent.mkdir(parents=True, exist_ok=True)
        host.path(path).touch()
    for path, target in (links or {}).items():
        host.path(path).symlink_to(target)
    return host


@pytest.mark.parametrize(
    ("product", "memory_mib", "name"),
    [
        *((model.product, model.memory_mib, name) for name, model in MODELS.items() if not model.slices),
        ("Tesla V100-PCIE-16GB", 16160, "v100-16g"),
        ("NVIDIA A100 80GB PCIe", 81251, "a100-80g"),
        ("NVIDIA A100-SXM4-40GB", 40536, "a100-40g"),
        ("NVIDIA A10G", 23028, "a10g"),
        ("NVIDIA L40S", 46068, "l40s"),
        ("NVIDIA GeForce RTX 4090", 24564, "rtx-4090"),
        ("", 0, "unknown"),
    ],
)
def test_model_names(product, memory_mib, name):
    assert model_name(product, memory_mib) == name


def test_libraries_go_under_their_sonames_into_both_families_folders(tmp_path):
    names = {"libnvidia-ml": "1", "libcuda": "1", "libnvidia-nvvm": "4", "libnvidia-gpucomp": "550.54.15"}
    host = host_with(
        tmp_path,
        *(f"{DEBIAN}/{name}.so.550.54.15" for name in names),
        f"{DEBIAN}/libnvidia-ml.so.535.1.1",
        "/usr/bin/nvidia-smi",
        links={f"{DEBIAN}/libnvidia-ml.so.1": f"{DEBIAN}/libnvidia-ml.so.550.54.15"},
    )
    assert find_driver(host, ROOTS).files() == {
        "/usr/bin/nvidia-smi": "/usr/bin/nvidia-smi",
        **{
            f"{folder}/{name}.so.{number}": f"{DEBIAN}/{name}.so.550.54.15"
            for name, number in names.items()
            for folder in (DEBIAN, "/usr/lib64")
        },
    }


def test_a_driver_container_comes_first_and_has_its_own_devices(tmp_path):
    host = host_with(
        tmp_path,
        "/usr/lib64/libnvidia-ml.so.535.1.1",
        f"/run/nvidia/driver{DEBIAN}/libnvidia-ml.so.570.1",
        "/run/nvidia/driver/dev/nvidia0",
    )
    driver = find_driver(host, ROOTS)
    assert driver.version == "570.1"
    assert (driver.device("nvidia0"), driver.device("nvidia1")) == ("/run/nvidia/driver/dev/nvidia0", None)


async def test_cards_that_stop_answering_are_out_of_service_until_they_answer(monkeypatch):
    monkeypatch.setattr("drover.agent.inventory.SECOND_OPINION_SECONDS", 0)
    vendor = Acme(0)
    inventory = Inventory([vendor], Changes())

    async def faults(found):
        vendor.found = found
        await inventory.scan()
        return [card.fault for card in inventory.cards]

    both = Discovery("1.0", (card(0), card(1)))
    assert await faults(None) == []
    assert await faults(both) == [None, None]
    assert await faults(DriverError("It hangs.")) == ["It hangs.", "It hangs."]
    assert await faults(Discovery("1.0", (card(1),))) == ["The driver no longer finds it.", None]
    assert await faults(both) == [None, None]


async def test_one_bad_answer_from_the_driver_is_no_fault(monkeypatch):
    monkeypatch.setattr("drover.agent.inventory.SECOND_OPINION_SECONDS", 0)
    vendor, well = Acme(0), Discovery("1.0", (card(0),))
    vendor.scan = Mock(side_effect=[well, DriverError("It is busy."), well])
    inventory = Inventory([vendor], Changes())
    for _ in range(2):
        await inventory.scan()
    assert [each.fault for each in inventory.cards] == [None]


async def test_the_cards_of_a_driver_that_hangs_are_out_of_service(monkeypatch):
    monkeypatch.setattr("drover.agent.inventory.SECOND_OPINION_SECONDS", 0)
    vendor, woken = Acme(1), threading.Event()
    inventory = Inventory([vendor], Changes())
    await inventory.scan()
    monkeypatch.setattr("drover.agent.inventory.HUNG_SECONDS", 0.01)
    vendor.scan = lambda node: woken.wait()
    try:
        await inventory.scan()
    finally:
        woken.set()
    assert "has not answered" in inventory.cards[0].fault
