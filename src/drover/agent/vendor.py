"""All that the agent knows of a vendor. A new one is a subclass of `Vendor` and a line in `vendors.py`."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from drover.agent.changes import Changes
from drover.agent.pods import Pod
from drover.errors import DroverError
from drover.kube.client import Client
from drover.model.cards import Assignment, Card, Grant
from drover.model.faults import Fault
from drover.model.topology import Topology
from drover.objects.meta import Meta

if TYPE_CHECKING:
    from prometheus_client import Metric


class DriverError(DroverError):
    """The driver is installed but does not work. It may later."""


@dataclass(frozen=True)
class Host:
    """The node's file system, as the agent's container sees it."""

    root: Path

    def path(self, on_node: PurePosixPath | str) -> Path:
        return self.root / PurePosixPath(on_node).relative_to("/")

    def read(self, on_node: str) -> str:
        """Empty if there is no such file."""
        with contextlib.suppress(OSError):
            return self.path(on_node).read_text(errors="replace").strip()
        return ""


@dataclass(frozen=True)
class Discovery:
    driver_version: str
    cards: tuple[Card, ...]
    labels: Mapping[str, str] = field(default_factory=dict)
    """For the Node. One that somebody else has set is left as it is."""
    annotations: Mapping[str, str] = field(default_factory=dict)
    """Likewise."""
    topologies: tuple[Topology, ...] = ()
    details: Mapping[str, str] = field(default_factory=dict)  # For NodeCards.
    notes: tuple[str, ...] = ()  # Sentences on cards that were found but are not served.


@dataclass(frozen=True)
class Recipient:
    """A container, and the cards of one vendor that it has been granted."""

    pod: Pod
    container: str
    cards: tuple[Card, ...]
    grants: tuple[Grant, ...]  # One for each card, in the same order.
    env: Mapping[str, str]  # Those with a literal value in the pod's spec. They win over a vendor's.
    mounts: tuple[str, ...]  # Where the container mounts volumes of its own.
    folder: Path
    """The container's own, at the same path for the agent and on the node. It exists by the time of `prepare`,
    and is removed when the pod has ended."""


@dataclass(frozen=True)
class Access:
    """`devices`, `files` and `writable` lead from a path in the container to a path on the node.

    A mount at or below one of the container's own is left out.
    """

    devices: Mapping[str, str]
    files: Mapping[str, str]  # Files or folders, mounted read-only.
    env: Mapping[str, str]
    writable: Mapping[str, str] = field(default_factory=dict)


class Process(NamedTuple):
    pid: int  # As the node numbers it.
    memory_mib: int = 0
    compute_percent: float | None = None


@dataclass(frozen=True)
class Reading:
    """What a card is doing. None stands for what its driver does not tell."""

    compute_percent: float | None = None
    memory_used_mib: int | None = None
    celsius: float | None = None
    watts: float | None = None
    processes: tuple[Process, ...] = ()
    errors: Mapping[str, int] = field(default_factory=dict)  # The driver's own counters, by kind.


@dataclass(frozen=True)
class Record:
    """The faults of one vendor's cards. It outlives the agent."""

    standing: tuple[Fault, ...] = ()
    past: tuple[Fault, ...] = ()  # Of the last three days, oldest first, each with `ended`.


@dataclass(frozen=True)
class View:
    """The node at one moment, with the cards of one vendor."""

    node: Meta
    cards: tuple[Card, ...]
    faults: tuple[Fault, ...]
    readings: Mapping[str, Reading]  # By card ID.
    holders: Sequence[tuple[Pod, Assignment]]


@dataclass(frozen=True)
class Surroundings:
    client: Client
    view: Callable[[], View]
    changes: Changes  # Announces any change to the view but that of its readings.


class Vendor(ABC):
    """`scan`, `examine`, `read` and `processes` may block and raise DriverError. They run in a thread, one at a time.

    The rest run on the event loop.
    """

    name: str

    @abstractmethod
    def scan(self, node: Meta) -> Discovery | None:
        """None if the node has no driver of this vendor's. A card that goes missing gets the fault `Lost`.

        It is asked now and then, and whenever the Node's labels change.
        """

    def requests(self, node: Meta) -> Mapping[str, str]:
        """Labels by which the Node asks for something, such as a driver. It is asked before each scan, in
        a thread of its own, and must not call the driver.
        """
        return {}

    def device_id(self, card: Card) -> str:
        """What the vendor's own device plugin calls the card, in the kubelet's checkpoint."""
        return card.id

    def swapped_ids(self, pod: Pod) -> Mapping[str, str]:
        """If the vendor's own plugin gave the pod other cards than the kubelet chose: the real ID for each of those."""
        return {}

    def plugin_sockets(self, pool: str) -> Collection[str]:
        """The names of the socket on which the vendor's own device plugin would serve the pool."""
        return ()

    @abstractmethod
    def access(self, recipient: Recipient) -> Access:
        """What the container must be given. It changes nothing, and is asked again before each start."""

    async def prepare(self, recipient: Recipient) -> None:  # noqa: B027 - optional
        """Before each start of the container: make whatever `access` mounts from its folder."""

    def pod_annotations(self, pod: Pod, assignment: Assignment) -> Mapping[str, str]:
        """For a pod that holds some of this vendor's cards. They are written before it starts."""
        return {}

    def examine(self, record: Record, now: datetime) -> Iterable[Fault]:
        """Every fault that stands now. It is asked each second, and a fault that is left out has cleared.

        One that already stood keeps its `since`. When an administrator uncordons a card, its faults leave the record,
        past ones too, so that only those come back which the driver still shows.
        """
        return ()

    def read(self) -> Mapping[str, Reading]:
        """By card ID. It is asked every few seconds."""
        return {}

    def processes(self, card: Card) -> Sequence[Process]:
        """Those on the card at this moment. It goes whole to a new pod only when other pods have none there."""
        reading = self.read().get(card.id)
        return reading.processes if reading else ()

    def metrics(self, view: View) -> Iterable["Metric"]:
        """Under the vendor's own names, to be served beside Drover's."""
        return ()

    async def run(self, surroundings: Surroundings) -> None:  # noqa: B027 - optional
        """Work of the vendor's own, started once it has cards. An exception stops the agent."""
