"""Files that a command writes at the end of long work."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from drover.errors import InvalidInput

FILE = click.Path(dir_okay=False, path_type=Path)


def check_writable(outputs: Sequence[Path | None], *, inputs: Sequence[Path | None] = ()) -> None:
    """So that the work is not done for nothing."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InvalidInput(f"{path} is named twice, and would be overwritten.", "Give the output another name.")
        if not (
            os.access(path, os.W_OK) if path.exists() else path.parent.is_dir() and os.access(path.parent, os.W_OK)
        ):
            raise InvalidInput(f"Cannot write {path}.", "Check that its folder exists, and that you may write there.")
        taken.add(path.resolve())


def write_whole(path: Path, content: str | bytes) -> None:
    """A file is replaced only once the new one is complete. A pipe, a device or a link is written through."""
    direct = path.is_symlink() or (path.exists() and not path.is_file())
    draft = path if direct else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if not direct:
            draft.replace(path)
    except OSError as error:
        if not direct:
            draft.unlink(missing_ok=True)
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None
