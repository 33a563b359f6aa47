"""One file, folder or link of a job's code, and the rules that keep a set of them inside their folder."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import IO

from drover.errors import InvalidInput

MOST_ENTRIES = 200_000
MOST_BYTES = 8 << 30
MOST_LEVELS = 100
BLOCK_BYTES = 1 << 18
_LONGEST_NAME = 2048
_LONGEST_PART = 255  # Linux counts both in bytes.
_KEEP_DATA_APART = "Keep data on a volume, and only code here."


class Form(Enum):
    FILE = auto()
    FOLDER = auto()
    LINK = auto()


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # Relative, with forward slashes.
    form: Form = Form.FILE
    size: int = 0
    read: Callable[[], Iterable[bytes]] = tuple
    executable: bool = False
    target: str = ""  # A link's. It may point anywhere, since nothing is ever written through one.


def blocks(open_file: Callable[[], IO[bytes]]) -> Iterator[bytes]:
    with open_file() as file:
        while block := file.read(BLOCK_BYTES):
            yield block


def checked(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Raises InvalidInput at the first that could end up outside the folder, or that passes a limit."""
    forms: dict[str, Form] = {}
    size = 0
    for count, entry in enumerate(entries, start=1):
        parts = _parts(entry.name)
        for level in range(1, len(parts)):
            if forms.setdefault(above := "/".join(parts[:level]), Form.FOLDER) is not Form.FOLDER:
                raise InvalidInput(f"{entry.name[:200]!r} lies under {above[:200]!r}, which is not a folder.")
        if forms.setdefault(entry.name, entry.form) is not entry.form:
            raise InvalidInput(f"{entry.name[:200]!r} occurs twice, as two different kinds of thing.")
        if entry.form is Form.LINK and not (0 < _size(entry.target) <= _LONGEST_NAME and "\0" not in entry.target):
            raise InvalidInput(f"{entry.name[:200]!r} is a link with no valid target.")
        check_count(max(count, len(forms)))
        if (size := size + max(0, entry.size)) > MOST_BYTES:
            limit = f"{MOST_BYTES >> 30} GiB"
            raise InvalidInput(f"At {entry.name[:200]!r} the code passes {limit}, the limit.", _KEEP_DATA_APART)
        yield entry


def check_count(count: int) -> None:
    if count > MOST_ENTRIES:
        raise InvalidInput(f"The code has more than {MOST_ENTRIES:,} files, which is the limit.", _KEEP_DATA_APART)


def _parts(name: str) -> list[str]:
    parts = name.split("/")
    if {"", ".", ".."} & set(parts) or "\0" in name:
        raise InvalidInput(f"{name[:200]!r} would lie outside the code's folder.", "Pack it with relative names.")
    if _size(name) > _LONGEST_NAME or len(parts) > MOST_LEVELS:
        raise InvalidInput(f"{name[:200]!r} is longer than {_LONGEST_NAME:,} bytes or {MOST_LEVELS} levels.")
    if max(map(_size, parts)) > _LONGEST_PART:
        raise InvalidInput(f"{name[:200]!r} has a part of more than {_LONGEST_PART} bytes, which Linux cannot store.")
    return parts


def _size(name: str) -> int:
    return len(name.encode(errors="replace"))
