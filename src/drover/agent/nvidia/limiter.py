"""Puts the limiter, native/limiter, into each container that has a share, and keeps it supplied."""

import asyncio
import glob
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePosixPath

from drover.agent.nvidia.driver import Driver
from drover.agent.nvidia.meter import PERIOD_SECONDS, Meter
from drover.agent.nvidia.mps import Daemons
from drover.agent.nvidia.pacing import Account
from drover.agent.nvidia.sharefiles import (
    LEDGER,
    LIMITS,
    MOST_SHARES,
    Limits,
    Share,
    ShareLedger,
    read_limits,
    write_file,
)
from drover.agent.settings import Sharing
from drover.agent.vendor import Access, DriverError, Host, Recipient
from drover.bundled import LIMITER
from drover.errors import DroverError, InvalidInput
from drover.logs import Logger
from drover.model.cards import ALL

DRIVER_FOLDER_ANNOTATION = "kubernetes.io/baidu-cgpu.nvidia-driver-lib"
SPILL_VARIABLE = "CGPU_MEM_ALLOCATOR_TYPE"
INSIDE = "/.drover-limiter"  # Where no pod mounts a volume.

_OWN_FOLDER = "limiter"
_PRELOAD = "/etc/ld.so.preload"  # Unlike LD_PRELOAD, it survives ssh and the pod's own settings, and musl ignores it.
_PIPES = f"{INSIDE}/mps"
_SHM = "/dev/shm"
_QUOTES = " \t\r\n\"'\u201c\u201d\u2018\u2019"  # Manifests copied from web pages have curly ones.
_LONGEST_FOLDER = 1000
_SURVEY_SECONDS = 2.0

log = Logger(__name__)


