"""A gang that is restarting keeps the room and the quota of its old pods, for a bounded time.

A berth is only ever what one of the gang's own pods really held. Work that may be preempted has none, since its room
was only lent.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field

from msgspec.structs import replace

from drover.engine.accounts import Charge
from drover.engine.books import Books
from drover.engine.gangs import Gang
from drover.engine.line import Line
from drover.engine.nodes import NodeTable
from drover.engine.promises import stand_in
from drover.model.gangs import GangKey
from drover.model.pods import Life, Pod

_USUAL_SECONDS = 300.0
_AS_IT_IS = nullcontext()


@dataclass(slots=True)
class Mooring:
    """One gang's berths, by the name of the pod that each was left by."""

    until: float | None = None  # Events carry no time, so the cycle that follows sets it.
    leaving: dict[str, tuple[Pod, Charge]] = field(default_factory=dict)  # These hold their room themselves.
    kept: dict[str, tuple[Pod, Charge]] = field(default_factory=dict)  # Stand-ins.
    is_open: bool = False


class Berths:
    def __init__(self, nodes: NodeTable, books: Books, line: Line) -> None:
        self._nodes, self._books, self._line = nodes, books, line
        self.seconds = _USUAL_SECONDS
        self.of: dict[GangKey, Mooring] = {}

    def note(self, gang: Gang, old: Pod, new: Pod | None, *, released: bool) -> None:
        """Call when a member has changed, before the books hear of it. A gang that is `released` must let go."""
        charge = self._books.charges.get(old.uid)
        lost = old.counts and old.holds and not old.reserved and not (new and new.counts)
        if lost and gang.group and gang.group.keeps_room and charge and charge.payer.protected and not released:
            mooring = self.of.setdefault(gang.key, Mooring())
            if earlier := mooring.kept.pop(old.name, None):
                self._move(*earlier, -1)
                self._wake(*earlier)
            mooring.leaving[old.name] = old, charge
        if (found := self.of.get(gang.key)) and not (new and new.holds) and old.name in found.leaving:
            pod, charge = found.leaving.pop(old.name)
            found.kept[old.name] = replace(stand_in(pod), ticket=None, life=Life(endless=True)), charge
            self._move(*found.kept[old.name], 1)

    def settle(self, gangs: dict[GangKey, Gang], now: float) -> None:
        for key, mooring in list(self.of.items()):
            gang = gangs.get(key)
            mooring.until = mooring.until or now + self.seconds
            if not (gang and gang.group and gang.group.keeps_room and gang.missing.pods and now < mooring.until):
                self.end(key)
                if gang:
                    self._line.wake(key)

    def earliest_end(self) -> float | None:
        return min((each.until for each in self.of.values() if each.until), default=None)

    def end(self, key: GangKey) -> None:
        if mooring := self.of.pop(key, None):
            for berth in mooring.kept.values():
                self._wake(*berth)
                if not mooring.is_open:
                    self._move(*berth, -1)

    def opened(self, key: GangKey) -> AbstractContextManager[None]:
        """Meanwhile the gang's berths are free, for it to take."""
        return self._opened([key]) if key in self.of else _AS_IT_IS

    def all_opened(self) -> AbstractContextManager[None]:
        return self._opened(self.of)

    @contextmanager
    def _opened(self, keys: Iterable[GangKey]) -> Iterator[None]:
        closed = [key for key in keys if not self.of[key].is_open]
        for key in closed:
            self._set_open(self.of[key], is_open=True)
        try:
            yield
        finally:
            for key in closed:
                if key in self.of:
                    self._set_open(self.of[key], is_open=False)

    def _set_open(self, mooring: Mooring, *, is_open: bool) -> None:
        mooring.is_open = is_open
        for berth in mooring.kept.values():
            self._move(*berth, -1 if is_open else 1)

    def _wake(self, pod: Pod, charge: Charge) -> None:
        if host := self._nodes.hosts.get(pod.node):
            self._line.room_freed(host.row)
        for account in self._books.accounts.bounds(charge.payer):
            self._line.wake_awaiting(account)

    def _move(self, pod: Pod, charge: Charge, sign: int) -> None:
        (self._nodes.add_pod if sign > 0 else self._nodes.remove_pod)(pod)
        self._books.accounts.add(charge, sign)
