"""What a node must be given in order to have cards, and what a vendor's module must offer to simulate some."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from msgspec import Struct, field


class Hardware(Struct, frozen=True, kw_only=True):
    mounts: dict[Path, Path] = field(default_factory=dict)
    """A folder on this machine -> where it appears on the node."""

    devices: dict[Path, Path] = field(default_factory=dict)
    """A path in the node's /dev -> the device of this machine to bind there."""

    container_mounts: dict[Path, Path] = field(default_factory=dict)
    """A folder on the node -> where it appears in every container, as a kernel driver is there for all."""

    writable: tuple[Path, ...] = ()
    """Those of these folders, by their place on the node, that are not mounted read-only."""


class Model(Protocol):
    @property
    def server(self) -> tuple[int, int]:
        """The CPUs and GiB of a server that such cards are sold in."""


class Maker(Protocol):
    """A module of this package. `folder` is the node's own, and `cache` is for every cluster on the machine."""

    @property
    def MODELS(self) -> Mapping[str, Model]: ...  # noqa: N802 - a module's constant

    def simulate(self, model_name: str, count: int, node_name: str, folder: Path, cache: Path) -> Hardware:
        """Running it again gives the same cards."""

    def resources(self, model_name: str, count: int) -> dict[str, int]:
        """What the Node shows once its agent is serving."""

    def set_fault(self, folder: Path, index: int, fault: str) -> None:
        """`fault` is in lower case. Raises InvalidInput for one that such cards cannot have."""