class Limiter:
    def __init__(self, sharing: Sharing, pods_folder: Path, mps_folder: Path, library: Path = LIMITER) -> None:
        self._sharing = sharing
        self._pods_folder = pods_folder
        self._library = library
        self._daemons = Daemons(mps_folder)
        self._changing = asyncio.Lock()  # So that no daemon is stopped for want of a client that is being prepared.
        self._prepared = asyncio.Event()

    def access(self, recipient: Recipient, base: Access) -> Access:
        """`base`, with the driver where the pod wants it and, for a share, with the limiter."""
        limits, folder = self._limits(recipient), recipient.folder / _OWN_FOLDER
        files = dict(base.files)
        if limits.driver_folder:
            names = {PurePosixPath(path).name: source for path, source in base.files.items()}
            files |= {f"{limits.driver_folder}/{name}": source for name, source in names.items() if ".so" in name}
        if not limits.shares:
            return replace(base, files=files)
        self._check(recipient, limits)
        files |= {f"{INSIDE}/{name}": str(folder / name) for name in (LIMITER.name, LIMITS)}
        files[_PRELOAD] = str(folder / "preload")
        writable = {**base.writable, f"{INSIDE}/{LEDGER}": str(folder / LEDGER)}
        card, memory_mib, compute = limits.shares[0]
        memory = memory_mib * 100 // recipient.cards[0].memory_unit_mib / 100
        env = {
            **base.env,
            self._sharing.memory_variable: f"{memory:.2f}".rstrip("0").rstrip("."),
            self._sharing.compute_variable: str(compute or ALL),
        }
        if limits.mps_folder:
            writable |= {_PIPES: str(self._daemons.pipes(card)), _SHM: str(self._daemons.shared_memory(card))}
            env |= {"CUDA_MPS_PIPE_DIRECTORY": _PIPES, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": str(compute)}
        return replace(base, files=files, writable=writable, env=env)

    async def prepare(self, recipient: Recipient, driver: Driver) -> None:
        limits = self._limits(recipient)
        if not limits.shares:
            return
        async with self._changing:
            lay_out(recipient.folder / _OWN_FOLDER, limits, self._library)
            self._prepared.set()
            if limits.mps_folder:
                await self._daemons.start(limits.shares[0].card, driver)

    async def run(self, host: Host, driver: Callable[[], Driver]) -> None:
        """It finds its containers by their files, so a restart of the agent loses none."""
        meter, surveyed = Meter(host), 0.0
        self._prepared.set()
        try:
            while True:
                if self._prepared.is_set() or time.monotonic() - surveyed >= _SURVEY_SECONDS:
                    self._prepared.clear()
                    await self._survey(meter, driver)
                    surveyed = time.monotonic()
                if meter.idle:
                    await self._prepared.wait()
                else:
                    await asyncio.to_thread(meter.measure)
                    await asyncio.sleep(PERIOD_SECONDS)
        finally:
            await self._daemons.keep_only(())

    async def _survey(self, meter: Meter, driver: Callable[[], Driver]) -> None:
        async with self._changing:
            containers = await asyncio.to_thread(_find_containers, self._pods_folder)
            meter.follow(containers)
            capped = {limits.shares[0].card for limits in containers.values() if limits.mps_folder}
            await self._daemons.keep_only(capped)
            for card in capped:
                try:
                    await self._daemons.start(card, driver())
                except (DroverError, OSError) as error:
                    log.warning("cannot start an MPS daemon", card=card, error=error)

    def _limits(self, recipient: Recipient) -> Limits:
        shares = tuple(
            Share(grant.id, grant.memory_mib, grant.compute % ALL) for grant in recipient.grants if grant.memory_mib
        )
        # A process is the client of one daemon, and needs that daemon's /dev/shm. Any other container is paced.
        capped = self._sharing.mps and len(shares) == 1 and shares[0].compute and not _volume_over(_SHM, recipient)
        return Limits(
            shares,
            spill=recipient.env.get(SPILL_VARIABLE, "").strip(_QUOTES) == "1",
            driver_folder=_driver_folder(recipient),
            mps_folder=_PIPES if capped else "",
        )

    def _check(self, recipient: Recipient, limits: Limits) -> None:
        """A container never gets a share without its limits."""
        if not self._library.is_file():
            raise DriverError(
                f"Drover's image has no {self._library}, so this node cannot hold a container to a share.",
                "Ask for whole cards, or build the image with the limiter.",
            )
        if len(limits.shares) > MOST_SHARES:
            raise InvalidInput(f"A container can have shares of {MOST_SHARES} cards at most.", "Ask for fewer.")
        if volume := _volume_over(_PRELOAD, recipient) or _volume_over(f"{INSIDE}/{LIMITS}", recipient):
            raise InvalidInput(
                f"Container {recipient.container} mounts a volume at {volume}, which would hide its share's limiter.",
                "Mount the volume further down, or ask for a whole card.",
            )


def lay_out(folder: Path, limits: Limits, library: Path) -> None:
    """Each container has its own copy of the library, so an upgrade changes none that is running."""
    folder.mkdir(exist_ok=True)
    write_file(folder / LIMITER.name, library.read_bytes())
    write_file(folder / "preload", f"{INSIDE}/{LIMITER.name}\n".encode())
    with closing(ShareLedger(folder / LEDGER, create=True)) as ledger:
        for number, share in enumerate(limits.shares):
            ledger.start_pace(number, Account(share.compute).interval if share.compute else 0)
    write_file(folder / LIMITS, limits.text().encode())


def _find_containers(pods_folder: Path) -> dict[Path, Limits]:
    # A pod's folder may be removed meanwhile, which would make `Path.glob` raise.
    names = glob.glob(f"*/*/{_OWN_FOLDER}", root_dir=pods_folder)  # noqa: PTH207
    return {pods_folder / name: limits for name in names if (limits := read_limits(pods_folder / name / LIMITS))}


def _driver_folder(recipient: Recipient) -> str:
    given = recipient.pod.metadata.annotations.get(DRIVER_FOLDER_ANNOTATION, "").strip(_QUOTES)
    if not given:
        return ""
    path = PurePosixPath(given.removesuffix("/libcuda.so.1"))
    plain = path.root == "/" and ".." not in path.parts and given.isprintable()
    if not plain or len(given.encode()) > _LONGEST_FOLDER or path.parts[1:2] in ((), ("proc",), ("sys",), ("dev",)):
        raise InvalidInput(
            f"The annotation {DRIVER_FOLDER_ANNOTATION} is {given[:80]!r}, which is no folder for libraries.",
            "Give an absolute path in the container, such as /usr/lib64.",
        )
    return str(path)


def _volume_over(path: str, recipient: Recipient) -> str | None:
    return next((own for own in recipient.mounts if PurePosixPath(path).is_relative_to(PurePosixPath("/", own))), None)
