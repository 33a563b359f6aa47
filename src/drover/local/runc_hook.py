"""Edits a container's `config.json` just before runc creates it.

Every container gets the mounts of the node's hardware. One of the host image also gets the host's `/usr`
and Drover's environment, and the prefix that its marker names. It runs as a script for each container, so it
imports next to nothing: even `pathlib` would double its time.
"""
# ruff: noqa: PTH103, PTH110, PTH112, PTH114, PTH115, PTH119, PTH120, PTH123, PTH208, PTH211

import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

MARKER = ".drover-host-image"
# Without root, the host's folders belong to nobody, and can be written only if the upper layer has them too.
_WRITABLE = ("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share", "/usr/local/bin", "/usr/local/lib")


def main(settings_file: str, *runc_arguments: str) -> None:
    bundle = runc_arguments[runc_arguments.index("--bundle") + 1]
    with open(settings_file) as file:
        settings = json.load(file)
    with open(f"{bundle}/config.json") as file:
        spec = json.load(file)
    edit(spec, settings, bundle)
    with open(f"{bundle}/config.json", "w") as file:
        json.dump(spec, file)


def edit(spec: "Json", settings: "Json", bundle: str) -> None:
    sandbox = spec["annotations"]["io.kubernetes.cri.container-type"] == "sandbox"
    added = []
    if not sandbox:
        for source, target in settings["container_mounts"].items():
            added.append(_bind(source, target, "rw" if source in settings.get("writable", ()) else "ro"))
    if os.path.lexists(f"{bundle}/rootfs/{MARKER}"):
        added += [_bind(path, path) for path in settings["system"]] if sandbox else _host(spec, settings, bundle, added)
    theirs = [*spec["mounts"], *_renamed_devices(spec)]
    # A parent must be mounted before what lies in it, whichever of the two is the pod's own.
    spec["mounts"] = sorted(
        [*(mount for mount in added if not _yields(mount, theirs)), *theirs],
        key=lambda mount: (mount not in added or mount["destination"] not in settings["system"], _depth(mount)),
    )
    # Containers stay in our cgroup, which is not ours to divide. containerd 2 has no setting for that.
    for field in ("cgroupsPath", "resources"):
        spec["linux"].pop(field, None)
    if settings["single_id"]:
        spec["process"]["user"] = {"uid": 0, "gid": 0}
        for mount in theirs:
            mount["options"] = [option for option in mount.get("options", []) if option != "gid=5"]


def _renamed_devices(spec: "Json") -> "list[Json]":
    """Without root, runc binds each device from the same path on the node. Take from it those that have another."""
    mounts = []
    for device in [each for each in spec["linux"].get("devices") or () if not os.path.exists(each["path"])]:
        number = os.makedev(device["major"], device["minor"])
        for entry in os.scandir("/dev"):
            if os.lstat(entry.path).st_rdev == number:
                spec["linux"]["devices"].remove(device)
                mounts.append(
                    {"type": "bind", "source": entry.path, "destination": device["path"], "options": ["bind"]}
                )
                break
    return mounts


def _host(spec: "Json", settings: "Json", bundle: str, others: "list[Json]") -> "list[Json]":
    targets = [mount["destination"] for mount in (*spec["mounts"], *others)]
    writable = [*_WRITABLE, *settings["library_folders"], *map(os.path.dirname, targets), spec["process"]["cwd"]]
    writable = [os.path.realpath(path) for path in writable]
    with open("/proc/self/mountinfo") as file:
        mount_points = [line.split()[4] for line in file]
    mounts = [
        mount
        for tree in settings["system"]
        for mount in _overlays(_in_node(tree, settings), tree, bundle, writable, mount_points)
    ]
    if spec["root"].get("readonly"):
        # runc applies these after it has made every mount point.
        overlays = [mount["destination"] for mount in mounts if mount["type"] == "overlay"]
        spec["linux"]["readonlyPaths"] = [*(spec["linux"].get("readonlyPaths") or []), *overlays]
    prefix = _prefix(settings, bundle)
    mounts += [_bind(_in_node(source, settings), target) for target, source in prefix["mounts"].items()]
    if (settings["private"] or prefix["private"]) and spec["process"]["user"]["uid"] != 0:
        capabilities = spec["process"].setdefault("capabilities", {})
        for kind in ("bounding", "effective", "permitted", "inheritable", "ambient"):
            capabilities[kind] = sorted({*(capabilities.get(kind) or []), "CAP_DAC_OVERRIDE"})
    return mounts + [_bind(path, path) for path in settings["folders"] if os.path.exists(path)]


def _prefix(settings: "Json", bundle: str) -> "Json":
    with open(f"{bundle}/rootfs/{MARKER}") as marker:
        key = os.path.basename(marker.read(64))
    if not key:
        return {"mounts": {}, "private": False}
    with open(f"{settings['prefixes']}/{key}.json", "rb") as file:
        prefix: Json = json.load(file)
    return prefix


def _in_node(path: str, settings: "Json") -> str:
    moved = (place + path.removeprefix(top) for top, place in settings["hidden"].items() if _within(path, top))
    return next(moved, path)


def _overlays(source: str, path: str, bundle: str, writable: list[str], mount_points: list[str]) -> "list[Json]":
    """A writable view of `source` at `path`. The kernel refuses a lower layer with mounts in it, so go round those."""
    if os.path.islink(source):
        os.makedirs(os.path.dirname(f"{bundle}/rootfs{path}"), exist_ok=True)
        os.symlink(os.readlink(source), f"{bundle}/rootfs{path}")
        return []
    if not os.path.isdir(source) or not os.access(source, os.R_OK | os.X_OK):
        return [_bind(source, path)]
    if any(point.startswith(f"{source}/") for point in mount_points):
        children = ((f"{source}/{name}", f"{path}/{name}") for name in sorted(os.listdir(source)))
        return [mount for child in children for mount in _overlays(*child, bundle, writable, mount_points)]
    upper, work = f"{bundle}/upper{path}", f"{bundle}/overlay-work{path}"
    os.makedirs(work)
    for folder in (path, *writable):
        if _within(folder, path):
            os.makedirs(f"{bundle}/upper{folder}", exist_ok=True)
    options = [f"lowerdir={source}", f"upperdir={upper}", f"workdir={work}", "userxattr"]
    return [{"type": "overlay", "source": "overlay", "destination": path, "options": options}]


def _bind(source: str, target: str, mode: str = "ro") -> "Json":
    return {"type": "bind", "source": source, "destination": target, "options": ["rbind", mode]}


def _yields(ours: "Json", theirs: "list[Json]") -> bool:
    """A pod's read-only volume has no room for a mount point, and wins."""
    return any(
        mount.get("type") == "bind" and "ro" in mount["options"] and _within(ours["destination"], mount["destination"])
        for mount in theirs
    )


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _depth(mount: "Json") -> int:
    path: str = os.path.normpath(mount["destination"])
    # /lib/x is really /usr/lib/x, and so lies one deeper than it looks.
    return max(path.count("/"), os.path.realpath(path).count("/") if path.startswith(("/lib", "/bin", "/sbin")) else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
