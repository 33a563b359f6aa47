"""Unpacks a package of this system's distribution into a folder, with no root and no change to the system."""

import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from drover.errors import Misconfigured


def available() -> bool:
    return all(shutil.which(name) for name in ("apt-get", "dpkg-deb"))


def release() -> str:
    system = platform.freedesktop_os_release()
    return f"{system['ID']}{system.get('VERSION_ID', '')}-{platform.machine()}"


def unpack(
    package: str, programs: Sequence[str], folder: Path, report: Callable[[str], None], *, also: Sequence[str] = ()
) -> None:
    """Put `programs` in `folder/bin`, with the libraries that the system lacks for them, and `also` these packages."""
    report(f"Downloading {package} from this system's package archive, once for all clusters")
    state, root = folder / "apt", folder / "root"
    apt = private_apt(state)
    # One unreachable third-party source fails the update, and harms nothing.
    update = subprocess.run([*apt, "update"], capture_output=True, text=True, check=False)
    plan = _run([*apt, "install", "--simulate", "--no-install-recommends", package], state, package, update)
    missing = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst lib")]
    _run([*apt, "download", package, *also, *missing], state, package, update)
    for archive in state.glob("*.deb"):
        _run(["dpkg-deb", "--extract", str(archive), str(root)], state, package, update)
    shutil.rmtree(state)

    (folder / "bin").mkdir()
    libraries = ":".join(sorted({str(library.parent) for library in root.rglob("lib*.so.*")}))
    for name in programs:
        _expose(next(root.glob(f"**/*bin/{name}")), folder / "bin" / name, libraries)


def private_apt(state: Path) -> list[str]:
    """The system's sources and keys, but lists of our own, and none of the hooks that tidy the system's."""
    (state / "lists/partial").mkdir(parents=True)
    (state / "archives/partial").mkdir(parents=True)
    hooks = ("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success")
    (state / "apt.conf").write_text("".join(f"#clear {hook};\n" for hook in hooks))
    options = (f"Dir::State::Lists={state}/lists", f"Dir::Cache={state}", f"Dir::Log={state}", "Debug::NoLocking=true")
    return ["apt-get", "-q", "-c", str(state / "apt.conf"), *(f"-o{option}" for option in options)]


def _run(command: list[str], folder: Path, package: str, update: subprocess.CompletedProcess[str]) -> str:
    environment = os.environ | {"LC_ALL": "C"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Misconfigured(
            f"Cannot fetch the package {package}:\n{(update.stderr + done.stderr).strip()}",
            f"Check the network, or install it yourself: sudo apt-get install {package}",
        )
    return done.stdout


def _expose(program: Path, link: Path, libraries: str) -> None:
    if not libraries:
        link.symlink_to(program)
        return
    link.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={shlex.quote(libraries)} exec {shlex.quote(str(program))} "$@"\n')
    link.chmod(0o755)
