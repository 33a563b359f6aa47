"""Commands and images, between the text in a field and what a container has."""

import re
import shlex
from collections.abc import Sequence

from drover.errors import InvalidInput

_QUOTED = re.compile(r"""\\.|'[^']*'|"((?:\\.|[^"\\])*)\"""", re.DOTALL)
_FOR_A_SHELL = re.compile(r"[;|&<>()$`*?~#\n]|^\w+=")


def words(line: str) -> list[str]:
    try:
        return shlex.split(line.replace("\\\n", " "))
    except ValueError:
        raise InvalidInput("A quote is never closed, or the line ends in a backslash.") from None


def command(line: str) -> str | list[str]:
    """As a `JobSpec` takes it: text if it needs a shell, and else words, so that signals reach the program."""
    line = line.strip()
    bare = _QUOTED.sub(lambda quoted: "$" if re.search(r"[$`]", quoted[1] or "") else "x", line)
    return line if _FOR_A_SHELL.search(bare) else words(line)


def line_of(given: Sequence[str]) -> str:
    """The reverse of `command`."""
    if len(given) == 3 and list(given[:2]) == ["sh", "-c"] and _FOR_A_SHELL.search(_QUOTED.sub("x", given[2])):
        return given[2]
    return shlex.join(given)


def split_image(image: str) -> tuple[str, str]:
    """Its name, and its tag or digest."""
    if "@" in image:
        name, _, digest = image.partition("@")
        return name, digest
    name, _, tag = image.rpartition(":")
    return (name, tag) if name and "/" not in tag else (image, "")


def join_image(name: str, version: str) -> str:
    name, version = name.strip(), version.strip()
    if not version:
        return name if not name or split_image(name)[1] else f"{name}:latest"
    return f"{name.partition('@')[0]}@{version}" if ":" in version else f"{split_image(name)[0]}:{version}"
