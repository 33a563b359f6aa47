"""A cluster's folder (`DROVER_HOME`): what lies where, its stored settings, and its two locks."""

import contextlib
import fcntl
import os
import shlex
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from drover.errors import InvalidInput, Misconfigured
from drover.local import versions

FORMAT = 1
_MARKER = "drover-cluster.json"
_FOLDERS = ("bin", "etcd", "hardware", "images", "logs", "nodes", "pki", "run", "volumes")
_FLOCK = struct.Struct("hhqqi4x")


class Settings(msgspec.Struct, frozen=True):
    """The flags of the last start that succeeded, and the port that it got."""

    format: int = FORMAT
    nodes: tuple[str, ...] = ()
    offline: bool = False
    values: tuple[str, ...] = ()
    port: int = 0
    extender: bool = False
    kubernetes: str = ""
    """The newest that has run here, whether or not that start succeeded."""

    @property
    def flags(self) -> str:
        nodes = (f"--node {node}" for node in self.nodes)
        values = (f"--set {shlex.quote(value)}" for value in self.values)
        extender = ["--extender"] if self.extender else []
        network = "--offline" if self.offline else "--online"
        return " ".join((network, *extender, *nodes, *values, f"--kubernetes {self.kubernetes}"))


class _Versioned(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> "Home":
        state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
        named = Path(os.environ.get("DROVER_HOME") or f"{state}/drover")
        path = Path(os.path.realpath(os.path.expanduser(named)))  # noqa: PTH111 - pathlib's raises on `~nobody`
        # KUBECONFIG and PATH are lists that a colon splits.
        if ":" in str(path) or not str(path).isprintable():
            raise InvalidInput(
                f"DROVER_HOME is {str(path)!r}, which holds a colon or an unprintable character.",
                "Choose a folder without them.",
            )
        return cls(path)

    @property
    def kubeconfig(self) -> Path:
        return self.path / "kubeconfig"

    @property
    def bin(self) -> Path:
        return self.path / "bin"

    @property
    def hardware(self) -> Path:
        return self.path / "hardware"

    @property
    def images(self) -> Path:
        return self.path / "images"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def nodes(self) -> Path:
        return self.path / "nodes"

    @property
    def pki(self) -> Path:
        return self.path / "pki"

    @property
    def run(self) -> Path:
        """What each start writes afresh."""
        return self.path / "run"

    @property
    def volumes(self) -> Path:
        return self.path / "volumes"

    def log(self, program: str) -> Path:
        return self.logs / f"{program}.log"

    def settings(self) -> Settings | None:
        """None where there is no cluster yet. A folder that holds anything else is refused."""
        marker = self.path / _MARKER
        try:
            if not marker.exists():
                self._refuse_if_occupied()
                return None
            text = marker.read_bytes()
            if (found := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
                raise Misconfigured(
                    f"The cluster in {self.path} has format {found}, and this Drover reads up to {FORMAT}.",
                    "Use the Drover that made it, or set DROVER_HOME to another folder.",
                )
            return msgspec.json.decode(text, type=Settings)
        except OSError as error:
            raise self._unusable(error) from None
        except msgspec.DecodeError:
            # Only flags were in it. The objects are in etcd, and the next start writes it again.
            return Settings()

    def kubernetes(self, settings: Settings) -> str:
        """The release that wrote this cluster's objects. Empty if it has none yet."""
        return settings.kubernetes or (versions.UNRECORDED if (self.path / "etcd/data").exists() else "")

    def save(self, settings: Settings) -> None:
        write_atomically(self.path / _MARKER, msgspec.json.format(msgspec.json.encode(settings)) + b"\n")

    def lay_out(self) -> Settings:
        """Make the folder a cluster's, if it is not yet. Call it under `changing`."""
        settings = self.settings()
        if settings is None:
            (self.path / _MARKER).touch()
            self.save(settings := Settings())
        self.path.chmod(0o700)
        for name in _FOLDERS:
            (self.path / name).mkdir(exist_ok=True)
        return settings

    def contents(self) -> list[Path]:
        """What a purge removes. Whatever else a user put here is not among it."""
        return [self.path / name for name in (*_FOLDERS, self.kubeconfig.name)]

    def forget(self) -> None:
        """Remove the emptied folder. If a user's own files remain, so does the mark that lets `up` use it."""
        self.save(Settings())
        if [entry.name for entry in self.path.iterdir()] == [_MARKER]:
            (self.path / _MARKER).unlink()
            with contextlib.suppress(OSError):  # it may be a mount point
                self.path.rmdir()

    @contextlib.contextmanager
    def changing(self, report: Callable[[str], None]) -> Iterator[None]:
        """Keep other commands from changing this cluster meanwhile. The folder itself is the lock."""
        while True:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
            except OSError as error:
                raise self._unusable(error) from None
            try:
                lock(folder, lambda: report("Waiting for another `drover cluster` command on this folder"))
                if os.fstat(folder).st_nlink:  # or else a purge removed it while we waited
                    yield
                    return
            finally:
                os.close(folder)

    @property
    def kept(self) -> Path:
        """Exists once the latest start has succeeded."""
        return self.run / "kept"

    @property
    def alive(self) -> Path:
        """The cluster's first process holds a record lock on this file."""
        return self.run / "alive"

    def first_process(self) -> int | None:
        """The kernel names the lock's holder, so unlike a PID file this is never stale."""
        try:
            with self.alive.open("rb") as file:
                answer = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
        except (FileNotFoundError, NotADirectoryError):
            return None
        kind, *_, pid = _FLOCK.unpack(answer)
        return None if kind == fcntl.F_UNLCK else int(pid)

    def _refuse_if_occupied(self) -> None:
        if self.path.exists() and any(self.path.iterdir()) and not (self.path / _MARKER).exists():
            raise Misconfigured(
                f"{self.path} is not empty, and is not a Drover cluster's folder. Nothing was changed.",
                "Set DROVER_HOME to a new or empty folder.",
            )

    def _unusable(self, error: OSError) -> Misconfigured:
        return Misconfigured(
            f"Cannot use {self.path} as the cluster's folder: {error.strerror}.",
            "Set DROVER_HOME to a folder that you can write.",
        )


def lock(descriptor: int, on_wait: Callable[[], None]) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        on_wait()
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
    draft.replace(path)
