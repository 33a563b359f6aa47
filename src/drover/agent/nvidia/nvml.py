"""Opens NVML, and asks it what it may not know."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import pynvml

from drover.agent.vendor import DriverError

Handle = Any
T = TypeVar("T")

_UNKNOWN_TO_IT = (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)


def load(library: Path) -> None:
    """The binding asks the loader for NVML by soname, and gets a library that is already loaded."""
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        raise DriverError(f"Cannot load NVML: {error}") from None


@contextlib.contextmanager
def working() -> Iterator[None]:
    try:
        yield
    except pynvml.NVMLError as error:
        raise DriverError(f"NVML does not work: {error}.") from None


def if_supported(query: Callable[..., T], *arguments: object) -> T | None:
    """None if the card or the driver is too old for the question."""
    try:
        return query(*arguments)
    except pynvml.NVMLError as error:
        if error.value in _UNKNOWN_TO_IT:
            return None
        raise


def if_answered(query: Callable[..., T], *arguments: object) -> T | None:
    """None after any error."""
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


def bus_id(pci: Any) -> str:
    """As sysfs writes it."""
    domain, _, rest = pci.busId.lower().partition(":")
    return f"{int(domain or '0', 16):04x}:{rest}"
