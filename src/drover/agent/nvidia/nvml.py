"""Reads the node's cards from NVML."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pynvml

from drover.agent.nvidia.models import model_name
from drover.agent.settings import Sharing
from drover.agent.vendor import Discovery, DriverError
from drover.logs import Logger
from drover.model.cards import Card
from drover.objects.demands import NVIDIA_GPU

VENDOR = "nvidia"

T = TypeVar("T")

log = Logger(__name__)


def load(library: Path) -> None:
    """The binding asks the loader for NVML by soname, and gets a library that is already loaded."""
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        raise DriverError(f"Cannot load NVML: {error}") from None


def discover(sharing: Sharing) -> tuple[Discovery, dict[str, int]]:
    """The cards that answer, and by ID their minor numbers, which name their device nodes."""
    try:
        pynvml.nvmlInit()
        try:
            found = [read for index in range(pynvml.nvmlDeviceGetCount()) if (read := _read_card(index, sharing))]
            version = pynvml.nvmlSystemGetDriverVersion()
        finally:
            pynvml.nvmlShutdown()  # An open NVML would keep the kernel module from being upgraded.
    except pynvml.NVMLError as error:
        raise DriverError(f"NVML does not work: {error}.") from None
    return Discovery(version, tuple(card for card, _ in found)), {card.id: minor for card, minor in found}


def _read_card(index: int, sharing: Sharing) -> tuple[Card, int] | None:
    try:
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        product = pynvml.nvmlDeviceGetName(handle)
        memory_mib = pynvml.nvmlDeviceGetMemoryInfo(handle).total >> 20
        mig = _if_supported(lambda: pynvml.nvmlDeviceGetMigMode(handle)[0])
        card = Card(
            id=pynvml.nvmlDeviceGetUUID(handle),
            index=index,
            vendor=VENDOR,
            model=model_name(product, memory_mib),
            product=product,
            resource=NVIDIA_GPU,
            memory_mib=memory_mib,
            bus_id=_sysfs_bus_id(pynvml.nvmlDeviceGetPciInfo(handle).busId),
            numa_node=_if_supported(lambda: pynvml.nvmlDeviceGetNumaNodeId(handle)),
            tenants=sharing.tenants,
            compute=sharing.compute,
            memory_unit_mib=sharing.memory_unit_mib,
            reserved_mib=_reserved_mib(handle),
            fault="It is in MIG mode, so it cannot be used whole." if mig else None,
        )
        return card, pynvml.nvmlDeviceGetMinorNumber(handle)
    except pynvml.NVMLError as error:
        log.warning("cannot read a card", index=index, error=error)
        return None


def _reserved_mib(handle: object) -> int:
    memory = _if_supported(lambda: pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2))
    return memory.reserved >> 20 if memory else 0


def _if_supported(query: Callable[[], T]) -> T | None:
    try:
        return query()
    except pynvml.NVMLError as error:
        if error.value in (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND):
            return None
        raise


def _sysfs_bus_id(bus_id: str) -> str:
    domain, _, rest = bus_id.lower().partition(":")
    return f"{int(domain, 16):04x}:{rest}"
