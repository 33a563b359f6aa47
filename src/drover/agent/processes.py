"""Which container a process of the node belongs to."""

import re
from collections.abc import Container
from typing import NamedTuple

from drover.agent.vendor import Host

OUTER_PROC = "/run/outer-proc"
"""On a node that is itself in a PID namespace, as the local cluster's are, the machine's own /proc."""

_UID = r"[0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12}"
# The fourth field is the mount's source. The kubelet gives each container a termination log from a folder of its own.
_OWN_MOUNT = re.compile(rf"^\S+ \S+ \S+ \S*/({_UID})/containers/([^/\s]+)/", re.MULTILINE)
_OWN_CGROUP = re.compile(rf"pod({_UID})")


class Owner(NamedTuple):
    pod_uid: str
    container: str = ""  # If it is known.


def owner_of(host: Host, pid: int) -> Owner | None:
    """None for one of the node's own, and for one that is gone."""
    if mount := _OWN_MOUNT.search(_read(host, pid, "mountinfo")):
        return Owner(mount[1], mount[2])
    groups = _OWN_CGROUP.findall(_read(host, pid, "cgroup"))
    return Owner(groups[-1].replace("_", "-")) if groups else None


def is_leftover(host: Host, pid: int, live_pods: Container[str]) -> bool:
    """A process that is exiting has no mounts any more, but keeps its memory until the driver has cleaned up."""
    if host.path(f"/proc/{pid}").exists() and not _read(host, pid, "mountinfo"):
        return True
    owner = owner_of(host, pid)
    return owner is not None and owner.pod_uid not in live_pods


def as_node_numbers(host: Host, pid: int) -> int:
    """A driver may name a process as the whole machine numbers it."""
    depth = len(_numbers(host, "self"))
    numbers = _numbers(host, str(pid)) if depth else []
    return numbers[depth - 1] if len(numbers) >= depth > 0 else pid


def _numbers(host: Host, process: str) -> list[int]:
    """In each of its namespaces, outermost first."""
    try:
        status = host.path(f"{OUTER_PROC}/{process}/status").read_text(errors="replace")
    except OSError:
        return []
    return [int(word) for line in status.split("\n") if line.startswith("NSpid:") for word in line.split()[1:]]


def _read(host: Host, pid: int, name: str) -> str:
    try:
        return host.path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""
