"""Calls to libdcmi.so. Each symbol is looked up as it is needed, since old drivers lack the newer ones."""

import ctypes
import re
from collections.abc import Callable, Sequence
from ctypes import byref, c_int, c_uint
from pathlib import Path
from typing import TypeVar

from drover.agent.ascend.structs import Event, EventFilter
from drover.agent.vendor import DriverError

Out = TypeVar("Out", bound=ctypes.Structure | c_int | c_uint)

NO_SUCH_DEVICE = -8008
UNSUPPORTED = -8255
_MEANINGS = {
    -8001: "bad argument",
    -8002: "not permitted",
    -8005: "internal error",
    -8006: "timed out",
    -8007: "bad device ID",
    NO_SUCH_DEVICE: "no such device",
    -8009: "ioctl failed",
    -8010: "cannot reach the chip",
    -8012: "not ready",
    -8013: "not allowed in a container",
    -8017: "being upgraded",
    -8020: "a container occupies the chip",
    UNSUPPORTED: "not supported",
}
_MOST_CARDS = 64
_EVERY = -1
_Listener = ctypes.CFUNCTYPE(None, ctypes.POINTER(Event))


class DcmiError(DriverError):
    def __init__(self, call: str, status: int) -> None:
        super().__init__(f"dcmi_{call} failed: {_MEANINGS.get(status, 'unknown error')} ({status}).")
        self.status = status


class Dcmi:
    def __init__(self, library: Path, folders: Sequence[Path]) -> None:
        """`folders` hold the libraries that it needs."""
        self._library = _load(library, folders)
        self._listener: object = None
        self.call("init")

    def call(self, name: str, *arguments: object) -> None:
        function = getattr(self._library, f"dcmi_{name}", None)
        if status := function(*arguments) if function else UNSUPPORTED:
            raise DcmiError(name, status)

    def supports(self, name: str, *arguments: object) -> bool:
        """Make a call that some chips and drivers do not have. Any other failure is still raised."""
        try:
            self.call(name, *arguments)
        except DcmiError as error:
            if error.status != UNSUPPORTED:
                raise
            return False
        return True

    def answers(self, name: str, *arguments: object) -> bool:
        """Make a call that the caller can do without."""
        try:
            self.call(name, *arguments)
        except DcmiError:
            return False
        return True

    def get(self, name: str, out: Out, *arguments: object) -> Out:
        """For the many calls whose last argument is their answer."""
        self.call(f"get_{name}", *arguments, byref(out))
        return out

    def maybe(self, name: str, out: Out, *arguments: object) -> Out | None:
        """Compare it with None: a number that is 0 is false."""
        return out if self.answers(f"get_{name}", *arguments, byref(out)) else None

    def inquire(self, address: tuple[int, int], question: tuple[int, int], out: Out) -> Out | None:
        """Newer facts share one call, which takes a subject and a question."""
        size = c_uint(ctypes.sizeof(out))
        return out if self.answers("get_device_info", *address, *question, byref(out), byref(size)) else None

    def cards(self) -> list[int]:
        """Their numbers may start anywhere, and have gaps."""
        count, numbers = c_int(), (c_int * _MOST_CARDS)()
        self.call("get_card_list", byref(count), numbers, _MOST_CARDS)
        return numbers[: max(count.value, 0)]

    def subscribe(self, listen: Callable[[Event], None]) -> bool:
        """`listen` runs in a thread of the library's, and must not keep the event."""
        self._listener = _Listener(lambda event: listen(event.contents))  # The library holds only its address.
        return self.answers("subscribe_fault_event", _EVERY, _EVERY, EventFilter(), self._listener)


def _load(library: Path, folders: Sequence[Path]) -> ctypes.CDLL:
    """The loader does not search the driver's folders, but is content with a library that is already loaded."""
    supplied: set[str] = set()
    while True:
        try:
            return ctypes.CDLL(str(library))
        except OSError as error:
            missing = re.match(r"([^/:]+): cannot open shared object", str(error))
            name = missing[1] if missing else ""
            found = next((folder / name for folder in folders if (folder / name).is_file()), None)
            if found is None or name in supplied or name == library.name:
                raise DriverError(f"Cannot load DCMI: {error}") from None
            supplied.add(name)
            _load(found, folders)
