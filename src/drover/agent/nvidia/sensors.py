"""What NVML tells of a running chip: its Xids, its condition and its use."""

from collections.abc import Iterator, Sequence
from ctypes import c_void_p, cast
from typing import Any, NamedTuple

import pynvml

from drover.agent.nvidia import nvml
from drover.agent.nvidia.chips import Chip, Part
from drover.agent.nvidia.diagnosis import DRAIN, REBOOT, RESET, Symptoms
from drover.agent.vendor import Process, Reading

_NO_INSTANCE = 0xFFFFFFFF
_MOST_EVENTS_AT_ONCE = 1000
_REMEDIES = {1: RESET, 2: REBOOT, 3: DRAIN, 4: DRAIN, 6: RESET, 7: REBOOT}  # By NVML's recovery action.
_ECC = {
    "ecc_corrected": pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED,
    "ecc_uncorrected": pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
}
_PROCESS_LISTS = (  # Drivers before 510 have only the second of each.
    (pynvml.nvmlDeviceGetComputeRunningProcesses_v3, pynvml.nvmlDeviceGetComputeRunningProcesses_v2),
    (pynvml.nvmlDeviceGetGraphicsRunningProcesses_v3, pynvml.nvmlDeviceGetGraphicsRunningProcesses_v2),
    (pynvml.nvmlDeviceGetMPSComputeRunningProcesses_v3, pynvml.nvmlDeviceGetMPSComputeRunningProcesses_v2),
)


class Xid(NamedTuple):
    card: str
    number: int


class XidListener:
    """The driver keeps what comes between two calls of `take`."""

    def __init__(self) -> None:
        self._set = pynvml.nvmlEventSetCreate()
        self._chips: dict[int | None, Chip] = {}

    def listen_to(self, chips: Sequence[Chip]) -> None:
        for chip in chips:
            if _address(chip.handle) not in self._chips:
                nvml.if_answered(
                    pynvml.nvmlDeviceRegisterEvents, chip.handle, pynvml.nvmlEventTypeXidCriticalError, self._set
                )
            self._chips[_address(chip.handle)] = chip

    def take(self) -> Iterator[Xid]:
        for _ in range(_MOST_EVENTS_AT_ONCE):
            if (event := nvml.if_answered(pynvml.nvmlEventSetWait, self._set, 0)) is None:
                return
            chip = self._chips.get(_address(event.device))
            for part in chip.parts if chip else ():
                if part.instances is None or event.gpuInstanceId in (_NO_INSTANCE, part.instances[0]):
                    yield Xid(part.card.id, event.eventData)

    def close(self) -> None:
        nvml.if_answered(pynvml.nvmlEventSetFree, self._set)


def read_symptoms(chip: Chip) -> Symptoms | None:
    """Those that outlast the agent. None if the driver gives no clear answer."""
    try:
        nvml.if_supported(pynvml.nvmlDeviceGetTemperature, chip.handle, pynvml.NVML_TEMPERATURE_GPU)  # Any has this.
        fields = nvml.if_supported(
            pynvml.nvmlDeviceGetFieldValues, chip.handle, [pynvml.NVML_FI_DEV_GET_GPU_RECOVERY_ACTION]
        )
        *_, pending, failed = nvml.if_supported(pynvml.nvmlDeviceGetRemappedRows, chip.handle) or (0, 0)
    except pynvml.NVMLError as error:
        told = {
            pynvml.NVML_ERROR_GPU_IS_LOST: Symptoms(lost=True),
            pynvml.NVML_ERROR_RESET_REQUIRED: Symptoms(remedy=RESET),
        }
        return told.get(error.value)
    action = fields[0].value.uiVal if fields and fields[0].nvmlReturn == pynvml.NVML_SUCCESS else 0
    return Symptoms(remedy=_REMEDIES.get(action, ""), remap_pending=bool(pending), remap_failed=bool(failed))


def read_use(chip: Chip, part: Part, since_microseconds: int) -> Reading:
    """Raises NVMLError if the card does not answer. Slices tell their own memory and processes, but no compute."""
    celsius = nvml.if_supported(pynvml.nvmlDeviceGetTemperature, chip.handle, pynvml.NVML_TEMPERATURE_GPU)
    milliwatts = nvml.if_answered(pynvml.nvmlDeviceGetPowerUsage, chip.handle)
    memory = nvml.if_answered(pynvml.nvmlDeviceGetMemoryInfo, part.handle, pynvml.nvmlMemory_v2)
    memory = memory or nvml.if_answered(pynvml.nvmlDeviceGetMemoryInfo, part.handle)
    rates = nvml.if_answered(pynvml.nvmlDeviceGetUtilizationRates, part.handle)
    counts = {
        kind: nvml.if_answered(pynvml.nvmlDeviceGetTotalEccErrors, chip.handle, code, pynvml.NVML_VOLATILE_ECC)
        for kind, code in _ECC.items()
    }
    processes = read_processes(part.handle)
    samples = processes and nvml.if_answered(pynvml.nvmlDeviceGetProcessUtilization, part.handle, since_microseconds)
    busy = {sample.pid: sample.smUtil for sample in sorted(samples or (), key=lambda sample: sample.timeStamp)}
    return Reading(
        compute_percent=rates.gpu if rates else None,
        memory_used_mib=memory.used >> 20 if memory else None,
        celsius=celsius,
        watts=None if milliwatts is None else milliwatts / 1000,
        processes=tuple(process._replace(compute_percent=busy.get(process.pid)) for process in processes),
        errors={kind: count for kind, count in counts.items() if count is not None},
    )


def read_processes(handle: nvml.Handle) -> list[Process]:
    found: list[Any] = []
    for newer, older in _PROCESS_LISTS:
        listed = nvml.if_answered(newer, handle)
        found += (nvml.if_answered(older, handle) or []) if listed is None else listed
    return list({each.pid: Process(each.pid, (each.usedGpuMemory or 0) >> 20) for each in found}.values())


def _address(handle: nvml.Handle) -> int | None:
    return cast(handle, c_void_p).value
