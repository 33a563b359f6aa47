"""The lowest layer: Debian's packages, unpacked. None of their scripts is run, so any machine can build for another."""

import os
import shutil
from pathlib import Path

from drover.errors import Misconfigured
from drover.local import debian
from image import contents
from image.contents import Machine
from image.programs import run

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def fill(root: Path, machine: Machine, scratch: Path) -> None:
    if not debian.available() or not _KEYRING.exists():
        raise Misconfigured(
            "Building without an engine needs apt and Debian's keys.",
            "On Debian or Ubuntu: sudo apt-get install debian-archive-keyring. Elsewhere, build the Containerfile.",
        )
    records = root / "var/lib/dpkg/status.d"  # Where scanners look in an image that has no dpkg.
    records.mkdir(parents=True)
    for archive in _download(machine, scratch):
        run("dpkg-deb", "--extract", archive, root)
        (records / archive.name.partition("_")[0]).write_text(run("dpkg-deb", "--field", archive))
    _configure(root)
    _prune(root)


def _download(machine: Machine, state: Path) -> list[Path]:
    mirror = os.environ.get("DEBIAN_MIRROR") or "http://deb.debian.org"
    suites = (f"debian {contents.DEBIAN}", f"debian-security {contents.DEBIAN}-security")
    (state / "sources.list").write_text("".join(f"deb [signed-by={_KEYRING}] {mirror}/{s} main\n" for s in suites))
    (state / "status").touch()
    options = (
        f"Dir::Etc::SourceList={state}/sources.list",
        "Dir::Etc::SourceParts=/dev/null",
        f"Dir::State::Status={state}/status",
        f"APT::Architecture={machine.name}",
        f"APT::Architectures={machine.name}",
        "Acquire::Languages=none",
    )
    apt = [*debian.private_apt(state), *(f"-o{option}" for option in options)]
    run(*apt, "update", "--error-on=any")
    plan = run(*apt, "install", "--simulate", "--no-install-recommends", *contents.PACKAGES)
    names = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
    run(*apt, "download", *(n for n in names if n in contents.PACKAGES or contents.LIBRARIES.match(n)), cwd=state)
    return sorted(state.glob("*.deb"))


def _configure(root: Path) -> None:
    """What the packages' scripts would have done."""
    for name, text in contents.SETTINGS.items():
        (root / name).write_text(text)
    bundle = b"".join(each.read_bytes() for each in sorted((root / "usr/share/ca-certificates").rglob("*.crt")))
    (root / "etc/ssl/certs/ca-certificates.crt").write_bytes(bundle)
    (root / "usr/lib/ssl").mkdir(exist_ok=True)
    (root / "usr/lib/ssl/cert.pem").symlink_to("/etc/ssl/certs/ca-certificates.crt")
    (root / "usr/bin/python").symlink_to("python3")
    (root / "tmp").chmod(0o1777)


def _prune(root: Path) -> None:
    for pattern in contents.LEFT_OUT:
        for folder in root.glob(pattern):
            shutil.rmtree(folder)
    (root / "var/run").symlink_to("../run")
    for path in list(root.rglob("*")):
        if path.is_symlink() or not path.is_file():
            continue
        if path.is_relative_to(root / "usr/share/doc") and path.name != "copyright":
            path.unlink()
        else:
            path.chmod(path.stat().st_mode & 0o777)  # Nothing is setuid.
