"""`drover heartbeat`: the sidecar that writes a line to its log whenever a job's heartbeat file has changed."""

import signal
import sys
import time
from pathlib import Path

import click

_LONGEST_PAUSE_SECONDS = 10.0


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--every", type=click.FloatRange(0.01), default=1.0, metavar="SECONDS", help="How often to look.")
def command(file: Path, every: float) -> None:
    """Print a line each time that FILE has changed.

    \b
    Example:
      drover heartbeat /heartbeat/step
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # The first process of a container has no default.
    last = None
    while True:
        try:
            found = file.stat()
        except FileNotFoundError:
            pass
        except OSError as error:  # Any line counts as progress, so a file that is hidden from us stalls no job.
            click.echo(f"cannot see the heartbeat file: {error.strerror}")
        else:
            if last != (last := (found.st_mtime_ns, found.st_size, found.st_ino)):
                click.echo("beat")
        time.sleep(min(every, _LONGEST_PAUSE_SECONDS))
