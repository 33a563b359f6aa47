"""Ascend chips for a local node: the driver's files where Huawei's installer leaves them, and device nodes."""

import hashlib
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from drover.bundled import NATIVE
from drover.errors import InvalidInput
from drover.local.hardware.compiler import build
from drover.local.hardware.fitting import Hardware

KERNEL = Path("/run/drover-hardware")
"""Stands for the kernel modules. native/ascend/kernel.c reads the files `ascend*` in it."""

_CONTROL_DEVICES = ("davinci_manager", "devmm_svm", "hisi_hdc", "ipmi0")
_FAULTS = "ascend-faults"
_HAL = "libascend_hal.so"
_LIBRARY = ("-shared", "-fPIC", "-pthread")
OUTPUTS = {
    _HAL: (*_LIBRARY, f"-Wl,-soname,{_HAL}", "kernel.c"),
    "libdcmi.so": (*_LIBRARY, "-Wl,-soname,libdcmi.so", "dcmi.c", "events.c", _HAL),
    "libdcmi-old.so": (*_LIBRARY, "-Wl,-soname,libdcmi.so", "-DOLD_DRIVER", "dcmi.c", _HAL),
    "npu-smi": ("npu_smi.c", "libdcmi.so", "-Wl,-rpath-link,."),
    "hccn_tool": ("hccn_tool.c", _HAL),
    "ipmitool": ("ipmitool.c", "kernel.c"),
}
_MOUNTED = (
    "usr/local/Ascend",
    "usr/local/dcmi",
    "usr/local/bin/npu-smi",
    "usr/local/bin/ipmitool",
    "etc/ascend_install.info",
    "etc/hccn.conf",
)


class Slice(NamedTuple):
    template: str
    suffix: str
    cores: int
    memory_mib: int


class Model(NamedTuple):
    name: str
    resource: str
    product: str
    board: int
    cores: int
    hbm_mib: int
    ddr_mib: int
    server: tuple[int, int]  # The CPUs and GiB of a server that such chips are sold in.
    chips_on_card: int = 1
    old_driver: bool = False
    super_pod: bool = False
    slices: tuple[Slice, ...] = ()  # Of every second chip.

    @property
    def driver(self) -> str:
        return "21.0.4" if self.old_driver else "24.1.0"


_910 = "huawei.com/Ascend910"
_DUO = Model("310P3", "huawei.com/Ascend310P", "Atlas 300I Duo", 0xAA, 8, 0, 44280, (96, 512), chips_on_card=2)
_QUARTER = Slice("vir02", "2c", 2, 11070)
MODELS = {
    "ascend910": Model("910ProB", _910, "Atlas 800", 0x02, 32, 32768, 15665, (192, 768), old_driver=True),
    "ascend910b": Model("910B3", _910, "Atlas 800T A2", 0x30, 20, 65536, 0, (192, 1536)),
    "ascend910a3": Model("Ascend910", _910, "Atlas 900 A3", 0xB0, 24, 65536, 0, (320, 2048), 2, super_pod=True),
    "ascend310p": _DUO,
    "ascend310p-vnpu": _DUO._replace(slices=(Slice("vir04", "4c", 4, 22140), _QUARTER, _QUARTER)),
    "ascend310": Model("310", "huawei.com/Ascend310", "Atlas 300I", 0x01, 2, 0, 7759, (96, 256), 4, old_driver=True),
}


def simulate(model_name: str, count: int, node_name: str, folder: Path, cache: Path) -> Hardware:
    model = MODELS[model_name]
    root, kernel = folder / "ascend-driver", folder / "kernel"
    _lay_out_driver(build(NATIVE / "ascend", OUTPUTS, cache), model, root)
    ports = range(count if model.hbm_mib else 0)
    (root / "etc/hccn.conf").write_text(
        "".join(f"address_{chip}={_address(node_name, chip)}\nnetmask_{chip}=255.255.0.0\n" for chip in ports)
    )
    kernel.mkdir(exist_ok=True)
    (kernel / "ascend").write_text("\n".join(_describe(model, count, node_name)) + "\n")
    (kernel / _FAULTS).write_text("")  # A node that boots has reset its chips.
    (kernel / "ascend-users").touch()
    for path in (kernel, *root.rglob("*"), *kernel.iterdir()):
        # Whatever the umask, a container that does not run as root must be able to use them.
        path.chmod(0o644 if path.parent == kernel else 0o755)
    slices = (f"vdavinci{number}" for chip in range(count) for number, _ in _slices(model, chip))
    names = (*_CONTROL_DEVICES, *(f"davinci{chip}" for chip in range(count)), *slices)
    return Hardware(
        mounts={kernel: KERNEL} | {root / path: Path("/", path) for path in _MOUNTED},
        devices={Path("/dev", name): Path("/dev/null") for name in names},
        container_mounts={KERNEL: KERNEL},
    )


