"""A node's file system: a folder of its own, with the host's folders in it read-only."""

import contextlib
import os
import shutil
import uuid
from pathlib import Path

from drover.local import host_image, linux, network, node_size, power
from drover.local.home import Home
from drover.local.images import Images
from drover.local.plan import NodePlan, Plan

SETTINGS = Path("/etc/kubernetes")
VOLUMES = Path("/var/lib/shared-volumes")
PREFIXES = Path("/run/prefixes")
HIDDEN = {"/tmp": "/run/host/tmp", "/usr": "/run/host/usr", "/var": "/run/host/var"}
"""Where a node has, untouched, those of the host's folders that it hides or adds to. Images are made from these."""
_OWN = ("dev", "etc", "proc", "run", "tmp", "var")
_DEVICES = ("full", "null", "random", "tty", "urandom", "zero")


def folder(home: Home, name: str) -> Path:
    return home.nodes / name / "root"


def enter(home: Home, plan: Plan, node: NodePlan) -> None:
    """Build the node's mounts and make them the calling thread's root. It must have its own mount namespace."""
    root = folder(home, node.name)
    root.mkdir(parents=True, exist_ok=True)
    linux.bind(root, root)
    # The host's folder that holds the cluster is bound below, and must not bring this tree along.
    linux.propagate(root, linux.UNBINDABLE)
    _make_own_folders(root, node)
    _show_host(root, plan)
    _make_devices(root / "dev", node)
    linux.bind(Path("/proc"), root / "proc")
    linux.bind_read_only(home.run / node.name, _inside(root, SETTINGS))
    linux.bind(home.volumes, _inside(root, VOLUMES))
    linux.bind_read_only(Images(home.images).prefixes, _inside(root, PREFIXES))
    for source, target in sorted((HIDDEN | node.mounts).items(), key=lambda mount: mount[1].count("/")):
        _make_room(root, Path(target))
        bind = linux.bind if target in node.writable else linux.bind_read_only
        bind(Path(source), _inside(root, target))

    stand_ins = {"/proc/sys/kernel/random/boot_id": {"": f"{power.new_boot_id(plan.boot_id)}\n"}}
    if node.cpus and node.memory_gib:
        stand_ins |= node_size.stand_ins(node.cpus, node.memory_gib)
    for target, files in stand_ins.items():
        stand_in = _inside(root / "run/stand-ins", target)
        for name, content in files.items():
            _write(stand_in / name, content)
        linux.bind_read_only(stand_in, _inside(root, target))

    linux.propagate(root, linux.PRIVATE)
    linux.change_root(root)
    linux.propagate(Path("/"), linux.SHARED)


def supports_overlay(scratch: Path) -> bool:
    """Whether the file system of `scratch` can hold an overlay's upper layer. NFS and overlays cannot."""
    layers = {name: scratch / name for name in ("lowerdir", "upperdir", "workdir")}
    for path in layers.values():
        path.mkdir(parents=True, exist_ok=True)
    try:
        linux.mount("overlay", scratch / "merged", ",".join(f"{name}={path}" for name, path in layers.items()))
        linux.unmount(scratch / "merged")
    except OSError:
        return False
    finally:
        shutil.rmtree(scratch)
    return True


def _make_own_folders(root: Path, node: NodePlan) -> None:
    for name in ("run", "tmp"):
        linux.mount("tmpfs", root / name, "mode=1777" if name == "tmp" else "mode=755")
    for name in ("var/lib", "var/log", "var/tmp"):
        (root / name).mkdir(parents=True, exist_ok=True)
    _link(root / "var/run", "../run")
    files = {
        **host_image.ACCOUNTS,
        "etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n{network.node_address(node.number)} {node.name}\n",
        "etc/resolv.conf": f"nameserver {network.GATEWAY}\n",
        "etc/machine-id": f"{uuid.uuid5(uuid.NAMESPACE_URL, str(root)).hex}\n",
    }
    for name, content in files.items():
        _write(root / name, content)


def _show_host(root: Path, plan: Plan) -> None:
    shown = []
    for path in Path("/").iterdir():
        if path.name in _OWN:
            continue
        if path.is_symlink():
            _link(root / path.name, str(path.readlink()))
            shown.append(path)
        elif os.path.isdir(path):  # noqa: PTH112 - pathlib's raises on a mount that denies us
            linux.bind_read_only(path, root / path.name)
            shown.append(path)
    # These may lie in a folder that the node has its own of, such as /tmp.
    needed = [
        Path(plan.programs.cache),
        *map(Path, (*plan.programs.folders, *plan.environment.folders, *host_image.SYSTEM_SETTINGS)),
    ]
    for path in host_image.outermost(needed, shown):
        if path.is_dir():
            linux.bind_read_only(path, _inside(root, path))
        elif path.is_file():
            # A bound file dies when the host replaces it, as every package install does to ld.so.cache.
            _inside(root, path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, _inside(root, path))
    for name, target in plan.environment.links.items():
        if not os.path.lexists(link := _inside(root, name)):
            _link(link, target)


def _make_room(root: Path, target: Path) -> None:
    """A driver may belong in a folder of the host's, which is read-only. The node gets its own, with the same in it."""
    nearest = next(path for path in (target, *target.parents) if _inside(root, path).exists())
    if nearest == target or not os.statvfs(_inside(root, nearest)).f_flag & os.ST_RDONLY:
        return
    linux.mount("tmpfs", _inside(root, nearest), "mode=755")
    for path in nearest.iterdir():
        if path.is_symlink():
            _link(_inside(root, path), str(path.readlink()))
        else:
            linux.bind_read_only(path, _inside(root, path))


def _make_devices(dev: Path, node: NodePlan) -> None:
    linux.mount("tmpfs", dev, "mode=755")
    linux.mount("tmpfs", dev / "shm", "mode=1777")
    linux.mount("devpts", dev / "pts", "newinstance,ptmxmode=666")
    _link(dev / "ptmx", "pts/ptmx")
    _link(dev / "fd", "/proc/self/fd")
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        _link(dev / name, f"fd/{number}")
    for target, source in ({f"/dev/{name}": f"/dev/{name}" for name in _DEVICES} | node.devices).items():
        linux.bind(Path(source), _inside(dev.parent, target))


def _inside(root: Path, path: Path | str) -> Path:
    return root / Path(path).relative_to("/")


def _link(link: Path, target: str) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(target)


def _write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
