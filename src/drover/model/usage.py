"""Card-time and waits, by who had which cards in which queue. Moments are whole seconds since 1970."""

from datetime import date, timedelta
from typing import NamedTuple

from msgspec import Struct

DAY = 86400
OTHERS = "(others)"  # Stands for the names that a full sheet has no room for.
_EPOCH = date(1970, 1, 1)


class Line(NamedTuple):
    user: str  # Empty if nobody stamped the work.
    queue: str
    model: str


class Figures(Struct, frozen=True, gc=False):
    """The first four are card-milliseconds, which are thousandths of a card times seconds."""

    held: int = 0
    measured: int = 0  # Of `held`: while an agent was reporting the card's use.
    used: int = 0  # Of `measured`: weighted by how busy the card was.
    idle: int = 0  # Of `measured`: while the card was flagged as idle.
    starts: int = 0
    waited: int = 0  # Seconds, of all those starts together.
    longest_wait: int = 0

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(
            self.held + other.held,
            self.measured + other.measured,
            self.used + other.used,
            self.idle + other.idle,
            self.starts + other.starts,
            self.waited + other.waited,
            max(self.longest_wait, other.longest_wait),
        )


class Sheet(Struct):
    """One namespace's day, in UTC."""

    day: int  # Since 1970.
    through: int  # The watermark: all before this moment has been counted, and nothing after it.
    rows: dict[Line, Figures]


def date_of(day: int) -> date:
    return _EPOCH + timedelta(days=day)


def day_of(when: date) -> int:
    return (when - _EPOCH).days
