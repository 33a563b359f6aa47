"""Enters a new user namespace, then does one of three things there. `sandbox` is the other side.

    probe           make the namespaces and mounts that a cluster needs, and exit
    remove PATH...  delete files, which may belong to any ID of the namespace
    run LOCK        become the cluster's first process; when it ends, the kernel ends all the rest

Standard input is a socket to the command that started it. This process stays resident, so it imports little.
"""

import fcntl
import os
import shutil
import sys
from pathlib import Path

from drover.local import identity, linux


def main(action: str, *paths: str) -> None:
    linux.unshare(linux.USERS)
    os.write(0, b"\n")
    if not os.read(0, 1):  # the IDs are mapped meanwhile
        return
    if action == "remove":
        for path in map(Path, paths):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        return

    linux.unshare(linux.PROCESSES | linux.MOUNTS | linux.IPC)
    if child := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) if action == "probe" else 0)
    _shield_host(Path.cwd())
    if action == "probe":
        linux.unshare(linux.NETWORK)
    else:
        _run_supervisor(paths[0])


def _shield_host(home: Path) -> None:
    """Leave only the cluster's folder writable. Started by root, its programs could change the host otherwise."""
    root, proc = Path("/"), Path("/proc")
    linux.propagate(root, linux.PRIVATE)
    linux.make_read_only(root)
    linux.bind(home, home)
    linux.make_writable(home)
    os.chdir(home)
    for wanted in home.glob("hardware/*/outer-proc"):  # by a node with real cards
        linux.bind_read_only(proc, wanted)
    linux.mount("proc", proc)
    for entry in (*(proc / "sys").iterdir(), proc / "sysrq-trigger"):
        if entry.name != "net" and entry.exists():  # the network's settings belong to a namespace
            linux.bind_read_only(entry, entry)


def _run_supervisor(lock: str) -> None:
    fcntl.lockf(os.open(lock, os.O_WRONLY | os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
    if identity.is_single():
        identity.ignore_id_changes()
    supervisor = os.posix_spawn(sys.executable, [sys.executable, "-Pm", "drover.local.supervisor"], os.environ)
    # The supervisor alone holds what it inherited, so that its end is seen at once.
    os.closerange(0, 1)
    while os.wait()[0] != supervisor:
        pass  # an orphan, which the first process must reap


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))
