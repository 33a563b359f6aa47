import pytest

from drover.agent.nvidia.absence import NEEDS_DRIVER_LABEL, driver_request
from drover.agent.vendor import Host

ROOTS = ["/run/nvidia/driver", "/"]
DEVICE = "/sys/bus/pci/devices/0000:18:00.0"
CARD = {f"{DEVICE}/vendor": "0x10de\n", f"{DEVICE}/class": "0x030200\n"}
OWN = {"/usr/lib64/libnvidia-ml.so.550.54.15": ""}
CONTAINERS = {"/run/nvidia/driver/usr/lib64/libnvidia-ml.so.580.65.06": ""}
MODULE = {"/sys/module/nvidia/refcnt": "0"}
ASKED = {NEEDS_DRIVER_LABEL: "ubuntu22.04"}


def host_with(root, files):
    host = Host(root)
    for path, text in ({"/etc/os-release": 'ID_LIKE=debian\nID=ubuntu\nVERSION_ID="22.04"\n'} | files).items():
        host.path(path).parent.mkdir(parents=True, exist_ok=True)
        host.path(path).write_text(text)
    return host


@pytest.mark.parametrize(
    ("files", "labels", "asks"),
    [
        pytest.param(CARD, {}, True, id="a card and no driver"),
        pytest.param({}, {}, False, id="no card"),
        pytest.param(CARD | {f"{DEVICE}/class": "0x020700"}, {}, False, id="another kind of device"),
        pytest.param(CARD | {f"{DEVICE}/vendor": "0x1a03"}, {}, False, id="another vendor's display"),
        pytest.param(CARD | OWN, {}, False, id="the node's own driver"),
        pytest.param(CARD | MODULE, {}, False, id="the node's own driver, in the middle of an upgrade"),
        pytest.param(CARD | CONTAINERS, {}, False, id="somebody else's container"),
        pytest.param(CARD, {"nvidia.com/gpu.deploy.driver": "true"}, False, id="the GPU Operator is about to"),
        pytest.param(CARD | MODULE, ASKED, True, id="our container has loaded the modules"),
        pytest.param(CARD | MODULE | CONTAINERS, ASKED, True, id="our container serves"),
        pytest.param(MODULE, ASKED, True, id="the card fell off the bus"),
        pytest.param(CARD | OWN | CONTAINERS, ASKED, True, id="the node got libraries while ours serves"),
        pytest.param(CARD | OWN, ASKED, False, id="the node got its own first"),
    ],
)
def test_which_nodes_ask_for_a_driver(tmp_path, files, labels, asks):
    assert driver_request(host_with(tmp_path, files), ROOTS, labels) == (ASKED if asks else {})


def test_a_card_of_a_virtual_machine_needs_none(tmp_path):
    host = host_with(tmp_path, CARD)
    host.path(f"{DEVICE}/driver").symlink_to("../../../bus/pci/drivers/vfio-pci")
    assert driver_request(host, ROOTS, {}) == {}


def test_the_system_is_the_nodes_even_behind_an_absolute_link(tmp_path):
    host = host_with(tmp_path, CARD | {"/usr/lib/os-release": 'ID="rhel"\nVERSION_ID="9.4"\n'})
    host.path("/etc/os-release").unlink()
    host.path("/etc/os-release").symlink_to("/usr/lib/os-release")
    assert driver_request(host, ROOTS, {}) == {NEEDS_DRIVER_LABEL: "rhel9.4"}
