"""The chips' figures under the names and labels of Huawei's NPU Exporter, so that its dashboards keep working."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import Metric

from drover.agent.ascend.cards import Unit
from drover.agent.ascend.chips import Chip
from drover.agent.ascend.ports import Port
from drover.agent.ascend.readings import Activity
from drover.agent.ascend.symptoms import Symptoms
from drover.agent.vendor import View
from drover.model.faults import Scope

_CHIP = "npu_chip_info_"
_UNKNOWN = -1
_STATUS = "1 if good, 0 if bad, -1 if the query failed."
_HELP = {
    "machine_npu_nums": "Chips on the node.",
    "machine_card_nums": "Cards on the node. One may have several chips.",
    "npu_container_info": "1 for the container that holds the chip.",
    "container_npu_utilization": "Use of the AI cores of a container's chip, in percent.",
    "container_npu_total_memory": "Memory of a container's chip, in MB.",
    "container_npu_used_memory": "Memory in use on a container's chip, in MB.",
    "vnpu_pod_aicore_utilization": "Use of the AI cores of a pod's vNPU, in percent.",
    "vnpu_pod_total_memory": "Memory of a pod's vNPU, in KB.",
    "vnpu_pod_used_memory": "Memory in use on a pod's vNPU, in KB.",
    f"{_CHIP}name": "1 for each chip.",
    f"{_CHIP}utilization": "Use of the AI cores, in percent.",
    f"{_CHIP}vector_utilization": "Use of the vector cores, in percent.",
    f"{_CHIP}overall_utilization": "Use of the whole chip, in percent.",
    f"{_CHIP}temperature": "In degrees Celsius.",
    f"{_CHIP}power": "In watts.",
    f"{_CHIP}aicore_current_freq": "In MHz.",
    f"{_CHIP}total_memory": "DDR, in MB.",
    f"{_CHIP}used_memory": "DDR in use, in MB.",
    f"{_CHIP}hbm_total_memory": "HBM, in MB.",
    f"{_CHIP}hbm_used_memory": "HBM in use, in MB.",
    f"{_CHIP}hbm_utilization": "Use of HBM, in percent.",
    f"{_CHIP}hbm_ecc_single_bit_error_cnt": "Corrected errors in HBM.",
    f"{_CHIP}hbm_ecc_double_bit_error_cnt": "Uncorrected errors in HBM.",
    f"{_CHIP}error_code": "The chip's first fault code, in decimal, or 0.",
    f"{_CHIP}process_info": "Memory that a process has on the chip, in MB.",
    f"{_CHIP}bandwidth_rx": "Received on the chip's network port, in MB/s.",
    f"{_CHIP}bandwidth_tx": "Sent on the chip's network port, in MB/s.",
    f"{_CHIP}health_status": f"The chip's health: {_STATUS}",
    f"{_CHIP}network_status": f"Its network's health: {_STATUS}",
    f"{_CHIP}link_status": f"Its network link: {_STATUS}",
}
_NOBODY = {"namespace": "", "pod_name": "", "container_name": ""}

_Sample = tuple[str, Mapping[str, str], float | None]


@dataclass(frozen=True)
class Exposition:
    view: View
    units: Mapping[str, Unit]  # By card ID. The rest are by physical ID.
    activity: Mapping[int, Activity]
    symptoms: Mapping[int, Symptoms]
    ports: Mapping[int, Port]

    def metrics(self) -> list[Metric]:
        families = {name: Metric(name, meaning, "gauge") for name, meaning in _HELP.items()}
        for name, labels, value in self._samples():
            if value is not None:
                families[name].add_sample(name, dict(labels), value)
        return [family for family in families.values() if family.samples]

    def _samples(self) -> Iterator[_Sample]:
        chips = {unit.chip.physical: unit.chip for unit in self.units.values()}
        yield "machine_npu_nums", {}, len(chips)
        yield "machine_card_nums", {}, len({chip.address[0] for chip in chips.values()})
        holders = {
            grant.id: {"namespace": pod.metadata.namespace, "pod_name": pod.metadata.name, "container_name": container}
            for pod, assignment in self.view.holders
            for container, grants in assignment.items()
            for grant in grants
            if grant.id in self.units
        }
        whole = {self.units[card].chip.physical: who for card, who in holders.items() if not self.units[card].slice}
        for physical, chip in chips.items():
            yield from self._of_chip(chip, _labels(chip) | whole.get(physical, _NOBODY))
        for card, who in holders.items():
            yield from self._of_holder(self.units[card], who)

    def _of_chip(self, chip: Chip, labels: dict[str, str]) -> Iterator[_Sample]:
        yield f"{_CHIP}name", labels | {"name": labels["model_name"]}, 1
        if activity := self.activity.get(chip.physical):
            yield from ((_CHIP + name, labels, value) for name, value in activity.figures.items())
            for pid, memory_mib in {process.pid: process.memory_mib for process in activity.processes}.items():
                yield f"{_CHIP}process_info", labels | {"process_id": str(pid)}, memory_mib
        symptoms = self.symptoms.get(chip.physical)
        answers = symptoms is not None and not symptoms.lost
        yield f"{_CHIP}health_status", labels, not symptoms.health if symptoms and answers else _UNKNOWN
        yield f"{_CHIP}error_code", labels, next(iter(symptoms.codes), 0) if symptoms else None
        if chip.family.trains:
            cards = {card for card, unit in self.units.items() if unit.chip is chip}
            troubled = any(fault.card in cards and fault.scope is Scope.NETWORK for fault in self.view.faults)
            yield f"{_CHIP}network_status", labels, not troubled if answers else _UNKNOWN
            port = self.ports.get(chip.physical, Port())
            yield f"{_CHIP}link_status", labels, _UNKNOWN if port.up is None else port.up
            yield f"{_CHIP}bandwidth_rx", labels, port.received
            yield f"{_CHIP}bandwidth_tx", labels, port.sent

    def _of_holder(self, unit: Unit, who: dict[str, str]) -> Iterator[_Sample]:
        labels, prefix, scale = _labels(unit.chip) | who, "container_npu_", 1
        if unit.slice:
            labels |= {"v_dev_id": str(unit.number), "aicore_count": str(unit.slice.cores), "is_virtual": "true"}
            prefix, scale = "vnpu_pod_", 1024
        else:
            yield "npu_container_info", labels | {"containerName": "_".join(who.values())}, 1
        yield f"{prefix}total_memory", labels, unit.card.memory_mib * scale
        if activity := self.activity.get(unit.chip.physical):
            reading = activity.reading(unit)
            yield f"{prefix}{'aicore_' if unit.slice else ''}utilization", labels, reading.compute_percent
            yield f"{prefix}used_memory", labels, reading.memory_used_mib and reading.memory_used_mib * scale


def _labels(chip: Chip) -> dict[str, str]:
    model = f"{chip.name}-Ascend-{chip.version}"
    return {"id": str(chip.physical), "model_name": model, "vdie_id": chip.die, "pcie_bus_info": chip.bus_id.upper()}
