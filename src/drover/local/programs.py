"""The programs that a cluster runs, fetched once into a cache that all clusters share."""

import asyncio
import hashlib
import os
import platform
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from drover.errors import Misconfigured
from drover.local import debian, versions
from drover.local.home import lock

_KUBERNETES = ("kubernetes-server", "kubernetes-client")
_CORE = (
    "kubernetes-helm ==4.2.0",
    "etcd ==3.4.16",
    "coredns ==1.8.4",
    "runc ==1.4.1",
    "cni-plugins ==1.3.0",
)
_UPLINK = ("slirp4netns ==1.1.8",)
_RSYNC = ("rsync ==3.4.4",)
# conda-forge has neither, so they come from the system's own distribution, at its version.
_SYSTEM = {"containerd": ("containerd", "containerd-shim-runc-v2", "ctr"), "nftables": ("nft",)}
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Programs(msgspec.Struct, frozen=True):
    folders: tuple[str, ...]
    """Where to look for a program, in order."""
    cni: str
    cache: str

    @property
    def search_path(self) -> str:
        return ":".join((*self.folders, SYSTEM_PATH))

    def find(self, name: str) -> str:
        if found := shutil.which(name, path=self.search_path):
            return found
        raise Misconfigured(f"The program {name} is missing from the cache.", f"Remove {self.cache} and try again.")


def cache_folder() -> Path:
    return Path(os.path.realpath(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")) / "drover"


def fetch(*, offline: bool, report: Callable[[str], None], kubernetes: str = versions.DEFAULT) -> Programs:
    """Fetch whatever is not cached yet. `offline` is the cluster's flag: it then needs no uplink."""
    specs = (*(f"{name} =={versions.RELEASES[kubernetes]}" for name in _KUBERNETES), *_CORE)
    core = from_conda("kubernetes", specs, report)
    folders = [core / "bin"]
    if not offline:
        folders.append(from_conda("uplink", _UPLINK, report) / "bin")
    for package, names in _SYSTEM.items():
        folders += _from_system(package, names, report)
    return Programs(tuple(dict.fromkeys(map(str, folders))), str(core / "lib/cni"), str(cache_folder()))


def fetch_rsync(report: Callable[[str], None]) -> Path:
    """A prefix of its own, since containers are shown all of it."""
    return from_conda("rsync", _RSYNC, report)


def cached(name: str, fill: Callable[[Path], None], report: Callable[[str], None]) -> Path:
    """A folder of the cache, filled once even when several commands ask at the same moment.

    Programs record where they were installed, so the folder is filled in place and a marker commits it.
    """
    folder = cache_folder() / "programs" / name
    complete = folder / ".complete"
    if complete.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / ".lock").open("w") as file:
            lock(file.fileno(), lambda: report("Waiting for another command's download"))
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
    except OSError as error:
        raise Misconfigured(
            f"Cannot fill the cache {folder}: {error.strerror}.",
            "Make room there, or set XDG_CACHE_HOME to a folder that you can write.",
        ) from None
    return folder


def from_conda(name: str, specs: Sequence[str], report: Callable[[str], None]) -> Path:
    digest = hashlib.sha256(repr((platform.machine(), specs)).encode()).hexdigest()[:12]
    return cached(f"{name}-{digest}", lambda folder: asyncio.run(_install(specs, folder, report)), report)


async def _install(specs: Sequence[str], prefix: Path, report: Callable[[str], None]) -> None:
    import rattler
    from rattler import exceptions

    downloads = prefix.with_name("downloads")
    report(f"Looking up {', '.join(spec.replace(' ==', ' ') for spec in specs)} on conda-forge")
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        size = sum(record.size or 0 for record in records) / 2**20
        report(f"Downloading {len(records)} packages ({size:.0f} MiB), once for all clusters")
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=os.isatty(2))
    except exceptions.SolverError as error:
        raise Misconfigured(
            f"conda-forge lacks a program for this machine ({platform.machine()}): {str(error).strip()}",
            "The local cluster needs x86-64 Linux with glibc, or builds of these programs for your platform.",
        ) from None
    except (exceptions.GatewayError, exceptions.FetchRepoDataError, exceptions.InstallerError) as error:
        raise Misconfigured(
            f"Cannot download from conda-forge: {str(error).strip()}",
            "The first start needs conda.anaconda.org, even with --offline. Check the network and HTTPS_PROXY.",
        ) from None
    shutil.rmtree(downloads, ignore_errors=True)


def _from_system(package: str, names: Sequence[str], report: Callable[[str], None]) -> list[Path]:
    path = f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}"
    found = [shutil.which(name, path=path) for name in names]
    if all(found):
        return [Path(program).absolute().parent for program in found if program]
    if not debian.available():
        raise Misconfigured(
            f"The local cluster needs {', '.join(names)}, and this system has no apt to fetch that with.",
            f"Install your distribution's package, as in: sudo dnf install {package}",
        )
    name = f"{package}-{debian.release()}"
    return [cached(name, lambda folder: debian.unpack(package, names, folder, report), report) / "bin"]
