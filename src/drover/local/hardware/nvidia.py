"""NVIDIA cards for a local node: a driver root as a driver container leaves one, and device nodes."""

import hashlib
import re
import shutil
import uuid
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from drover.bundled import NATIVE
from drover.errors import InvalidInput, Misconfigured
from drover.local.hardware.compiler import build
from drover.local.hardware.fitting import Hardware
from drover.objects.spellings import NVIDIA_GPU

DRIVER_ROOT = Path("/run/nvidia/driver")
KERNEL = Path("/run/drover-hardware")
"""Stands for the kernel module. native/nvidia/kernel.c reads the file `nvidia` in it."""
ACTIVITY = Path("/run/drover-activity")
"""Stands for the cards themselves. native/nvidia/activity.c keeps in it what each process takes of them."""
OUTER_PROC = Path("/run/outer-proc")
"""A real driver knows processes as this machine numbers them. `drover.local.init` mounts its /proc for the agent."""

_DEV = Path("/dev")
_CONTROL_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools")
_FAULTS = "nvidia-faults"
_NVML = "libnvidia-ml.so.1"
_CUDA = "libcuda.so.1"
_LIBRARY = ("-shared", "-fPIC", "-pthread", "-Wl,-Bsymbolic", "kernel.c", "activity.c")
_CUDA_SOURCES = tuple(sorted(source.name for source in (NATIVE / "nvidia").glob("cuda_*.c")))
OUTPUTS = {
    _NVML: (*_LIBRARY, f"-Wl,-soname,{_NVML}", "nvml.c", "nvml_activity.c", "faults.c", "links.c", "mig.c"),
    _CUDA: (*_LIBRARY, f"-Wl,-soname,{_CUDA}", "-fvisibility=hidden", *_CUDA_SOURCES, "mps.c"),
    "nvidia-cuda-mps-control": ("mps_control.c", "mps.c"),
    "nvidia-smi": ("smi.c", "fields.c", _NVML, "-Wl,-rpath,$ORIGIN/../lib64"),
}


class Slice(NamedTuple):
    profile: str
    instance: int
    memory_mib: int


class Model(NamedTuple):
    product: str
    memory_mib: int
    reserved_mib: int
    capability: tuple[int, int]
    pci_device: int
    watts: int
    server: tuple[int, int]  # The CPUs and GiB of a server that such cards are sold in.
    driver: str = "580.65.06"
    cuda: int = 13000
    links: int = 0  # NVLinks.
    slices: tuple[Slice, ...] = ()  # Of every second card.


MODELS = {
    "t4": Model("Tesla T4", 15360, 388, (7, 5), 0x1EB8, 70, (96, 384)),
    "p4": Model("Tesla P4", 7680, 73, (6, 1), 0x1BB3, 75, (56, 224)),
    "p40": Model("Tesla P40", 23040, 127, (6, 1), 0x1B38, 250, (56, 448)),
    "k40": Model("Tesla K40m", 11441, 0, (3, 5), 0x1023, 235, (48, 256), "470.256.02", 11040),
    "v100-16g": Model("Tesla V100-SXM2-16GB", 16384, 239, (7, 0), 0x1DB1, 300, (64, 488), links=6),
    "v100-32g": Model("Tesla V100-SXM2-32GB", 32768, 267, (7, 0), 0x1DB5, 300, (96, 768), links=6),
    "a100-80g": Model("NVIDIA A100-SXM4-80GB", 81920, 869, (8, 0), 0x20B2, 400, (96, 1152), links=12),
    "h100": Model("NVIDIA H100 80GB HBM3", 81559, 551, (9, 0), 0x2330, 700, (192, 2048), links=18),
    "h200": Model("NVIDIA H200", 143771, 615, (9, 0), 0x2335, 700, (192, 2048), links=18),
}
MODELS["a100-80g-mig"] = MODELS["a100-80g"]._replace(
    slices=(
        Slice("3g.40gb", 2, 40192),
        Slice("2g.20gb", 3, 19968),
        Slice("1g.10gb", 9, 9728),
        Slice("1g.10gb", 10, 9728),
    )
)


def simulate(model_name: str, count: int, node_name: str, folder: Path, cache: Path) -> Hardware:
    model = MODELS[model_name]
    built = build(NATIVE / "nvidia", OUTPUTS, cache)
    driver, kernel = folder / "nvidia-driver", folder / "kernel"
    _lay_out_driver(built, model.driver, driver)
    kernel.mkdir(exist_ok=True)
    (kernel / "nvidia").write_text(_describe(model, count, node_name))
    (kernel / _FAULTS).write_text("")  # A node that boots has reset its cards.
    for path in (driver, kernel, *driver.rglob("*"), *kernel.iterdir()):
        # Whatever the umask, a container that does not run as root must be able to use them.
        path.chmod(0o644 if path.parent == kernel else 0o755)
    activity = _idle_cards(folder / "activity")
    caps = (_cap(_minor(index, count), each) for index in range(count) for each in _slices(model, index))
    sliced = (f"nvidia-caps/nvidia-cap{cap + step}" for cap in caps for step in (0, 1))
    names = (*_CONTROL_DEVICES, *(f"nvidia{minor}" for minor in range(count)), *sliced)
    return Hardware(
        mounts={driver: DRIVER_ROOT, kernel: KERNEL, activity: ACTIVITY},
        devices={_DEV / name: _DEV / "null" for name in names},
        container_mounts={KERNEL: KERNEL, ACTIVITY: ACTIVITY},
        writable=(ACTIVITY,),
    )


