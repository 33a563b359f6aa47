"""A node's power and its cable: the states that they give it, and how its processes end when the power goes."""

import contextlib
import os
import select
import signal
import uuid
from collections.abc import Set
from pathlib import Path
from typing import Literal

from drover.errors import Conflict, TimedOut
from drover.local import linux

State = Literal["On", "Off", "Cut"]
Action = Literal["stop", "start", "reboot", "cut", "join"]

_END_SECONDS = 60
_OF_THE_CLUSTER = 24
"""So much of a node's boot ID is the same for all boots since `up`."""


def require(node: str, state: State, *allowed: State) -> None:
    if state == "Off" and state not in allowed:
        raise Conflict(f"{node} is off.", f"Start it with: drover cluster node start {node}")
    if state == "Cut" and state not in allowed:
        raise Conflict(f"{node} is cut off from the network.", f"Join it with: drover cluster node join {node}")


def new_boot_id(of_cluster: str) -> str:
    return of_cluster[:_OF_THE_CLUSTER] + str(uuid.uuid4())[_OF_THE_CLUSTER:]


def booted_since(boot_id: str, of_cluster: str) -> bool:
    return boot_id[:_OF_THE_CLUSTER] == of_cluster[:_OF_THE_CLUSTER]


def end_processes(mounts: str) -> None:
    """Kill all in that mount namespace, and their descendants. All are stopped first, so none sees another die."""
    stopped: dict[int, int] = {}
    try:
        while found := _members(mounts, stopped.keys()) - stopped.keys():
            for pid in found:
                with contextlib.suppress(ProcessLookupError):
                    stopped[pid] = linux.open_process(pid)
                    linux.signal_process(stopped[pid], signal.SIGSTOP)
        for descriptor in stopped.values():
            with contextlib.suppress(ProcessLookupError):
                linux.signal_process(descriptor, signal.SIGKILL)
        for descriptor in stopped.values():
            ended = select.poll()
            ended.register(descriptor, select.POLLIN)
            if not ended.poll(_END_SECONDS * 1000):
                raise TimedOut(
                    f"The node's processes did not end within {_END_SECONDS} s.",
                    "One may be stuck on a disk or a network mount. Try again when that answers.",
                )
    finally:
        for descriptor in stopped.values():
            os.close(descriptor)


def _members(mounts: str, known: Set[int]) -> set[int]:
    """A container has mounts of its own, but descends from its shim, which has the node's."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parent = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
            if parent in known or str((process / "ns/mnt").readlink()) == mounts:
                found.add(int(process.name))
    return found
