"""`drover ranktable`: the init container that holds a replica back until its rank table is complete."""

import signal
import sys
import time
from pathlib import Path

import click

_PAUSE_SECONDS = 0.1


@click.command()
@click.argument("wanted", type=click.Path(path_type=Path))
@click.argument("found", type=click.Path(path_type=Path))
def command(wanted: Path, found: Path) -> None:
    """Wait until the file FOUND holds the version that the file WANTED names, or a later one.

    A table that merely says `completed` may be that of an earlier attempt.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # The first process of a container has no default.
    click.echo("waiting for the rank table, which is complete once every pod of the job has its chips")
    while not 0 < _version(wanted) <= _version(found):
        time.sleep(_PAUSE_SECONDS)


def _version(file: Path) -> int:
    try:
        return int(file.read_text())
    except (OSError, ValueError):
        return 0