def resources(model_name: str, count: int) -> dict[str, int]:
    model, found = MODELS[model_name], Counter[str]()
    for chip in range(count):
        found.update([f"{model.resource}-{each.suffix}" for _, each in _slices(model, chip)] or [model.resource])
    return dict(found)


def set_fault(folder: Path, index: int, fault: str) -> None:
    match = re.fullmatch(r"(code|once|node)=(?:0x)?([0-9a-f]{8})|(net)=([1-8])|(lost|clear)()", fault)
    if match is None:
        raise InvalidInput(
            f"An Ascend chip cannot have the fault {fault[:40]!r}.",
            "Give code=HEX with 8 digits, such as code=80E18402; lost; or clear. Or once=HEX, node=HEX or net=N.",
        )
    what, value = (group for group in match.groups() if group is not None)
    with (folder / "kernel" / _FAULTS).open("a") as log:
        log.write(f"{index} {what} {value or 0}\n")


def _lay_out_driver(built: Path, model: Model, root: Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    driver = root / "usr/local/Ascend/driver"
    for name in ("lib64/common", "lib64/driver", "include", "tools", "../add-ons", "../../dcmi", "../../bin"):
        (driver / name).mkdir(parents=True)
    (root / "etc").mkdir()
    dcmi = "libdcmi-old.so" if model.old_driver else "libdcmi.so"
    for source, target in (
        (_HAL, driver / "lib64/driver" / _HAL),
        (dcmi, driver / "lib64/driver/libdcmi.so"),
        (dcmi, root / "usr/local/dcmi/libdcmi.so"),
        ("hccn_tool", driver / "tools/hccn_tool"),
        ("npu-smi", root / "usr/local/bin/npu-smi"),
        ("ipmitool", root / "usr/local/bin/ipmitool"),
    ):
        shutil.copyfile(built / source, target)
    versions = f"Version={model.driver}\ncompatible_version_fw=[7.0.0,7.7.99]\npackage_version={model.driver}\n"
    (driver / "version.info").write_text(versions)
    (driver.parent / "firmware").mkdir(exist_ok=True)
    (driver.parent / "firmware/version.info").write_text("Version=7.5.0.1.129\n")
    (driver / "scene.info").write_text("os=linux\narch=aarch64\n")
    (root / "etc/ascend_install.info").write_text("UserName=HwHiAiUser\nDriver_Install_Path_Param=/usr/local/Ascend\n")


def _describe(model: Model, count: int, node_name: str) -> Iterator[str]:
    yield f"version 1\ndriver {model.driver}"
    server = _number(node_name) - 1
    for chip in range(count):
        place, device = divmod(chip, model.chips_on_card)
        # Inference cards are numbered by their slots, and their chips share the card's place on the bus.
        card, bus = (place, 0x81 + 2 * chip) if model.hbm_mib else (2 + 3 * place, 0x01 + 0x10 * place)
        die = hashlib.sha256(f"{node_name}/{model.name}/{chip}".encode()).hexdigest()[:8]
        yield (
            f"chip card {card} device {device} physical {chip} bus {bus:02x} board {model.board:x}"
            f" cores {model.cores} hbm {model.hbm_mib} ddr {model.ddr_mib} die {die}"
            f" address {_address(node_name, chip) if model.hbm_mib else '-'}"
            f" superpod {server // 2 if model.super_pod else -1} server {server % 2}"
            f" superdevice {server % 2 << 22 | place << 18 | device << 16 | chip}"
            f" name {model.name} product {model.product}"
        )
        for number, each in _slices(model, chip):
            yield f"slice {number} cores {each.cores} memory {each.memory_mib} template {each.template}"


def _slices(model: Model, chip: int) -> list[tuple[int, Slice]]:
    return list(enumerate(model.slices, start=100 + 16 * chip)) if chip % 2 else []


def _address(node_name: str, chip: int) -> str:
    """In the range that is set aside for benchmarks, so that it is nobody's."""
    return f"198.18.{_number(node_name) % 256}.{100 + chip}"


def _number(node_name: str) -> int:
    return int(re.sub(r"\D", "", node_name) or 1)
