"""What the agent is told when it starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from drover.agent.vendor import Host
from drover.model.cards import ALL, GIB
from drover.model.faults import Level

PLUGIN_FOLDER = Path("/var/lib/kubelet/device-plugins")  # Fixed, whatever the kubelet's --root-dir.
STATE_FOLDER = Path("/var/lib/drover")  # At the same path on the node.


@dataclass(frozen=True)
class Sharing:
    tenants: int = 20  # The most containers on one card. With 1, cards are only given whole.
    compute: int = ALL  # The percentage of a card that its shares may book.
    memory_unit_mib: int = GIB
    mps: bool = False
    memory_variable: str = "GPU_MEMORY"
    compute_variable: str = "GPU_COMPUTATION"
    resources: frozenset[str] | None = None  # The only names to offer shares under, if an extender manages only some.
    patience_seconds: int = 30  # For a pod that is over its share. With 0, none is evicted.


@dataclass(frozen=True)
class IdleRule:
    """A held card is flagged once it has been less busy than `percent` for `after`, without a break."""

    percent: int = 5
    after: timedelta = timedelta(minutes=30)


@dataclass(frozen=True)
class Settings:
    node: str
    host: Host
    port: int
    kubelet_certificate: str
    nvidia_driver_roots: tuple[str, ...]
    nvidia_models: tuple[str, ...] = ()  # The only ones to serve.
    xid_levels: Mapping[int, Level] = field(default_factory=dict)  # Where they differ from the table.
    health_check: bool = True
    sharing: Sharing = field(default_factory=Sharing)
    idle: IdleRule = field(default_factory=IdleRule)
