"""Builds the static program that Drover's image hands to MPI launchers."""

from collections.abc import Callable
from pathlib import Path

from drover.bundled import EXEC_HELPER, NATIVE
from drover.errors import Misconfigured
from drover.local.hardware import compiler


def build(cache: Path, *, program: str = "cc") -> Path:
    return compiler.build(NATIVE / "kubectl", {"kubectl": ("-static", "-s", "kubectl.c")}, cache, program) / "kubectl"


def image_files(cache: Path, report: Callable[[str], None]) -> dict[str, bytes]:
    """A machine that cannot build it can still run every other job."""
    try:
        built = build(cache)
    except Misconfigured:
        report("MPIJobs other than v2beta1 will not run: `cc -static` fails. Install gcc and libc6-dev or glibc-static")
        return {}
    return {str(EXEC_HELPER): built.read_bytes()}
