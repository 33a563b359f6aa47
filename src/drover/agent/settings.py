"""What the agent is told when it starts."""

from dataclasses import dataclass
from pathlib import Path

from drover.agent.vendor import Host

PLUGIN_FOLDER = Path("/var/lib/kubelet/device-plugins")  # Fixed, whatever the kubelet's --root-dir.
STATE_FOLDER = Path("/var/lib/drover")  # At the same path on the node.


@dataclass(frozen=True)
class Settings:
    node: str
    host: Host
    port: int
    kubelet_certificate: str
    nvidia_driver_roots: tuple[str, ...]
