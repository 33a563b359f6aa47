"""Ascend chips: found through DCMI, and put into containers with or without Ascend Docker Runtime."""

from collections.abc import Iterable, Mapping

from drover.agent.ascend import marks
from drover.agent.ascend.cards import VENDOR, Unit, units_of
from drover.agent.ascend.chips import Chip, read_chips
from drover.agent.ascend.dcmi import Dcmi
from drover.agent.ascend.driver import Driver, find_driver
from drover.agent.pods import Pod
from drover.agent.vendor import Access, Discovery, DriverError, Host, Recipient, Vendor
from drover.errors import Misconfigured
from drover.model.cards import Assignment, card_ids
from drover.objects.meta import Meta


class Ascend(Vendor):
    name = VENDOR

    def __init__(self, host: Host, node: str) -> None:
        self._host = host
        self._node = node
        self._driver: Driver | None = None
        self._dcmi: Dcmi | None = None
        self._chips: dict[int, Chip] = {}  # By physical ID. One that no longer answers stays.
        self._units: dict[str, Unit] = {}

    def scan(self, node: Meta) -> Discovery | None:
        driver = find_driver(self._host)
        if driver is None:
            return None
        found = {chip.physical: chip for chip in read_chips(self._open(driver), driver.addresses())}
        self._chips = dict(sorted((self._chips | found).items()))
        if not self._chips:
            return Discovery(driver.version, ())
        chips = list(self._chips.values())
        self._units = units_of(chips)
        return Discovery(
            driver.version,
            tuple(unit.card for unit in self._units.values() if unit.chip.physical in found),
            labels=marks.node_labels(chips, driver.version, driver.architecture),
            annotations=marks.node_annotations(list(self._units.values())),
        )

    def access(self, recipient: Recipient) -> Access:
        if self._driver is None:
            raise DriverError("This node has no Ascend driver.")
        units = self._units_of(card.id for card in recipient.cards)
        devices = self._driver.control_devices()
        for unit in units:
            source = f"/dev/{'v' if unit.slice else ''}davinci{unit.number}"
            if not self._host.path(source).exists():
                raise DriverError(f"{unit.card.id} has no device node {source}.", "Run npu-smi info on the node.")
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

    def _open(self, driver: Driver) -> Dcmi:
        if self._driver and self._driver.version != driver.version:
            raise Misconfigured(
                f"The Ascend driver changed from {self._driver.version} to {driver.version}.",
                "A process can load only one, so the agent stops; the kubelet starts it again.",
            )
        self._dcmi = self._dcmi or Dcmi(self._host.path(driver.dcmi), driver.library_folders)
        self._driver = driver
        return self._dcmi

    def _units_of(self, ids: Iterable[str]) -> list[Unit]:
        """In the order in which a container numbers them."""
        try:
            return sorted((self._units[each] for each in ids), key=lambda unit: unit.number)
        except KeyError as gone:
            raise DriverError(f"The driver no longer has {gone.args[0]}.", "Its chip was cut or joined.") from None
