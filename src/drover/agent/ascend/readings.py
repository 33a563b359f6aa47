"""What a chip is doing."""

from collections.abc import Mapping
from ctypes import byref, c_int, c_uint
from dataclasses import dataclass

from drover.agent.ascend import structs
from drover.agent.ascend.cards import Unit
from drover.agent.ascend.chips import Chip
from drover.agent.ascend.dcmi import Dcmi
from drover.agent.vendor import Process, Reading

_RATES = {"utilization": 2, "hbm_utilization": 6, "vector_utilization": 12, "overall_utilization": 13}
_CORE_FREQUENCY = 7
_HBM = 2
_SLICE_ACTIVITY = (52, 5)
_MOST_PROCESSES = 1024  # The call is not told the size of its array. Drivers give 32 at most.


@dataclass(frozen=True)
class Activity:
    figures: Mapping[str, float]  # By NPU Exporter's names, less `npu_chip_info_`. Only those that the driver gave.
    processes: tuple[Process, ...]
    slices: Mapping[int, Reading]

    def reading(self, unit: Unit) -> Reading:
        if unit.slice:
            return self.slices.get(unit.slice.number, Reading())
        figures = self.figures
        used = figures.get("hbm_used_memory" if unit.chip.family.trains else "used_memory")
        errors = {kind: figures.get(f"hbm_ecc_{kind}_bit_error_cnt") for kind in ("single", "double")}
        return Reading(
            compute_percent=figures.get("utilization"),
            memory_used_mib=None if used is None else int(used),
            celsius=figures.get("temperature"),
            watts=figures.get("power"),
            processes=self.processes,
            errors={f"ecc_{kind}_bit": int(count) for kind, count in errors.items() if count is not None},
        )


def read_activity(dcmi: Dcmi, chip: Chip) -> Activity:
    slices = {}
    for part in chip.slices:
        if info := dcmi.inquire(chip.address, _SLICE_ACTIVITY, structs.SliceInfo(id=part.number)):
            used_kib = max(info.resources.total_kib - info.resources.free_kib, 0)
            slices[part.number] = Reading(info.resources.core_percent, used_kib >> 10)
    return Activity(_figures(dcmi, chip.address), read_processes(dcmi, chip), slices)


def read_processes(dcmi: Dcmi, chip: Chip) -> tuple[Process, ...]:
    found, count = (structs.ProcessInfo * _MOST_PROCESSES)(), c_int()
    if not dcmi.answers("get_device_resource_info", *chip.address, found, byref(count)):
        return ()
    return tuple(Process(each.pid, each.size >> 20) for each in found[: max(count.value, 0)])


def _figures(dcmi: Dcmi, address: tuple[int, int]) -> dict[str, float]:
    numbers: dict[str, c_int | c_uint | None] = {
        **{name: dcmi.maybe("device_utilization_rate", c_uint(), *address, kind) for name, kind in _RATES.items()},
        "temperature": dcmi.maybe("device_temperature", c_int(), *address),
        "aicore_current_freq": dcmi.maybe("device_frequency", c_uint(), *address, _CORE_FREQUENCY),
    }
    figures: dict[str, float] = {name: number.value for name, number in numbers.items() if number is not None}
    if (deciwatts := dcmi.maybe("device_power_info", c_int(), *address)) is not None:
        figures["power"] = deciwatts.value / 10
    if (hbm := dcmi.maybe("device_hbm_info", structs.HbmInfo(), *address)) and hbm.size_mib:
        figures |= {"hbm_total_memory": hbm.size_mib, "hbm_used_memory": hbm.used_mib}
    if (ddr := dcmi.maybe("device_memory_info_v3", structs.MemoryInfo(), *address)) and ddr.size_mib:
        figures |= {"total_memory": ddr.size_mib, "used_memory": ddr.size_mib - ddr.available_mib}
    if ecc := dcmi.maybe("device_ecc_info", structs.EccInfo(), *address, _HBM):
        figures |= {"hbm_ecc_single_bit_error_cnt": ecc.single_bit, "hbm_ecc_double_bit_error_cnt": ecc.double_bit}
    return figures
