"""Builds the library that Drover's image hands to containers with a share of a card."""

from collections.abc import Callable
from pathlib import Path

from drover.bundled import LIMITER, NATIVE
from drover.errors import Misconfigured
from drover.local.hardware import compiler

SOURCES = NATIVE / "limiter"
# Its dlsym must end in a jump, which needs -O2. Fortified calls can need a later glibc than 2.17.
FLAGS = ("-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-U_FORTIFY_SOURCE", "-Wl,-Bsymbolic,-z,defs")


def build(cache: Path, *flags: str, program: str = "cc") -> Path:
    arguments = (*FLAGS, *flags, *sorted(source.name for source in SOURCES.glob("*.c")))
    return compiler.build(SOURCES, {LIMITER.name: arguments}, cache, program) / LIMITER.name


def image_files(cache: Path, report: Callable[[str], None]) -> dict[str, bytes]:
    """A machine that cannot build it can still give out whole cards."""
    try:
        return {str(LIMITER): build(cache).read_bytes()}
    except Misconfigured as error:
        report(f"Pods with a share of a card will not run. {error.message} {error.hint}")
        return {}
