"""The kubelet's record of the devices that it has given to containers. Its format is internal to Kubernetes."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from drover.agent.kubelet.protocol import read_container_response
from drover.agent.vendor import Access
from drover.errors import DroverError

FILE_NAME = "kubelet_internal_checkpoint"


@dataclass(frozen=True)
class Allocation:
    pod_uid: str
    container: str
    resource: str
    device_ids: frozenset[str]
    access: Access  # The plugin's answer, which the kubelet replays each time that it starts the container.


class _Entry(msgspec.Struct, rename="pascal"):
    pod_uid: str = msgspec.field(name="PodUID")
    container_name: str
    resource_name: str
    ids_by_numa_node: dict[str, list[str]] = msgspec.field(name="DeviceIDs")
    alloc_resp: bytes | None = None


class _Data(msgspec.Struct, rename="pascal"):
    pod_device_entries: list[_Entry] | None
    registered_devices: dict[str, list[str] | None] | None = None


class _Checkpoint(msgspec.Struct, rename="pascal"):
    data: _Data


def read_checkpoint(plugin_folder: Path) -> list[Allocation]:
    """It keeps pods that have ended until the kubelet next allocates a device."""
    try:
        return [
            Allocation(
                entry.pod_uid,
                entry.container_name,
                entry.resource_name,
                frozenset(id_ for ids in entry.ids_by_numa_node.values() for id_ in ids),
                read_container_response(entry.alloc_resp or b""),
            )
            for entry in _read(plugin_folder).pod_device_entries or ()
        ]
    except ValueError as error:
        raise _unreadable(plugin_folder, error) from None


def read_registered(plugin_folder: Path) -> dict[str, list[str]]:
    """The healthy device IDs that each resource's plugin last listed. That plugin may have gone since."""
    return {resource: ids or [] for resource, ids in (_read(plugin_folder).registered_devices or {}).items()}


def _read(plugin_folder: Path) -> _Data:
    try:
        return msgspec.json.decode((plugin_folder / FILE_NAME).read_bytes(), type=_Checkpoint).data
    except FileNotFoundError:
        return _Data(None)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise _unreadable(plugin_folder, error) from None


def _unreadable(plugin_folder: Path, error: Exception) -> DroverError:
    return DroverError(
        f"Cannot read the kubelet's checkpoint {plugin_folder / FILE_NAME}: {error}",
        "Check that Drover supports this version of Kubernetes.",
    )
