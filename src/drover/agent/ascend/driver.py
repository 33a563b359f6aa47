"""Where Huawei's driver has its files on a node, and where each belongs in a container."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from drover.agent.vendor import Host
from drover.objects.nodecards import ASCEND_FIRMWARE, ASCEND_FIRMWARE_WANTED

_INSTALL_INFO = "/etc/ascend_install.info"
_PORTS = "/etc/hccn.conf"
_USUAL_ROOT = PurePosixPath("/usr/local/Ascend")
_DCMI_FOLDER = PurePosixPath("/usr/local/dcmi")
_LIBRARY_FOLDERS = ("lib64/driver", "lib64/common", "lib64")
_SMI = "/usr/local/bin/npu-smi"
_CONTROL_DEVICES = ("davinci_manager", "devmm_svm", "hisi_hdc", "dvpp_cmdlist")

# The loader of Debian's family looks in the first without being told, and that of Red Hat's in the second.
_CONTAINER_FOLDERS = (f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64")
# The driver brings copies of these, which must not take the place of an image's own.
_COMMON_LIBRARY = re.compile(r"lib(boundscheck|c|crypto|gcc_s|m|protobuf|ssl|stdc\+\+|z)\.so.*")


@dataclass(frozen=True)
class Driver:
    """Its paths are the node's own."""

    host: Host
    folder: PurePosixPath
    dcmi: PurePosixPath
    version: str

    @property
    def library_folders(self) -> list[Path]:
        return [self.host.path(self.folder / name) for name in _LIBRARY_FOLDERS]

    @property
    def library_path(self) -> str:
        """For its programs, run on the node."""
        return ":".join(str(self.folder / name) for name in _LIBRARY_FOLDERS)

    @property
    def hccn_tool(self) -> str:
        return str(self.folder / "tools/hccn_tool")

    @property
    def architecture(self) -> str:
        """That of the package which was installed."""
        return _settings(self.host, self.folder / "scene.info").get("arch") or platform.machine()

    def firmware(self) -> dict[str, str]:
        """The package that was installed, which the chips run from their next reset, and those that the driver fits."""
        facts = {
            ASCEND_FIRMWARE: _settings(self.host, self.folder.parent / "firmware/version.info").get("version"),
            ASCEND_FIRMWARE_WANTED: _settings(self.host, self.folder / "version.info").get("compatible_version_fw"),
        }
        return {key: value[:200] for key, value in facts.items() if value}

    def addresses(self) -> dict[int, str]:
        """Of the chips' network ports, by physical ID, as they are set at boot."""
        keys = (
            (re.fullmatch(r"address_([0-9]{1,3})", key), value) for key, value in _settings(self.host, _PORTS).items()
        )
        return {int(key[1]): value for key, value in keys if key}

    def control_devices(self) -> dict[str, str]:
        return {path: path for name in _CONTROL_DEVICES if self.host.path(path := f"/dev/{name}").exists()}

    def files(self) -> dict[str, str]:
        """What Ascend Docker Runtime mounts, and each library once more where the loader finds it by itself."""
        parts = ("lib64", "include", "version.info")
        files = {str(_USUAL_ROOT / "driver" / part): str(self.folder / part) for part in parts}
        files |= {path: path for path in (str(_DCMI_FOLDER), "/var/queue_schedule", _INSTALL_INFO, _PORTS)}
        programs = (_SMI, "/usr/local/sbin/npu-smi", str(self.folder / "tools/npu-smi"))
        files[_SMI] = next(filter(self._exists, programs), _SMI)
        for folder in reversed(_LIBRARY_FOLDERS[:2]):
            for library in sorted(self.host.path(self.folder / folder).glob("lib*.so*")):
                if not _COMMON_LIBRARY.fullmatch(library.name):
                    source = str(self.folder / folder / library.name)
                    files |= {f"{inside}/{library.name}": source for inside in _CONTAINER_FOLDERS}
        return {inside: source for inside, source in files.items() if self._exists(source)}

    def _exists(self, path: str) -> bool:
        return self.host.path(path).exists()


def find_driver(host: Host) -> Driver | None:
    root = _settings(host, _INSTALL_INFO).get("driver_install_path_param", "")
    folder = (PurePosixPath(root) if root.startswith("/") else _USUAL_ROOT) / "driver"
    libraries = (each / "libdcmi.so" for each in (folder / "lib64/driver", _DCMI_FOLDER))
    if dcmi := next((path for path in libraries if host.path(path).is_file()), None):
        return Driver(host, folder, dcmi, _settings(host, folder / "version.info").get("version") or "unknown")
    return None


def _settings(host: Host, path: PurePosixPath | str) -> dict[str, str]:
    """A file of `key=value` lines, with its keys in lower case. One that is absent has none."""
    try:
        text = host.path(path).read_text("utf-8-sig", "replace")
    except FileNotFoundError:
        return {}
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip().lower(): value.strip() for key, equals, value in pairs if equals}
