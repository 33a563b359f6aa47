"""Folds what one namespace's pods hold into a sheet a day.

A meter begins from the stored sheets, and counts each pod that it is shown only from their watermark on. So it may be
lost at any moment: the next counts the same time again if that was never stored, and never if it was.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from drover.engine.holdings import Holding, Start
from drover.model.usage import DAY, OTHERS, Figures, Line, Sheet

MOST_NAMED_ROWS = 500
MOST_ROWS = 600  # Those beyond the named ones have no user, and the last has no name at all.


@dataclass(slots=True)
class _Entry:
    holding: Holding
    counted: int  # Up to this moment.
    seen: int  # No use was measured for it before this.


class Meter:
    def __init__(self, stored: Iterable[Sheet], earliest: int) -> None:
        """Nothing before `earliest` is counted."""
        self.sheets = {sheet.day: sheet for sheet in sorted(stored, key=lambda sheet: sheet.through)}
        self._floor = max((earliest, *(sheet.through for sheet in self.sheets.values())))
        self._now = self._floor  # It never goes back, whatever the clock does.
        self._entries: dict[str, _Entry] = {}
        self._members: Counter[Hashable] = Counter()  # By the key of their start.
        self._starts: list[tuple[Line, Start]] = []
        self.unsaved: set[int] = set()
        """The days that differ from what is stored. Whoever fails to store one puts it back."""

    def __contains__(self, uid: str) -> bool:
        return uid in self._entries

    @property
    def is_empty(self) -> bool:
        return not (self.sheets or self._entries or self._starts)

    def put(self, uid: str, holding: Holding, now: int) -> None:
        """The pod as it is from now on."""
        now = self._advance(now)
        if entry := self._entries.get(uid):
            if entry.holding.until is not None:
                return  # A pod ends once.
            self._count(entry, now if holding.until is None else min(now, holding.until))
            self._leave(entry.holding.start)
            entry.holding = holding
        else:
            self._entries[uid] = _Entry(holding, max(holding.since, self._floor), now)
            if holding.start.key not in self._members and holding.start.at >= self._floor:
                self._starts.append((holding.rates[0][0], holding.start))
        self._members[holding.start.key] += 1

    def remove(self, uid: str, now: int) -> None:
        if entry := self._entries.pop(uid, None):
            self._count(entry, self._advance(now))
            self._leave(entry.holding.start)

    def remove_all(self, now: int) -> None:
        for uid in list(self._entries):
            self.remove(uid, now)

    def close(self, now: int) -> list[Sheet]:
        """Copies of the sheets to store, oldest first. None may be stored before those ahead of it are."""
        now = self._advance(now)
        for entry in self._entries.values():
            self._count(entry, now)
        for line, start in self._starts:
            if start.at < now:
                self._add(start.at // DAY, line, Figures(starts=1, waited=start.waited, longest_wait=start.waited))
        self._starts = [each for each in self._starts if each[1].at >= now]
        due = [self.sheets[day] for day in sorted(self.unsaved & self.sheets.keys())]
        self.unsaved.clear()
        for sheet in due:
            sheet.through = min(now, (sheet.day + 1) * DAY)
        return [Sheet(sheet.day, sheet.through, dict(sheet.rows)) for sheet in due]

    def ended_work(self, first_day: int) -> Iterator[tuple[Line, int, Sheet]]:
        """Just after `close`: the card-milliseconds of each day, less those of the pods that still run."""
        running: Counter[tuple[int, Line]] = Counter()
        for entry in self._entries.values():
            if entry.holding.until is None:
                for day, begin, end in _by_day(max(entry.holding.since, first_day * DAY), entry.counted):
                    for line, rate in entry.holding.rates:
                        running[day, line] += rate.held * (end - begin)
        for day, sheet in self.sheets.items():
            for line, figures in sheet.rows.items() if day >= first_day else ():
                if (held := figures.held - running[day, line]) > 0:
                    yield line, held, sheet

    def _advance(self, now: int) -> int:
        self._now = max(self._now, now)
        return self._now

    def _leave(self, start: Start) -> None:
        self._members[start.key] -= 1
        if not self._members[start.key]:
            del self._members[start.key]

    def _count(self, entry: _Entry, until: int) -> None:
        holding = entry.holding
        if holding.until is not None:
            until = min(until, holding.until)
        for day, begin, end in _by_day(entry.counted, until):
            measured = max(0, min(end, holding.measured_until) - max(begin, entry.seen))
            for line, rate in holding.rates:
                use = rate.measured * measured, rate.used * measured, rate.idle * measured
                self._add(day, line, Figures(rate.held * (end - begin), *use))
            entry.counted = end

    def _add(self, day: int, line: Line, figures: Figures) -> None:
        rows = (self.sheets.get(day) or self.sheets.setdefault(day, Sheet(day, day * DAY, {}))).rows
        if line not in rows and len(rows) >= MOST_NAMED_ROWS:
            line = line._replace(user=OTHERS)
        if line not in rows and len(rows) >= MOST_ROWS - 1:
            line = Line(OTHERS, OTHERS, OTHERS)
        rows[line] = rows[line] + figures if line in rows else figures
        self.unsaved.add(day)


def _by_day(begin: int, end: int) -> Iterator[tuple[int, int, int]]:
    while begin < end:
        day = begin // DAY
        yield day, begin, (begin := min(end, (day + 1) * DAY))
