"""MPS, which caps a process at a percentage of its card's multiprocessors.

Each card has a daemon of its own, since a fault in one client stops every client of that daemon.
"""

import asyncio
import contextlib
import os
import signal
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from drover.agent.nvidia.driver import Driver
from drover.agent.vendor import DriverError
from drover.logs import Logger

_CONTROL = "nvidia-cuda-mps-control"
_SERVER = "nvidia-cuda-mps-server"
_START_SECONDS = 10
# A server and its clients meet in /dev/shm, so the daemon gets the folder that they are given there.
_WITH_OWN_SHM = ("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /dev/shm && exec "$@"')

log = Logger(__name__)


class Daemons:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, asyncio.subprocess.Process] = {}

    def pipes(self, card: str) -> Path:
        return self._folder / card / "pipe"

    def shared_memory(self, card: str) -> Path:
        return self._folder / card / "shm"

    async def start(self, card: str, driver: Driver) -> None:
        """Returns once the card's daemon listens."""
        if (daemon := self._running.get(card)) and daemon.returncode is None:
            return
        await self._stop(card)
        folder, socket = self._folder / card, self.pipes(card) / "control"
        environment = self._furnish(card, driver)
        socket.unlink(missing_ok=True)
        with (folder / "output").open("wb") as output:
            daemon = self._running[card] = await asyncio.create_subprocess_exec(
                *(*_WITH_OWN_SHM, self.shared_memory(card), _CONTROL, "-f"),
                env=environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        for _ in range(_START_SECONDS * 50):
            if socket.exists() or daemon.returncode is not None:
                break
            await asyncio.sleep(0.02)
        if daemon.returncode is not None or not socket.exists():
            await self._stop(card)
            said = (folder / "output").read_text(errors="replace").strip()[-500:] or "it said nothing"
            raise DriverError(f"The MPS daemon of card {card} did not start: {said}", f"See {folder}/log on the node.")
        log.info("started an MPS daemon", card=card)

    async def keep_only(self, cards: Collection[str]) -> None:
        """A server holds memory on its card, which may next go whole to one pod."""
        for card in self._running.keys() - set(cards):
            await self._stop(card)

    async def _stop(self, card: str) -> None:
        if daemon := self._running.pop(card, None):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(daemon.pid, signal.SIGKILL)  # With its servers, whose clients have gone or lost it.
            await daemon.wait()

    def _furnish(self, card: str, driver: Driver) -> dict[str, str]:
        """Links to the driver's files alone, since the node's own folders also hold the node's C library."""
        folder = self._folder / card
        programs = {name: path for name in (_CONTROL, _SERVER) if (path := driver.program(name))}
        if _CONTROL not in programs:
            raise DriverError(
                f"The node's NVIDIA driver has no {_CONTROL}.",
                "Install the driver's compute utilities, or set the chart's agent.mps to false.",
            )
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, mode in (("pipe", 0o755), ("shm", 0o1777), ("log", 0o700), ("driver", 0o700)):
            (folder / name).mkdir(parents=True, exist_ok=True)
            (folder / name).chmod(mode)
        for name, source in (driver.files() | programs).items():
            link = folder / "driver" / PurePosixPath(name).name
            link.unlink(missing_ok=True)
            link.symlink_to(driver.host.path(source))
        return {
            "PATH": f"{folder / 'driver'}:{os.environ.get('PATH', os.defpath)}",
            "LD_LIBRARY_PATH": str(folder / "driver"),
            "CUDA_VISIBLE_DEVICES": card,
            "CUDA_MPS_PIPE_DIRECTORY": str(self.pipes(card)),
            "CUDA_MPS_LOG_DIRECTORY": str(folder / "log"),
        }
