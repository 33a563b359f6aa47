"""Runs the programs that do a build's work."""

import os
import subprocess
from pathlib import Path

from drover.errors import Misconfigured


def run(*command: str | Path, cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, env=os.environ | {"LC_ALL": "C.UTF-8"}, capture_output=True, text=True)
    except OSError as error:
        raise Misconfigured(f"Cannot run {command[0]}: {error.strerror}.") from None
    if done.returncode:
        raise Misconfigured(f"{Path(command[0]).name} failed:\n{(done.stderr or done.stdout).strip()[-2000:]}")
    return done.stdout
