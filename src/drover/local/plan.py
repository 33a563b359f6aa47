"""What `up` and the supervisor tell each other during one start."""

from datetime import datetime

import msgspec

from drover.local import versions
from drover.local.home import Home, write_atomically
from drover.local.host_image import Environment
from drover.local.programs import Programs

GENERATION = 3
"""Rises when the chart comes to need something that only a start sets up, such as a flag of the API server."""


class NodePlan(msgspec.Struct, frozen=True):
    number: int
    hardware: str
    """As `--node` spells it."""
    cpus: int | None
    memory_gib: int | None
    mounts: dict[str, str]
    """From a path on the host to one in the node."""
    devices: dict[str, str]
    """From a path in the node to the host's device."""
    container_mounts: dict[str, str]
    """From a path in the node to one in each of its containers."""
    writable: tuple[str, ...] = ()
    """The paths in the node of those mounts that are not read-only."""

    @property
    def name(self) -> str:
        return node_name(self.number)


class Plan(msgspec.Struct, frozen=True):
    nodes: tuple[NodePlan, ...]
    offline: bool
    programs: Programs
    environment: Environment
    boot_id: str
    """Each kubelet reports it, which tells its status from that of an earlier start."""
    started: datetime
    listener: int
    """The descriptor of a socket on the host's loopback, for the API server."""
    scheduler_flags: tuple[str, ...] = ()
    generation: int = 1
    kubernetes: str = versions.UNRECORDED

    @classmethod
    def load(cls, home: Home) -> "Plan":
        return msgspec.json.decode((home.run / "plan.json").read_bytes(), type=cls)

    def save(self, home: Home) -> None:
        write_atomically(home.run / "plan.json", msgspec.json.encode(self))


class News(msgspec.Struct, frozen=True):
    message: str = ""
    hint: str = ""
    failed: bool = False
    serving: bool = False


def node_name(number: int) -> str:
    return f"node{number}"
