"""Builds the stand-in vendor libraries from their C sources, once for each version of them."""

import hashlib
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from drover.errors import Misconfigured

FLAGS = ("-std=gnu11", "-O1", "-Wall", "-Wextra")
_GET_A_COMPILER = "Install a C compiler and the C library's headers: `apt install gcc libc6-dev` or `dnf install gcc`."


def build(sources: Path, outputs: Mapping[str, Sequence[str]], cache: Path, program: str = "cc") -> Path:
    """The folder that holds the outputs. The compiler makes each in turn, with its arguments, beside the sources."""
    built = cache / f"{sources.name}-{_fingerprint(sources, outputs, program)}"
    if all((built / name).is_file() for name in outputs):
        return built
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache, prefix=".building-") as scratch:
        work = Path(shutil.copytree(sources, Path(scratch, "work")))
        work.chmod(0o755)  # The sources may be installed read-only.
        for name, arguments in outputs.items():
            _compile(program, name, arguments, work)
        if built.exists() and not all((built / name).is_file() for name in outputs):
            shutil.rmtree(built, ignore_errors=True)
        try:
            work.rename(built)
        except OSError:
            if not built.is_dir():  # Otherwise another cluster built the same at the same time.
                raise
    return built


def _fingerprint(sources: Path, outputs: Mapping[str, Sequence[str]], program: str) -> str:
    # A cache in a shared home folder may serve several kinds of machine.
    digest = hashlib.sha256(repr((program, FLAGS, outputs, platform.machine(), platform.libc_ver())).encode())
    for source in sorted(sources.glob("*.[ch]")):
        digest.update(source.name.encode() + b"\0" + source.read_bytes() + b"\0")
    return digest.hexdigest()[:16]


def _compile(program: str, name: str, arguments: Sequence[str], folder: Path) -> None:
    try:
        done = subprocess.run(
            [program, *FLAGS, "-o", name, *arguments],
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise Misconfigured(
            f"Simulated cards are built with `cc`, which cannot be run: {error.strerror}.", _GET_A_COMPILER
        ) from None
    if done.returncode:
        raise Misconfigured(f"`{program}` could not build {name}:\n{done.stderr.strip()[:2000]}", _GET_A_COMPILER)
