"""The processes of one local cluster, as the host's /proc shows them. Nothing here asks Drover."""

import contextlib
import fcntl
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path

_FLOCK = struct.Struct("hhqqi4x")
# The kubelet gives each container a file of its own, for its last words.
_CONTAINER = re.compile(r"/nodes/(\w+)/root/var/lib/kubelet/pods/([0-9a-f-]{36})/containers/")


@dataclass(frozen=True)
class Process:
    pid: int
    born: int
    """In clock ticks since the host booted. A number may be used again, but not with the same birth."""
    command: tuple[str, ...]
    node: str | None = None
    pod_uid: str | None = None

    @property
    def state(self):
        """The kernel's letter, such as T for stopped, or None once the process has ended."""
        with contextlib.suppress(OSError):
            fields = _stat(self.pid)
            if int(fields[19]) == self.born and fields[0] not in "ZX":
                return fields[0]
        return None

    def signal(self, number):
        """False if it had ended."""
        with contextlib.suppress(ProcessLookupError):
            if self.state:
                os.kill(self.pid, number)
                return True
        return False

    def anonymous_mib(self):
        """Resident, and backed by no file. None once the process has ended."""
        with contextlib.suppress(OSError):
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text(errors="replace"))
            return found and int(found[1]) / 1024
        return None

    def environment(self):
        with contextlib.suppress(OSError):
            entries = Path(f"/proc/{self.pid}/environ").read_text(errors="replace").split("\0")
            return dict(entry.split("=", 1) for entry in entries if "=" in entry)
        return {}


def of_cluster(home):
    """Only the cluster's processes are in its user namespace. None, if it is stopped."""
    with (Path(home) / "run/alive").open("rb") as alive:
        answer = fcntl.fcntl(alive, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    kind, *_, first = _FLOCK.unpack(answer)
    if kind == fcntl.F_UNLCK:
        return []
    users = Path(f"/proc/{first}/ns/user").readlink()
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (folder / "ns/user").readlink() == users and (command := (folder / "cmdline").read_bytes()):
                words = tuple(command.decode(errors="replace").rstrip("\0").split("\0"))
                found.append(Process(int(folder.name), int(_stat(folder.name)[19]), words, *_container(folder)))
    return found


def _container(folder):
    for line in (folder / "mountinfo").read_text(errors="replace").splitlines():
        if found := _CONTAINER.search(line.split()[3]):
            return found.groups()
    return None, None


def _stat(pid):
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
