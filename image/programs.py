"""Runs the programs that do a build's work."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from drover.errors import Misconfigured
from drover.local.programs import from_conda


def crane(report: Callable[[str], None]) -> Path:
    """It speaks to registries, with the credentials that `docker login` or `crane auth login` left."""
    return from_conda("crane", ["crane ==0.21.6"], report) / "bin/crane"


def run(*command: str | Path, cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, env=os.environ | {"LC_ALL": "C.UTF-8"}, capture_output=True, text=True)
    except OSError as error:
        raise Misconfigured(f"Cannot run {command[0]}: {error.strerror}.") from None
    if done.returncode:
        raise Misconfigured(f"{Path(command[0]).name} failed:\n{(done.stderr or done.stdout).strip()[-2000:]}")
    return done.stdout
