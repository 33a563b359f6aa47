"""Days, weeks and months as people write them. Each is a stretch of whole days, in UTC."""

import calendar
import re
from datetime import UTC, date, datetime, timedelta

from drover.errors import InvalidInput

When = str | date
Stretch = tuple[date, date]
"""Its first day and its last."""

_LONGEST = 64
_FIRST, _LAST = date(2000, 1, 1), date(2999, 12, 31)
# Not the calendar module's, which follow the locale.
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_AGO = re.compile(r"([0-9]{1,4}) ?(d|days?|w|weeks?|mo|months?|y|years?)(?: ago)?")
_NEAR = re.compile(r"(this|last)[ -](week|month|quarter|year)")
_WEEK = re.compile(r"([0-9]{4})-?w([0-9]{1,2})")
_QUARTER = re.compile(r"([0-9]{4})[ -]?q([1-4])|q([1-4])[ -]([0-9]{4})")
_PART = re.compile(r"([0-9]+)(?:st|nd|rd|th)?|([a-z]+)")
_FORMS = 'Write it like 2026-03-31, "31 March", 2026-03, march, 7d, monday, yesterday or "last month".'


def read_period(since: When | None, until: When | None, today: date, usual_days: int) -> Stretch:
    """From the first day of `since` to the last of `until`."""
    last = today if until is None else read_stretch(until, today, "until")[1]
    first = last - timedelta(usual_days - 1) if since is None else read_stretch(since, today, "since")[0]
    if first > last:
        raise InvalidInput(f"The period would begin on {first}, after it ends on {last}.", "Check since and until.")
    return first, last


def read_stretch(when: When, today: date, name: str) -> Stretch:
    text = when.isoformat() if isinstance(when, date) else when
    try:
        stretch = _read(" ".join(text.lower().split()), today) if len(text) <= _LONGEST else None
    except (ValueError, OverflowError):
        stretch = None
    if stretch is None or not _FIRST <= stretch[0] <= _LAST:
        rule = "that Drover can read" if stretch is None else f"from {_FIRST.year} to {_LAST.year}"
        raise InvalidInput(f"{name.capitalize()} is {text[:_LONGEST]!r}, which is not a date {rule}.", _FORMS)
    return stretch


def _read(text: str, today: date) -> Stretch | None:
    if text in ("today", "now", "yesterday"):
        return _days(today - timedelta(text == "yesterday"))
    if (weekday := _index(text, _WEEKDAYS)) is not None:
        return _days(today - timedelta((today.weekday() - weekday) % 7))
    if ago := _AGO.fullmatch(text):
        count, unit = int(ago[1]), ago[2][0]
        if unit in "dw":
            return _days(today - timedelta(count * (7 if unit == "w" else 1)))
        last = _months(today.year, today.month - count * (12 if unit == "y" else 1))[1]
        return _days(last.replace(day=min(today.day, last.day)))
    if near := _NEAR.fullmatch(text):
        back = near[1] == "last"
        if near[2] == "week":
            return _days(today - timedelta(today.weekday() + 7 * back), 7)
        size = {"month": 1, "quarter": 3, "year": 12}[near[2]]
        return _months(today.year, today.month - (today.month - 1) % size - size * back, size)
    if week := _WEEK.fullmatch(text):
        return _days(date.fromisocalendar(int(week[1]), int(week[2]), 1), 7)
    if quarter := _QUARTER.fullmatch(text):
        return _months(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 3)
    if ":" in text or re.fullmatch("[0-9]{8}", text):
        moment = datetime.fromisoformat(text.upper())
        return _days((moment.astimezone(UTC) if moment.tzinfo else moment).date())
    if not text[:1].isalnum() or _PART.sub("", text).strip(" ,./-"):
        return None
    parts = _PART.findall(text)
    numbers, words = [number for number, _ in parts if number], [word for _, word in parts if word]
    return _with_month(words, numbers, today) if words else _in_figures(numbers, text)


def _with_month(words: list[str], numbers: list[str], today: date) -> Stretch | None:
    """With no year, it is the latest that has begun."""
    years, days = [int(each) for each in numbers if len(each) == 4], [int(each) for each in numbers if len(each) != 4]
    if len(words) > 1 or len(years) > 1 or len(days) > 1 or (index := _index(words[0], _MONTHS)) is None:
        return None
    month = index + 1
    year = years[0] if years else today.year - ((month, *days) > (today.month, today.day))
    return _days(date(year, month, days[0])) if days else _months(year, month)


def _in_figures(numbers: list[str], text: str) -> Stretch | None:
    year_first = len(numbers[0]) == 4
    if not (year_first or len(numbers[-1]) == 4):
        return None
    match [int(each) for each in (numbers if year_first else reversed(numbers))]:
        case [year]:
            return _months(year, 1, 12)
        case [year, month] if 1 <= month <= 12:
            return _months(year, month)
        case [year, month, day] if year_first or "." in text or day > 12 or day == month:
            return _days(date(year, month, day))
        case [year, day, month] if day > 12:
            return _days(date(year, month, day))
        case [year, month, day]:
            one, other = date(year, month, day), date(year, day, month)
            raise InvalidInput(f"{text!r} could be {one} or {other}.", "Write the one that you mean.")
    return None


def _index(word: str, names: list[str] | tuple[str, ...]) -> int | None:
    return next((index for index, name in enumerate(names) if len(word) >= 3 and name.startswith(word)), None)


def _days(first: date, count: int = 1) -> Stretch:
    return first, first + timedelta(count - 1)


def _months(year: int, month: int, count: int = 1) -> Stretch:
    """A month below 1 is in an earlier year."""
    year, index = divmod(year * 12 + month - 1, 12)
    return date(year, index + 1, 1), date(year, index + count, calendar.monthrange(year, index + count)[1])
