"""Reads the node's chips from NVML, each as one card or as its MIG slices."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pynvml
from msgspec.structs import replace

from drover.agent.nvidia import nvml
from drover.agent.nvidia.models import model_name, slice_profile
from drover.agent.nvidia.nvml import Handle
from drover.agent.settings import Sharing
from drover.logs import Logger
from drover.model.cards import Card
from drover.objects.nodecards import FIRMWARE
from drover.objects.spellings import NVIDIA_GPU

VENDOR = "nvidia"
MIG_PREFIX = "nvidia.com/mig-"

log = Logger(__name__)


@dataclass(frozen=True)
class Part:
    """What is given to pods: a chip, or a slice of it."""

    card: Card
    handle: Handle
    instances: tuple[int, int] | None = None  # A slice's GPU instance and compute instance.


@dataclass(frozen=True)
class Chip:
    whole: Card
    handle: Handle
    minor: int  # It names the device node.
    capability: tuple[int, int]
    can_be_sliced: bool
    parts: tuple[Part, ...]


def read_chips(sharing: Sharing) -> list[Chip | None]:
    """By index, with None for one that does not answer."""
    chips: list[Chip | None] = []
    for index in range(pynvml.nvmlDeviceGetCount()):
        try:
            chips.append(_read_chip(index, sharing))
        except pynvml.NVMLError as error:
            log.debug("cannot read a card", index=index, error=error)
            chips.append(None)
    return chips


def _read_chip(index: int, sharing: Sharing) -> Chip:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    product = pynvml.nvmlDeviceGetName(handle)
    memory_mib = pynvml.nvmlDeviceGetMemoryInfo(handle).total >> 20
    itemised = nvml.if_answered(pynvml.nvmlDeviceGetMemoryInfo, handle, pynvml.nvmlMemory_v2)
    vbios = nvml.if_answered(pynvml.nvmlDeviceGetVbiosVersion, handle)
    whole = Card(
        id=pynvml.nvmlDeviceGetUUID(handle),
        index=index,
        vendor=VENDOR,
        model=model_name(product, memory_mib),
        product=product,
        resource=NVIDIA_GPU,
        memory_mib=memory_mib,
        bus_id=nvml.bus_id(pynvml.nvmlDeviceGetPciInfo(handle)),
        numa_node=nvml.if_supported(pynvml.nvmlDeviceGetNumaNodeId, handle),
        details={FIRMWARE: vbios} if vbios else {},
    )
    mig = nvml.if_supported(pynvml.nvmlDeviceGetMigMode, handle)
    if mig and mig[0]:
        unsliced = Part(replace(whole, fault="It is in MIG mode, and has no slices."), handle)
        parts = tuple(_slices(whole, handle)) or (unsliced,)
    else:
        shareable = replace(
            whole,
            tenants=sharing.tenants,
            compute=sharing.compute,
            memory_unit_mib=sharing.memory_unit_mib,
            reserved_mib=itemised.reserved >> 20 if itemised else 0,
        )
        parts = (Part(shareable, handle),)
    capability = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
    return Chip(whole, handle, pynvml.nvmlDeviceGetMinorNumber(handle), capability, mig is not None, parts)


def _slices(whole: Card, chip: Handle) -> Iterator[Part]:
    for position in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(chip)):
        try:
            handle = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(chip, position)
        except pynvml.NVMLError as error:
            if error.value != pynvml.NVML_ERROR_NOT_FOUND:
                raise
            continue
        size = pynvml.nvmlDeviceGetAttributes(handle)
        # Only the name tells of extras, such as the media engines of `1g.10gb+me`. Old drivers leave it out.
        named = re.search(r" MIG (\S+)$", nvml.if_supported(pynvml.nvmlDeviceGetName, handle) or "")
        sevenths = size.computeInstanceSliceCount, size.gpuInstanceSliceCount
        profile = named[1] if named else slice_profile(*sevenths, size.memorySizeMB, whole.memory_mib)
        card = replace(
            whole,
            id=pynvml.nvmlDeviceGetUUID(handle),
            parent=whole.id,
            product=f"{whole.product} MIG {profile}",
            resource=MIG_PREFIX + profile.replace("+", "."),
            memory_mib=size.memorySizeMB,
        )
        instances = pynvml.nvmlDeviceGetGpuInstanceId(handle), pynvml.nvmlDeviceGetComputeInstanceId(handle)
        yield Part(card, handle, instances)
