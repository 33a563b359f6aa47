"""The hardware of a local node: simulated cards behind stand-in vendor libraries, or this machine's own."""

import contextlib
from pathlib import Path

from drover.errors import InvalidInput
from drover.local.hardware import nvidia
from drover.local.hardware.fitting import Hardware
from drover.local.hardware.makers import MAKER_OF
from drover.local.hardware.spec import CPU, HOST, NodeSpec, parse_node

__all__ = ["Hardware", "NodeSpec", "install", "parse_node", "set_fault"]


def install(spec: NodeSpec, node_name: str, folder: Path, cache: Path) -> Hardware:
    """Prepare a node's hardware before it starts. Running it again gives the same cards.

    `folder` is this node's alone; `cache` keeps what was compiled, for every cluster on the machine.
    """
    with contextlib.suppress(FileNotFoundError):
        (folder / nvidia.OUTER_PROC.name).rmdir()  # The node may have been a host node before.
    if spec.model == CPU:
        return Hardware()
    if spec.model == HOST:
        return nvidia.real(folder.absolute())
    return MAKER_OF[spec.model].simulate(spec.model, spec.cards, node_name, folder.absolute(), cache.absolute())


def set_fault(spec: NodeSpec, node_name: str, folder: Path, index: int, fault: str) -> None:
    """Make a simulated card report a fault, such as `xid=79`, or be well again with `clear`."""
    if spec.model not in MAKER_OF:
        raise InvalidInput(f"{node_name} is a {spec.model} node, so it has no simulated cards.")
    if not 0 <= index < spec.cards:
        raise InvalidInput(f"{node_name} has no card {index}.", f"Its cards are numbered from 0 to {spec.cards - 1}.")
    MAKER_OF[spec.model].set_fault(folder, index, fault.strip().lower())
