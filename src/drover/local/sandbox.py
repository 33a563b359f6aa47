"""The namespaces that hold a whole cluster, seen from the host: starting them, and ending them."""

import contextlib
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

import msgspec

from drover.errors import DroverError, TimedOut
from drover.local import identity, linux
from drover.local.home import Home
from drover.local.plan import News
from drover.local.process import log_tail

_STOP_SECONDS = 60
_PASSED_ON = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "LD_LIBRARY_PATH", "PYTHONUSERBASE", "HOME", "GOGC")


@contextlib.contextmanager
def starting(home: Home, listener: socket.socket, report: Callable[[str], None]) -> Iterator[None]:
    """Start the cluster's programs. They outlive this process only if the block ends well.

    The supervisor exits if its line to us closes before we say `keep`, so even SIGKILL leaves nothing behind.
    """
    log = home.log("supervisor")
    try:
        with log.open("ab") as output, _enter(["run", str(home.alive)], home.path, output, listener) as (_, line):
            for text in line.makefile("rb"):
                news = msgspec.json.decode(text, type=News)
                if news.failed:
                    raise DroverError(news.message, news.hint)
                if news.serving:
                    break
                report(news.message)
            else:
                raise DroverError(f"The cluster's supervisor ended:\n{log_tail(log)}", f"Its log is {log}.")
            yield
            line.sendall(b"keep")
    except BaseException:
        stop(home)
        raise


def stop(home: Home) -> bool:
    """End every process of the cluster, and with them its mounts and interfaces. False if none ran."""
    if not (pid := home.first_process()):
        return False
    with contextlib.suppress(ProcessLookupError), os.fdopen(linux.open_process(pid)) as process:
        if home.first_process() == pid:  # the number was not reused meanwhile
            linux.signal_process(process.fileno(), signal.SIGKILL)
            # The first process of a PID namespace is the last to end.
            if not select.select([process], [], [], _STOP_SECONDS)[0]:
                raise TimedOut(
                    f"The cluster's processes did not end within {_STOP_SECONDS} s.",
                    "One may be stuck on a disk or a network mount. Try again when that answers.",
                )
    return True


def probe(folder: Path) -> str | None:
    """Why this machine will not give a cluster its namespaces, if it will not."""
    return _failure(["probe"], folder)


def remove(paths: Sequence[Path]) -> None:
    """Delete files that may belong to containers' users."""
    for path in paths:
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
    left = [str(path) for path in paths if os.path.lexists(path)]
    if left and (failure := _failure(["remove", *left], Path("/"))):
        raise DroverError(f"Cannot remove the cluster's files: {failure}", "Remove what is left of the folder as root.")


def _failure(arguments: list[str], folder: Path) -> str | None:
    with tempfile.TemporaryFile() as output, _enter(arguments, folder, output) as (process, _):
        if not process.wait():
            return None
        output.seek(0)
        return output.read().decode(errors="replace").strip() or f"exit code {process.returncode}"


@contextlib.contextmanager
def _enter(
    arguments: list[str], folder: Path, output: IO[bytes], listener: socket.socket | None = None
) -> Iterator[tuple[subprocess.Popen[bytes], socket.socket]]:
    line, far_end = socket.socketpair()
    with far_end:
        process = subprocess.Popen(
            [sys.executable, "-Pm", "drover.local.init", *arguments],
            stdin=far_end.fileno(),
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno()] if listener else [],
            cwd=folder,
            env=_environment(),
            start_new_session=True,
        )
    with process, line:
        if line.recv(1):
            with contextlib.suppress(PermissionError):  # a restricted namespace: its next step fails and says so
                identity.map_ids(process.pid)
            line.sendall(b"\n")
        yield process, line


def _environment() -> dict[str, str]:
    passed = {name: value for name, value in os.environ.items() if name.upper() in _PASSED_ON}
    if named := os.environ.get("PYTHONPATH"):
        passed["PYTHONPATH"] = ":".join(os.path.realpath(entry) for entry in named.split(":"))
    return passed | {"LANG": "C.UTF-8"}
