"""The record of which container holds which card or share. Nothing is handed over until it is on disk here."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from drover.agent.changes import Changes
from drover.agent.state import Versioned, read_state, write_state
from drover.errors import Misconfigured
from drover.logs import Logger
from drover.model.cards import Assignment, Demand, Grant, Load, Use, card_ids, pod_use

_WHOLE_CARDS, _SHARES = 1, 2  # Versions. The older is written where it can be, so that an upgrade can be undone.

log = Logger(__name__)


class _Entry(msgspec.Struct, omit_defaults=True):
    containers: dict[str, tuple[Grant, ...]]
    use: dict[str, Load] = {}  # Kept for a pod with a share, since working it out takes the pod's spec.


class _File(Versioned):
    pods: dict[str, _Entry]


class Ledger:
    def __init__(self, folder: Path, changes: Changes) -> None:
        self._path = folder / "ledger.json"
        self._changes = changes
        stored = read_state(self._path, "ledger", _File, _SHARES)
        self.intact = stored is not None
        """False from finding the file missing or corrupt until it is next written."""
        self.pods: Mapping[str, Assignment] = {}
        """By pod UID."""
        self.uses: Mapping[str, Use] = {}
        """By pod UID, the most that it takes of each card at once."""
        self._take_on(stored.pods if stored else {})

    def holders(self) -> dict[str, list[str]]:
        """Pod UIDs by card ID. A card has two while one pod is leaving and the next waits for it."""
        holders: dict[str, list[str]] = {}
        for uid, assignment in self.pods.items():
            for card in card_ids(assignment):
                holders.setdefault(card, []).append(uid)
        return {card: sorted(uids) for card, uids in sorted(holders.items())}

    def shares(self) -> dict[str, dict[str, Load]]:
        """By card ID and then by pod UID."""
        shares: dict[str, dict[str, Load]] = {}
        for uid, use in self.uses.items():
            for card, load in use.items():
                if not load.whole:
                    shares.setdefault(card, {})[uid] = load
        return shares

    def record(self, pods: Mapping[str, Assignment], demands: Mapping[str, Sequence[Demand]] | None = None) -> None:
        """Without a pod's demands, all its containers are taken to run at once."""
        entries = {uid: _entry(assignment, (demands or {}).get(uid, ())) for uid, assignment in pods.items()}
        self._write({**self._entries, **entries})

    def release(self, uids: Collection[str]) -> None:
        self._write({uid: entry for uid, entry in self._entries.items() if uid not in uids})

    def _write(self, entries: dict[str, _Entry]) -> None:
        if self.intact and entries == self._entries:
            return
        version = _SHARES if any(entry.use for entry in entries.values()) else _WHOLE_CARDS
        write_state(self._path, "ledger", _File(version, entries))
        self._take_on(entries)
        self.intact = True
        self._changes.announce()

    def _take_on(self, entries: dict[str, _Entry]) -> None:
        self._entries = entries
        self.pods = {uid: entry.containers for uid, entry in entries.items()}
        self.uses = {uid: entry.use or pod_use(entry.containers, ()) for uid, entry in entries.items()}


def _entry(assignment: Assignment, demands: Sequence[Demand]) -> _Entry:
    shared = any(grant.memory_mib for grants in assignment.values() for grant in grants)
    return _Entry(dict(assignment), pod_use(assignment, demands) if shared else {})


@asynccontextmanager
async def open_ledger(folder: Path, changes: Changes) -> AsyncIterator[Ledger]:
    """Waits for the node's last agent to exit: one whose pod was deleted by force outlives it for a moment."""
    try:
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise Misconfigured(
            f"Cannot open the ledger's folder {folder}: {error.strerror}.", "Mount a folder of the node there."
        ) from None
    try:
        if not _take(lock):
            log.info("waiting for another agent to exit")
            while not _take(lock):  # noqa: ASYNC110 - a blocking flock could not be cancelled
                await asyncio.sleep(0.05)
        yield Ledger(folder, changes)
    finally:
        os.close(lock)


def _take(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
