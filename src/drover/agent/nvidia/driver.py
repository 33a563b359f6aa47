"""Where NVIDIA's driver has its files on a node, and where each belongs in a container."""

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from drover.agent.vendor import Host

CONTAINER_ROOT = "/run/nvidia/driver"  # Where a driver container mounts its own.

_MULTIARCH = f"usr/lib/{platform.machine()}-linux-gnu"
_LIBRARY_FOLDERS = ("usr/lib64", _MULTIARCH, f"{_MULTIARCH}/nvidia/current", "lib64", "usr/lib", "lib")
_PROGRAM_FOLDERS = ("usr/bin", "usr/lib/nvidia/current", "usr/local/bin", "bin")

# The loader of Debian's family looks in the first without being told, and that of Red Hat's in the second.
_CONTAINER_FOLDERS = (f"/{_MULTIARCH}", "/usr/lib64")

# Compute, monitoring and video, each with the number in its soname. None stands for the driver's version.
_LIBRARIES = {
    "libcuda": 1,
    "libcudadebugger": 1,
    "libnvcuvid": 1,
    "libnvidia-allocator": 1,
    "libnvidia-cfg": 1,
    "libnvidia-encode": 1,
    "libnvidia-gpucomp": None,
    "libnvidia-ml": 1,
    "libnvidia-nvvm": 4,
    "libnvidia-opencl": 1,
    "libnvidia-opticalflow": 1,
    "libnvidia-pkcs11": None,
    "libnvidia-pkcs11-openssl3": None,
    "libnvidia-ptxjitcompiler": 1,
}
_NVML = "libnvidia-ml.so."
_MIG_MINORS = "/proc/driver/nvidia-caps/mig-minors"
_FIRST_CAP, _INSTANCES_A_CHIP, _CAPS_AN_INSTANCE = 3, 15, 9


@dataclass(frozen=True)
class Driver:
    """Its paths are the node's own."""

    host: Host
    root: PurePosixPath
    libraries: PurePosixPath
    version: str

    @property
    def nvml(self) -> PurePosixPath:
        return self.libraries / f"{_NVML}{self.version}"

    def is_present(self) -> bool:
        return self._is_file(self.nvml)

    def files(self) -> dict[str, str]:
        files = {
            f"{folder}/{name}.so.{number or self.version}": str(source)
            for name, number in _LIBRARIES.items()
            if self._is_file(source := self.libraries / f"{name}.so.{self.version}")
            for folder in _CONTAINER_FOLDERS
        }
        if program := self.program("nvidia-smi"):
            files["/usr/bin/nvidia-smi"] = program
        return files

    def program(self, name: str) -> str | None:
        paths = (self.root / folder / name for folder in _PROGRAM_FOLDERS)
        return next((str(path) for path in paths if self._is_file(path)), None)

    def device(self, name: str) -> str | None:
        """A driver container makes device nodes in its own /dev."""
        paths = (PurePosixPath("/dev", name), self.root / "dev" / name)
        return next((str(path) for path in paths if self.host.path(path).exists()), None)

    def slice_devices(self, minor: int, gpu_instance: int, compute_instance: int) -> list[str]:
        """The names of the two that open a MIG slice. The driver lists their numbers, which follow a fixed rule."""
        table = self.host.path(_MIG_MINORS)
        listed = dict(re.findall(r"(\S+)/access ([0-9]+)", table.read_text())) if table.exists() else {}
        first = _FIRST_CAP + (minor * _INSTANCES_A_CHIP + gpu_instance) * _CAPS_AN_INSTANCE
        instance = f"gpu{minor}/gi{gpu_instance}"
        caps = listed.get(instance, first), listed.get(f"{instance}/ci{compute_instance}", first + 1 + compute_instance)
        return [f"nvidia-caps/nvidia-cap{cap}" for cap in caps]

    def _is_file(self, path: PurePosixPath) -> bool:
        # An absolute link would lead into the agent's own image.
        return self.host.path(path).is_file() and not self.host.path(path).is_symlink()


def find_driver(host: Host, roots: Sequence[str]) -> Driver | None:
    for root in map(PurePosixPath, roots):
        for folder in _LIBRARY_FOLDERS:
            if version := _version_in(host, root / folder):
                return Driver(host, root, root / folder, version)
    return None


def _version_in(host: Host, folder: PurePosixPath) -> str | None:
    """An upgrade may leave an older library behind; the soname's link tells which is in use."""
    files = [path for path in host.path(folder).glob(f"{_NVML}*.*") if path.is_file() and not path.is_symlink()]
    if not files:
        return None
    link = host.path(folder) / f"{_NVML}1"
    linked = link.readlink().name if link.is_symlink() else ""
    current = max(files, key=lambda path: (path.name == linked, path.stat().st_mtime))
    return current.name.removeprefix(_NVML)
