"""The two files through which the agent talks to one container's limiter. native/limiter has the other side."""

import fcntl
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

LIMITS = "limits"
LEDGER = "ledger"
MOST_SHARES = 16

_VERSION = "version 1"
_SEATS = 1024
_WORD = 8
_PACE_BYTES = 8 * _WORD  # Its words are the interval, the hold, the count of kernels, and when the next is due.
_SEATS_USED_AT = MOST_SHARES * _PACE_BYTES
_TABLE_BYTES = _SEATS * MOST_SHARES * _WORD
_BOOKED_AT = _SEATS_USED_AT + _WORD
_UNBOOKED_AT = _BOOKED_AT + _TABLE_BYTES
_LEDGER_BYTES = _UNBOOKED_AT + _TABLE_BYTES
_FLOCK = struct.Struct("hhqqi4x")


class Share(NamedTuple):
    card: str
    memory_mib: int
    compute: int  # Percent, or 0 for no limit.


@dataclass(frozen=True)
class Limits:
    shares: tuple[Share, ...]
    spill: bool = False  # Memory beyond a share comes from the host.
    driver_folder: str = ""
    mps_folder: str = ""

    def text(self) -> str:
        lines = [_VERSION, *(f"share {card} memory {mib} compute {percent}" for card, mib, percent in self.shares)]
        lines += ["spill"] * self.spill
        lines += [f"{key} {path}" for key, path in (("driver", self.driver_folder), ("mps", self.mps_folder)) if path]
        return "\n".join(lines) + "\n"


def read_limits(path: Path) -> Limits | None:
    """None for a file that has gone, or that a later release wrote."""
    try:
        version, *lines = path.read_text().splitlines()
        fields = [line.partition(" ")[::2] for line in lines]
        words = (rest.split() for key, rest in fields if key == "share")
        shares = tuple(Share(card, int(mib), int(percent)) for card, _, mib, _, percent in words)
    except (OSError, ValueError):
        return None
    rest = dict(fields)
    return Limits(shares, "spill" in rest, rest.get("driver", ""), rest.get("mps", "")) if version == _VERSION else None


def write_file(path: Path, content: bytes) -> None:
    """A container that has the old file mounted keeps it."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(content)
    draft.chmod(0o644)
    draft.replace(path)


class ShareLedger:
    """The container can write anything to it, so it is never mapped here, and nothing in it is trusted."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self._file = os.open(path, os.O_RDWR | (os.O_CREAT if create else 0))
        if create:
            os.fchmod(self._file, 0o666)  # For whichever user the container runs as.
            os.ftruncate(self._file, _LEDGER_BYTES)

    def close(self) -> None:
        os.close(self._file)

    def processes(self) -> dict[int, int]:
        """By seat. The kernel names them, as this process's namespace numbers them."""
        found = {}
        for seat in range(min(self._read(_SEATS_USED_AT), _SEATS)):
            question = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, seat + 1, 1, 0)
            kind, *_, pid = _FLOCK.unpack(fcntl.fcntl(self._file, fcntl.F_GETLK, question))
            if kind != fcntl.F_UNLCK:
                found[seat] = pid
        return found

    def booked(self, seat: int, share: int) -> int:
        return self._read(_BOOKED_AT + (seat * MOST_SHARES + share) * _WORD)

    def set_unbooked(self, seat: int, share: int, size: int) -> None:
        """The bytes that the driver keeps for a process beyond those that it has booked."""
        offset = _UNBOOKED_AT + (seat * MOST_SHARES + share) * _WORD
        if self._read(offset) != size:
            os.pwrite(self._file, struct.pack("Q", size), offset)

    def kernels(self, share: int) -> int:
        return self._read(share * _PACE_BYTES + 2 * _WORD)

    def set_pace(self, share: int, interval: float, held_until: float) -> None:
        """In seconds, the second on the monotonic clock."""
        os.pwrite(self._file, struct.pack("QQ", int(interval * 1e9), int(held_until * 1e9)), share * _PACE_BYTES)

    def start_pace(self, share: int, interval: float) -> None:
        """The times of an earlier start may be from before a reboot."""
        self.set_pace(share, interval, 0)
        os.pwrite(self._file, bytes(_WORD), share * _PACE_BYTES + 3 * _WORD)

    def _read(self, offset: int) -> int:
        word: int = struct.unpack("Q", os.pread(self._file, _WORD, offset).ljust(_WORD, b"\0"))[0]
        return word
