"""Tells a node that has NVIDIA's cards and no driver, so that the chart's driver container comes to it."""

import contextlib
import re
from collections.abc import Mapping, Sequence

from drover.agent.nvidia.driver import CONTAINER_ROOT, find_driver
from drover.agent.vendor import Host
from drover.objects.nodecards import NEEDS_DRIVER_LABEL

_GPU_OPERATOR_LABEL = "nvidia.com/gpu.deploy.driver"
_PCI_VENDOR = "0x10de"
_PCI_CLASSES = ("0x0300", "0x0302")  # VGA and 3D controllers, and not a card's audio or an NVSwitch.


def driver_request(host: Host, roots: Sequence[str], labels: Mapping[str, str]) -> dict[str, str]:
    """The label, if the node should have it.

    Once it is there, it stays while the container loads the driver, restarts, or loses a card: taking it away would
    stop the container. It goes only when the node has got a driver of its own, and the container serves none.
    """
    in_container = find_driver(host, [CONTAINER_ROOT])
    own = find_driver(host, [root for root in roots if root != CONTAINER_ROOT])
    if NEEDS_DRIVER_LABEL in labels:
        wanted = bool(in_container or not own)
    else:
        provided = own or in_container or labels.get(_GPU_OPERATOR_LABEL) == "true"
        wanted = not provided and not host.path("/sys/module/nvidia").exists() and _has_card(host)
    return {NEEDS_DRIVER_LABEL: _system(host)} if wanted else {}


def _has_card(host: Host) -> bool:
    """One that is passed through to a virtual machine does not count."""
    return any(
        host.read(f"{device}/vendor") == _PCI_VENDOR
        and host.read(f"{device}/class").startswith(_PCI_CLASSES)
        and not _is_passed_through(host, device)
        for device in (f"/sys/bus/pci/devices/{each.name}" for each in host.path("/sys/bus/pci/devices").glob("*"))
    )


def _is_passed_through(host: Host, device: str) -> bool:
    with contextlib.suppress(OSError):
        return "vfio" in host.path(f"{device}/driver").readlink().name
    return False


def _system(host: Host) -> str:
    # A link in /etc that is absolute would lead into the agent's own image.
    path = "/usr/lib/os-release" if host.path("/etc/os-release").is_symlink() else "/etc/os-release"
    fields = dict(re.findall(r"""^(ID|VERSION_ID)=["']?([A-Za-z0-9._-]{1,30})""", host.read(path), re.MULTILINE))
    return (fields.get("ID", "") + fields.get("VERSION_ID", "")).strip("._-") or "unknown"
