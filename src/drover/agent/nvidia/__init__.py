"""NVIDIA cards: found through NVML, and put into containers with no NVIDIA runtime."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pynvml

from drover.agent.nvidia import nvml, sensors
from drover.agent.nvidia.absence import driver_request
from drover.agent.nvidia.chips import VENDOR, Chip, Part
from drover.agent.nvidia.diagnosis import diagnose
from drover.agent.nvidia.driver import Driver, find_driver
from drover.agent.nvidia.labels import node_labels
from drover.agent.nvidia.limiter import Limiter
from drover.agent.nvidia.links import read_topologies
from drover.agent.nvidia.session import Session
from drover.agent.processes import as_node_numbers
from drover.agent.settings import STATE_FOLDER, Settings
from drover.agent.vendor import (
    Access,
    Discovery,
    DriverError,
    Process,
    Reading,
    Recipient,
    Record,
    Surroundings,
    Vendor,
)
from drover.errors import Misconfigured
from drover.logs import Logger
from drover.model.cards import Card
from drover.model.faults import Fault
from drover.objects.meta import Meta
from drover.objects.spellings import NVIDIA_GPU

_CONTROL_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset")
_NO_UVM = "The node has no /dev/nvidia-uvm, so CUDA fails in its containers. Run nvidia-modprobe -u -c=0 on it."

log = Logger(__name__)


class Nvidia(Vendor):
    name = VENDOR

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._host = settings.host
        self._loaded: Driver | None = None
        self._session = Session(settings.sharing)
        self._limiter = Limiter(settings.sharing, STATE_FOLDER / "pods", STATE_FOLDER / "mps")
        self._parts: dict[str, tuple[Chip, Part]] = {}  # By card ID. Replaced whole, since the event loop reads it.
        booted = re.search(r"^btime ([0-9]+)", self._host.read("/proc/stat"), re.MULTILINE)
        self._booted = datetime.fromtimestamp(int(booted[1]) if booted else 0, UTC)

    def scan(self, node: Meta) -> Discovery | None:
        if not self._load_driver():
            return None
        with nvml.working():
            self._session.scan()
            version, cuda = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlSystemGetCudaDriverVersion()
        self._parts = {part.card.id: (chip, part) for chip, part in self._session.parts()}
        models = self._settings.nvidia_models
        chips = [chip for chip in self._session.chips if not models or any(map(chip.whole.is_model, models))]
        others = sorted({chip.whole.model for chip in self._session.chips if chip not in chips})
        notes = [f"Its {model} cards are not served: --gpu-type names {', '.join(models)}." for model in others]
        if chips and not self._driver().device("nvidia-uvm"):
            notes.append(_NO_UVM)
        return Discovery(
            version,
            tuple(part.card for chip in chips for part in chip.parts),
            labels=node_labels(self._session.chips, version, cuda, self._host.read("/sys/class/dmi/id/product_name")),
            topologies=read_topologies([chip for chip in chips if chip.parts[0].instances is None]),
            notes=tuple(notes),
        )

    def requests(self, node: Meta) -> Mapping[str, str]:
        return driver_request(self._host, self._settings.nvidia_driver_roots, node.labels)

    def plugin_sockets(self, pool: str) -> Collection[str]:
        name = f"nvidia-{pool.partition('/')[2]}.sock"
        return (name, "nvidia.sock") if pool == NVIDIA_GPU else (name,)

    def access(self, recipient: Recipient) -> Access:
        if not (driver := self._driver()).is_present():
            raise DriverError(f"The NVIDIA driver has gone from {driver.root}.", "Its container may be restarting.")
        devices = {f"/dev/{name}": path for name in _CONTROL_DEVICES if (path := driver.device(name))}
        if "/dev/nvidia-uvm" not in devices:
            log.warning("CUDA will not work in a container", container=recipient.container, why=_NO_UVM)
        for card in recipient.cards:
            devices.update(self._devices(driver, card))
        # CUDA images set this to `all`, which NVIDIA's runtime would obey on a node that has it.
        return self._limiter.access(recipient, Access(devices, driver.files(), {"NVIDIA_VISIBLE_DEVICES": "void"}))

    async def prepare(self, recipient: Recipient) -> None:
        await self._limiter.prepare(recipient, self._driver())

    async def run(self, surroundings: Surroundings) -> None:
        await self._limiter.run(self._host, self._driver)

    def examine(self, record: Record, now: datetime) -> Iterable[Fault]:
        told = self._session.symptoms(now)
        yield from (fault for fault in record.standing if fault.card not in told)
        for card, symptoms in told.items():
            yield from diagnose(card, symptoms, record, self._settings.xid_levels, now=now, booted=self._booted)

    def read(self) -> Mapping[str, Reading]:
        self._let_go_if_gone()
        readings = self._session.readings().items()
        return {card: replace(reading, processes=self._renumbered(reading.processes)) for card, reading in readings}

    def processes(self, card: Card) -> Sequence[Process]:
        parts = (part for _, part in self._session.parts() if part.card.id == card.id)
        return self._renumbered(each for part in parts for each in sensors.read_processes(part.handle))

    def _renumbered(self, processes: Iterable[Process]) -> tuple[Process, ...]:
        return tuple(each._replace(pid=as_node_numbers(self._host, each.pid)) for each in processes)

    def _driver(self) -> Driver:
        if self._loaded is None:
            raise DriverError("This node has no NVIDIA driver.")
        return self._loaded

    def _let_go_if_gone(self) -> None:
        """A driver container takes its root away first. It can unload the modules only once nobody has them open."""
        if self._loaded and not self._loaded.is_present():
            self._session.close()

    def _load_driver(self) -> bool:
        self._let_go_if_gone()
        driver = find_driver(self._host, self._settings.nvidia_driver_roots)
        if driver is None:
            return False
        if self._loaded is None:
            nvml.load(self._host.path(driver.nvml))
        elif self._loaded.version != driver.version:
            raise Misconfigured(
                f"The NVIDIA driver changed from {self._loaded.version} to {driver.version}.",
                "A process can load only one, so the agent stops; the kubelet starts it again.",
            )
        self._loaded = driver
        return True

    def _devices(self, driver: Driver, card: Card) -> Iterator[tuple[str, str]]:
        if (found := self._parts.get(card.id)) is None:
            raise DriverError(f"Card {card.index} ({card.id}) does not answer.")
        chip, part = found
        caps = driver.slice_devices(chip.minor, *part.instances) if part.instances else ()
        for name in (f"nvidia{chip.minor}", *caps):
            if (path := driver.device(name)) is None:
                raise DriverError(f"Card {card.index} ({card.id}) has no device node.", "Run nvidia-smi on the node.")
            yield f"/dev/{name}", path
