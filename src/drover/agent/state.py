"""The agent's files on the node. Each has a version, and is replaced whole."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from drover.errors import DroverError, Misconfigured
from drover.logs import Logger

log = Logger(__name__)


class Versioned(msgspec.Struct):
    version: int


T = TypeVar("T", bound=Versioned)


def read_state(path: Path, what: str, form: type[T], newest: int) -> T | None:
    """None if it is missing or corrupt."""
    try:
        content = path.read_bytes()
        version = msgspec.json.decode(content, type=Versioned).version
        if version > newest:
            raise Misconfigured(
                f"The {what} {path} has version {version}, and this agent reads only up to {newest}.",
                "Run the newer Drover again, or delete the file: it is rebuilt from what the node shows.",
            )
        return msgspec.json.decode(content, type=form)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, msgspec.DecodeError, RecursionError) as error:
        log.warning(f"the {what} is unreadable and will be rebuilt", path=path, error=error)
        return None


def write_state(path: Path, what: str, content: Versioned) -> None:
    draft = path.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            file.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise DroverError(f"Cannot write the {what} {path}: {error.strerror}.") from None
