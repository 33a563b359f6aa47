"""The labels and annotations that Huawei's manifests and tools expect on nodes and pods."""

import re
from collections.abc import Sequence

import msgspec

from drover.agent.ascend.cards import Unit
from drover.agent.ascend.chips import Chip
from drover.agent.ascend.servers import server_type
from drover.agent.pods import Pod
from drover.model.cards import GIB
from drover.objects.ascend import CHIPS_ANNOTATION, SUPER_POD_LABEL

SERVER_TYPE = "accelerator-type"
NODE_FAULTS = "nodeDEnable"
UNSUPPORTED = -2  # Huawei's number for the super-pod of a server that is in none.
_REAL_CHIPS = "huawei.com/AscendReal"
_KUBELETS_CHIPS = "huawei.com/kltDev"


def node_labels(chips: Sequence[Chip], driver_version: str, architecture: str) -> dict[str, str]:
    first = chips[0]
    labels = {
        "accelerator": f"huawei-{first.family.kind}",
        SERVER_TYPE: server_type(chips),
        "host-arch": "huawei-arm" if architecture in ("aarch64", "arm64") else "huawei-x86",
        "workerselector": "dls-worker-node",
        NODE_FAULTS: "on",
        "node.kubernetes.io/npu.chip.name": first.name,
        "servertype": f"{first.family.kind}-{first.cores}" if first.cores else None,
        "mind-cluster/npu-chip-memory": f"{round(first.memory_mib / GIB)}G",
        "huawei.com/driver.version": driver_version,
        "infer-card-type": "card-300i-duo" if all(chip.product == "Atlas 300I Duo" for chip in chips) else None,
        SUPER_POD_LABEL: str(first.super_pod.number) if first.super_pod else None,
    }
    return {key: re.sub(r"[^A-Za-z0-9_.-]", "-", value)[:63].strip("_.-") for key, value in labels.items() if value}


def node_annotations(units: Sequence[Unit]) -> dict[str, str]:
    super_pod = units[0].chip.super_pod
    devices = {
        unit.name: {"IP": unit.chip.ip, "SuperDeviceID": unit.chip.super_pod.device if unit.chip.super_pod else 0}
        for unit in units
    }
    return {"baseDeviceInfos": _json(devices), "superPodID": str(super_pod.number if super_pod else UNSUPPORTED)}


def pod_annotations(pod: Pod, node: str, units: Sequence[Unit]) -> dict[str, str]:
    annotations = {_REAL_CHIPS: ",".join(unit.name for unit in units)}
    for resource in {unit.card.resource for unit in units}:
        annotations[resource] = ",".join(unit.name for unit in units if unit.card.resource == resource)
    if units[0].chip.family.trains:
        super_pod = units[0].chip.super_pod
        configuration = {
            "pod_name": pod.metadata.name,
            "server_id": node,
            "host_ip": pod.status.host_ip,
            "super_pod_id": super_pod.number if super_pod else UNSUPPORTED,
            "devices": [_device(unit) for unit in units],
        }
        annotations[CHIPS_ANNOTATION] = _json(configuration)
    return annotations


def swapped_ids(pod: Pod) -> dict[str, str]:
    """Under Volcano, Huawei's plugin mounts the scheduler's chips, whichever the kubelet chose."""
    chosen, real = (pod.metadata.annotations.get(key, "").split(",") for key in (_KUBELETS_CHIPS, _REAL_CHIPS))
    return dict(zip(chosen, real, strict=True)) if len(chosen) == len(real) and all(real) else {}


def _device(unit: Unit) -> dict[str, str]:
    device = {"device_id": str(unit.number), "device_ip": unit.chip.ip}
    return device | {"super_device_id": str(unit.chip.super_pod.device)} if unit.chip.super_pod else device


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