def resources(model_name: str, count: int) -> dict[str, int]:
    found: Counter[str] = Counter()
    for index in range(count):
        found.update([f"nvidia.com/mig-{each.profile}" for each in _slices(MODELS[model_name], index)] or [NVIDIA_GPU])
    return dict(found)


def set_fault(folder: Path, index: int, fault: str) -> None:
    """native/nvidia/faults.c reads the log."""
    if not re.fullmatch(r"xid=[1-9][0-9]{0,2}|lost|clear", fault):
        raise InvalidInput(f"An NVIDIA card cannot have the fault {fault[:40]!r}.", "Give xid=N, lost or clear.")
    with (folder / "kernel" / _FAULTS).open("a") as log:
        log.write(f"{index} {fault.replace('=', ' ')}\n")


def real(folder: Path) -> Hardware:
    """A node sees this machine's /usr as it is, and so any driver installed there."""
    count_real_cards()
    if not (_DEV / "nvidia-uvm").exists():
        raise Misconfigured(
            "--node host: there is no /dev/nvidia-uvm, without which CUDA fails in every container.",
            "The driver makes it on first use. Run `nvidia-modprobe -u -c 0`, or any CUDA program, and try again.",
        )
    (outer := folder / OUTER_PROC.name).mkdir()
    devices = (*_DEV.glob("nvidia*"), *_DEV.glob("nvidia-caps/*"))
    return Hardware(
        mounts={outer: OUTER_PROC} | ({DRIVER_ROOT: DRIVER_ROOT} if DRIVER_ROOT.is_dir() else {}),
        devices={device: device for device in devices if device.is_char_device()},
    )


def count_real_cards() -> int:
    if count := len(list(_DEV.glob("nvidia[0-9]*"))):
        return count
    raise Misconfigured(
        "--node host: this machine has no NVIDIA card (there is no /dev/nvidia0).",
        "Check that `nvidia-smi` works here, or simulate cards: --node v100-32g:8",
    )


def _lay_out_driver(built: Path, version: str, root: Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    libraries, programs = root / "usr/lib64", root / "usr/bin"
    libraries.mkdir(parents=True)
    programs.mkdir()
    for name in OUTPUTS:
        if name.endswith(".so.1"):
            versioned = name.removesuffix("1") + version
            shutil.copyfile(built / name, libraries / versioned)
            (libraries / name).symlink_to(versioned)
        else:
            shutil.copyfile(built / name, programs / name)


def _idle_cards(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    folder.chmod(0o777)  # Any user's process may be the first on a card.
    return folder


def _describe(model: Model, count: int, node_name: str) -> str:
    lines = ["version 2", f"driver {model.driver} cuda {model.cuda}"]
    half = (count + 1) // 2
    for index in range(count):
        seed = hashlib.sha256(f"{node_name}/{model.product}/{index}".encode()).digest()
        minor = _minor(index, count)
        numa, place = divmod(index, half)
        lines.append(
            f"card GPU-{uuid.UUID(bytes=seed[:16])} minor {minor} bus {0x18 + 0x70 * numa + 4 * place:02x}"
            f" numa {numa} device {model.pci_device:04x} memory {model.memory_mib}"
            f" reserved {model.reserved_mib} capability {model.capability[0]}.{model.capability[1]}"
            f" watts {model.watts} links {model.links} name {model.product}"
        )
        lines += [
            f"slice MIG-{uuid.uuid5(uuid.UUID(bytes=seed[:16]), str(each.instance))} instance {each.instance}"
            f" cap {_cap(minor, each)} sevenths {each.profile[0]} memory {each.memory_mib}"
            f" name {model.product} MIG {each.profile}"
            for each in _slices(model, index)
        ]
    return "\n".join(lines) + "\n"


def _minor(index: int, count: int) -> int:
    """The kernel numbers cards as it probes them, NVML by bus."""
    return (index + (count + 1) // 2) % count


def _slices(model: Model, index: int) -> tuple[Slice, ...]:
    return model.slices if index % 2 else ()


def _cap(minor: int, each: Slice) -> int:
    """The number of the device node for its GPU instance. That for its compute instance is the next."""
    return 3 + 135 * minor + 9 * each.instance
