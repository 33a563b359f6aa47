"""How close NVIDIA's chips are to one another, by NVLink and PCIe."""

from collections import Counter
from collections.abc import Sequence

import pynvml

from drover.agent.nvidia import nvml
from drover.agent.nvidia.chips import Chip
from drover.model.topology import Topology
from drover.objects.spellings import NVIDIA_GPU

_PER_NVLINK = 100
_BY_COMMON_ANCESTOR = {0: 60, 10: 50, 20: 40, 30: 30, 40: 20, 50: 10}  # From one board, to across two sockets.
_SWITCH = "switch"


def read_topologies(chips: Sequence[Chip]) -> tuple[Topology, ...]:
    """None where every pair is as good as any other."""
    ends = {chip.whole.index: _far_ends(chip) for chip in chips}
    size = max(ends, default=-1) + 1
    rows = [[0] * size for _ in range(size)]
    pairs = [(one, other) for one in chips for other in chips if one.whole.index < other.whole.index]
    for one, other in pairs:
        i, j = one.whole.index, other.whole.index
        links = ends[i][other.whole.bus_id] + min(ends[i][_SWITCH], ends[j][_SWITCH])
        ancestor = nvml.if_answered(pynvml.nvmlDeviceGetTopologyCommonAncestor, one.handle, other.handle)
        rows[i][j] = rows[j][i] = links * _PER_NVLINK + (
            0 if ancestor is None else _BY_COMMON_ANCESTOR.get(ancestor, 0)
        )
    if len({rows[one.whole.index][other.whole.index] for one, other in pairs}) < 2:
        return ()
    return (Topology(resource=NVIDIA_GPU, closeness=tuple(map(tuple, rows))),)


def _far_ends(chip: Chip) -> Counter[str]:
    """How many of its links are up to each bus ID, and to switches."""
    ends: Counter[str] = Counter()
    for link in range(pynvml.NVML_NVLINK_MAX_LINKS):
        if not nvml.if_answered(pynvml.nvmlDeviceGetNvLinkState, chip.handle, link):
            continue
        kind = nvml.if_answered(pynvml.nvmlDeviceGetNvLinkRemoteDeviceType, chip.handle, link)
        if kind == pynvml.NVML_NVLINK_DEVICE_TYPE_SWITCH:
            ends[_SWITCH] += 1
        elif pci := nvml.if_answered(pynvml.nvmlDeviceGetNvLinkRemotePciInfo, chip.handle, link):
            ends[nvml.bus_id(pci)] += 1
    return ends
