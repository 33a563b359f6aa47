"""Ascend chips: found through DCMI, and put into containers with or without Ascend Docker Runtime."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NoReturn

from prometheus_client import Metric

from drover.agent.ascend import marks
from drover.agent.ascend.alarms import read_alarms
from drover.agent.ascend.cards import PREFIX, VENDOR, Unit, units_of
from drover.agent.ascend.chips import Chip, SuperPod, read_chips
from drover.agent.ascend.configmaps import Reporter, Tables
from drover.agent.ascend.dcmi import Dcmi
from drover.agent.ascend.driver import Driver, find_driver
from drover.agent.ascend.examiner import Examiner
from drover.agent.ascend.metrics import Exposition
from drover.agent.ascend.ports import Port, read_port
from drover.agent.ascend.programs import run_on_node
from drover.agent.ascend.readings import Activity, read_activity, read_processes
from drover.agent.ascend.servers import topologies
from drover.agent.ascend.strangers import OCCUPIED, occupations
from drover.agent.ascend.symptoms import Watch
from drover.agent.pods import Pod
from drover.agent.vendor import (
    Access,
    Discovery,
    DriverError,
    Host,
    Process,
    Reading,
    Recipient,
    Record,
    Surroundings,
    Vendor,
    View,
)
from drover.errors import Misconfigured
from drover.logs import Logger
from drover.model.cards import Assignment, Card, card_ids, vendors_name
from drover.model.faults import Fault
from drover.objects.meta import Meta

_ALARM_SECONDS = 10.0
_PORT_SECONDS = 30.0

log = Logger(__name__)


class Ascend(Vendor):
    name = VENDOR

    def __init__(self, host: Host, node: str) -> None:
        self._host = host
        self._node = node
        self._driver: Driver | None = None
        self._dcmi: Dcmi | None = None
        self._chips: dict[int, Chip] = {}  # By physical ID. One that no longer answers stays.
        self._units: dict[str, Unit] = {}
        self._watch: Watch | None = None
        self._examiner = Examiner()
        self._activity: dict[int, Activity] = {}
        self._readings: dict[str, Reading] = {}
        self._ports: dict[int, Port] = {}

    def scan(self, node: Meta) -> Discovery | None:
        driver = find_driver(self._host)
        if driver is None:
            return None
        found, troubles = read_chips(self._open(driver), self._chips, driver.addresses())
        self._chips = dict(sorted((self._chips | found).items()))
        if not self._chips:
            raise DriverError(f"DCMI finds no chip that answers. {' '.join(troubles[:1])}".strip())
        chips = list(self._chips.values())
        self._units = units_of(chips, self._node)
        return Discovery(
            driver.version,
            tuple(unit.card for unit in self._units.values() if unit.chip.physical in found),
            labels=marks.node_labels(chips, driver.version, driver.architecture),
            annotations=marks.node_annotations(list(self._units.values())),
            topologies=topologies(self._units.values(), node.labels.get(marks.SERVER_TYPE, "")),
            details=driver.firmware(),
            notes=tuple(troubles),
        )

    def device_id(self, card: Card) -> str:
        return vendors_name(card.id)

    def swapped_ids(self, pod: Pod) -> Mapping[str, str]:
        return marks.swapped_ids(pod)

    def plugin_sockets(self, pool: str) -> Collection[str]:
        return (f"{pool.removeprefix(PREFIX)}.sock",)

    def access(self, recipient: Recipient) -> Access:
        if self._driver is None:
            raise DriverError("This node has no Ascend driver.")
        units = self._units_of(card.id for card in recipient.cards)
        devices = self._driver.control_devices()
        for unit in units:
            source = f"/dev/{'v' if unit.slice else ''}davinci{unit.number}"
            if not self._host.path(source).exists():
                raise DriverError(f"{unit.name} has no device node {source}.", "Run npu-smi info on the node.")
            devices[f"/dev/davinci{unit.number}"] = source
        # Ascend Docker Runtime obeys these where it is installed: it gives the same chips, and mounts nothing twice.
        env = {
            "ASCEND_VISIBLE_DEVICES": ",".join(str(unit.number) for unit in units),
            "ASCEND_RUNTIME_OPTIONS": "NODRV,VIRTUAL" if units[0].slice else "NODRV",
        }
        return Access(devices, self._driver.files(), env)

    def pod_annotations(self, pod: Pod, assignment: Assignment) -> Mapping[str, str]:
        units = self._units_of(card_ids(assignment) & self._units.keys())
        return marks.pod_annotations(pod, self._node, units) if units else {}

    def examine(self, record: Record, now: datetime) -> Iterable[Fault]:
        if self._watch is None:
            raise DriverError("DCMI has not answered yet.")
        found = self._watch.poll(self._chips.values())
        symptoms = {card: found[unit.chip.physical] for card, unit in self._units.items()}
        faults = self._examiner.examine(symptoms, record, now)
        # The examiner passes the record through while it waits for its rules, and this fault is not its to keep.
        return [*(each for each in faults if each.code != OCCUPIED), *occupations(self._host, self._readings, now)]

    def read(self) -> Mapping[str, Reading]:
        if dcmi := self._dcmi:
            self._activity = {physical: read_activity(dcmi, chip) for physical, chip in self._chips.items()}
        self._readings = {card: self._activity[unit.chip.physical].reading(unit) for card, unit in self._units.items()}
        return self._readings

    def processes(self, card: Card) -> Sequence[Process]:
        """The driver does not tell which slice of a chip a process is on."""
        unit = self._units.get(card.id)
        return read_processes(self._dcmi, unit.chip) if self._dcmi and unit and not unit.slice else ()

    def metrics(self, view: View) -> Iterable[Metric]:
        symptoms = self._watch.latest if self._watch else {}
        return Exposition(view, self._units, self._activity, symptoms, self._ports).metrics()

    async def run(self, surroundings: Surroundings) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(Tables(surroundings, self._examiner).run())
            tasks.create_task(Reporter(surroundings, self._examiner, self._node, self._super_pod).run())
            tasks.create_task(self._follow_alarms(surroundings))
            tasks.create_task(self._follow_ports())

    async def _follow_alarms(self, surroundings: Surroundings) -> NoReturn:
        complaint = ""
        while True:
            wanted = surroundings.view().node.labels.get(marks.NODE_FAULTS, "on") == "on"
            try:
                alarms = await read_alarms(self._run) if wanted and self._host.path("/dev/ipmi0").exists() else []
            except DriverError as error:
                if error.message != complaint:
                    log.warning("cannot read the server's own alarms", why=error.message)
                complaint = error.message
            else:
                if alarms != self._examiner.alarms:
                    self._examiner.alarms = alarms
                    surroundings.changes.announce()
            await asyncio.sleep(_ALARM_SECONDS)

    async def _follow_ports(self) -> NoReturn:
        while True:
            for chip in self._chips.values():
                if self._driver and chip.family.trains:
                    self._ports[chip.physical] = await read_port(self._run, self._driver.hccn_tool, chip.physical)
            await asyncio.sleep(_PORT_SECONDS)

    async def _run(self, command: Sequence[str]) -> str:
        return await run_on_node(self._host, self._driver.library_path if self._driver else "", command)

    def _super_pod(self) -> SuperPod | None:
        return next((chip.super_pod for chip in self._chips.values()), None)

    def _open(self, driver: Driver) -> Dcmi:
        if self._driver and self._driver.version != driver.version:
            raise Misconfigured(
                f"The Ascend driver changed from {self._driver.version} to {driver.version}.",
                "A process can load only one, so the agent stops; the kubelet starts it again.",
            )
        self._dcmi = self._dcmi or Dcmi(self._host.path(driver.dcmi), driver.library_folders)
        self._watch = self._watch or Watch(self._dcmi)
        self._driver = driver
        return self._dcmi

    def _units_of(self, ids: Iterable[str]) -> list[Unit]:
        """In the order in which a container numbers them."""
        try:
            return sorted((self._units[each] for each in ids), key=lambda unit: unit.number)
        except KeyError as gone:
            raise DriverError(f"The driver no longer has {gone.args[0]}.", "Its chip was cut or joined.") from None
