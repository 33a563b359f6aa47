"""NVIDIA cards: found through NVML, and put into containers with no NVIDIA runtime."""

from drover.agent.nvidia import nvml
from drover.agent.nvidia.driver import Driver, find_driver
from drover.agent.settings import Settings
from drover.agent.vendor import Access, Discovery, DriverError, Recipient, Vendor
from drover.errors import Misconfigured
from drover.objects.meta import Meta

_CONTROL_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset")


class Nvidia(Vendor):
    name = nvml.VENDOR

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._host = settings.host
        self._roots = settings.nvidia_driver_roots
        self._loaded: Driver | None = None
        self._minors: dict[str, int] = {}

    def scan(self, node: Meta) -> Discovery | None:
        driver = find_driver(self._host, self._roots)
        if driver is None:
            return None
        if self._loaded is None:
            nvml.load(self._host.path(driver.nvml))
        elif self._loaded.version != driver.version:
            raise Misconfigured(
                f"The NVIDIA driver changed from {self._loaded.version} to {driver.version}.",
                "A process can load only one, so the agent stops; the kubelet starts it again.",
            )
        self._loaded = driver
        discovery, self._minors = nvml.discover(self._settings.sharing)
        return discovery

    def access(self, recipient: Recipient) -> Access:
        if self._loaded is None:
            raise DriverError("This node has no NVIDIA driver.")
        devices = {f"/dev/{name}": path for name in _CONTROL_DEVICES if (path := self._loaded.device(name))}
        for card in recipient.cards:
            name = f"nvidia{self._minors[card.id]}" if card.id in self._minors else None
            if name is None or (path := self._loaded.device(name)) is None:
                raise DriverError(f"Card {card.index} ({card.id}) has no device node.", "Run nvidia-smi on the node.")
            devices[f"/dev/{name}"] = path
        # CUDA images set this to `all`, which NVIDIA's runtime would obey on a node that has it.
        return Access(devices, self._loaded.files(), {"NVIDIA_VISIBLE_DEVICES": "void"})
