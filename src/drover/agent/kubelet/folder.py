"""The folder in which the kubelet and its device plugins meet."""

import socket
import time
from pathlib import Path

from asyncinotify import Inotify, Mask

from drover.agent.changes import Changes
from drover.errors import Misconfigured

KUBELET_SOCKET = "kubelet.sock"
OWN_SOCKET_PREFIX = "drover-"
_STARTING_SECONDS = 5.0  # A socket exists an instant before it accepts.


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sockets = Changes()
        self.files = Changes()  # Of any kind, the checkpoint among them.

    async def run(self) -> None:
        """A pod that the kubelet admits before a plugin is back fails for good, so this cannot be a poll."""
        with self._watch() as watch:
            self.sockets.announce()
            async for event in watch:
                self.files.announce()
                if event.name is None or event.name.suffix == ".sock":
                    self.sockets.announce()

    def other_plugins(self) -> set[str]:
        """The names of their sockets. A plugin that was killed leaves its own behind."""
        paths = (path for path in self.path.glob("*.sock") if not path.name.startswith(OWN_SOCKET_PREFIX))
        return {path.name for path in paths if path.name != KUBELET_SOCKET and _is_served(path)}

    def _watch(self) -> Inotify:
        try:
            watch = Inotify()
            watch.add_watch(self.path, Mask.CREATE | Mask.DELETE | Mask.MOVE)
        except OSError as error:
            raise Misconfigured(
                f"Cannot watch the kubelet's folder {self.path}: {error.strerror}.",
                "Check that it is mounted, and that the node's fs.inotify limits are not used up.",
            ) from None
        return watch


def _is_served(path: Path) -> bool:
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as probe:
            return time.time() - path.stat().st_mtime < _STARTING_SECONDS or probe.connect_ex(str(path)) == 0
    except OSError:
        return False
