"""Dates as logs and spreadsheets write them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

_DATE = re.compile(r"(?<![0-9])([0-9]{1,4})([-/.])([0-9]{1,2})\2([0-9]{1,4})(?![0-9])")
_TIME = re.compile(r"(?:,? +([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?\s*([ap]m)?)?", re.IGNORECASE)


def read_date(text: str, day_first: Callable[[], bool]) -> float | None:
    """In seconds since 1970. With no zone it is taken as UTC, since only differences matter."""
    try:
        moment = _read_local(text, day_first) or datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def is_day_first(text: str) -> bool | None:
    """By the first date in the text that can be read only one way."""
    for first, mark, second, _ in (match.groups() for match in _DATE.finditer(text)):
        if len(first) < 3 and (mark == "." or max(int(first), int(second)) > 12):
            return int(second) <= 12
    return None


def _read_local(text: str, day_first: Callable[[], bool]) -> datetime | None:
    if not ((date := _DATE.match(text)) and (time := _TIME.fullmatch(text, date.end()))):
        return None
    year, month, day = map(int, date.group(1, 3, 4))
    if len(date[1]) < 3:
        year, month, day = (day, month, year) if day_first() else (day, year, month)
    hour, minute, second = (int(part or 0) for part in time.group(1, 2, 3))
    if time[4]:
        hour = hour % 12 + 12 * (time[4].lower() == "pm")
    return datetime(year + 2000 * (year < 100), month, day, hour, minute, second, tzinfo=UTC)
