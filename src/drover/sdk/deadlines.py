"""Reads a time to come as people write it: `now`, `2h`, `18:00`, `tomorrow 6am`, `2026-03-01T18:00+01:00`."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo

from drover.errors import InvalidInput
from drover.objects.duration import read_duration

FURTHEST = timedelta(days=366)
_LONGEST_TEXT = 64
_JUST_NOW = timedelta(minutes=1)
_HINT = "Write it like now, 2h, 18:00, 'tomorrow 6am', '2026-03-01 18:00' or 2026-03-01T18:00+01:00."
_CLOCK = re.compile(r"(?:(today|tomorrow) )?(?:at )?([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2}))?)? ?(am|pm)?")
_IN_UTC = re.compile(r" ?(utc|gmt|z)$")


def read_deadline(written: str | datetime | timedelta, now: datetime, zone: tzinfo | None = None) -> datetime:
    """In the zone that it names, or else in `zone`, which is this machine's unless given."""
    try:
        moment = _moment(written, now, zone)
        ahead = moment.astimezone(UTC) - now
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(f"{str(written)[:_LONGEST_TEXT]!r} is not a time.", _HINT) from None
    if ahead < -_JUST_NOW:
        raise InvalidInput(f"{spelled(moment)} has passed.", "Give a time to come, or now.")
    if ahead > FURTHEST:
        raise InvalidInput(f"{spelled(moment)} is more than a year away.", "Check the date.")
    return moment.replace(microsecond=0)


def spelled(moment: datetime) -> str:
    """`2026-03-01 18:00 CET`, and the time in UTC too where that is another."""
    form = "%Y-%m-%d %H:%M:%S" if moment.second else "%Y-%m-%d %H:%M"
    if not moment.utcoffset():
        return f"{moment:{form}} UTC"
    return f"{moment:{form} %Z} ({moment.astimezone(UTC):{form}} UTC)"


def _moment(written: str | datetime | timedelta, now: datetime, zone: tzinfo | None) -> datetime:
    if isinstance(written, timedelta):
        return (now + written).astimezone(zone)
    if isinstance(written, datetime):
        return _placed(written, zone)
    text = " ".join(written.lower().split())
    if len(text) > _LONGEST_TEXT or text.replace(".", "").isdecimal():  # 18 may be hours, seconds or six o'clock.
        raise ValueError(text)
    seconds = 0 if text == "now" else read_duration(text.removeprefix("in ").removeprefix("+").replace(" ", ""))
    if seconds is not None:
        return (now + timedelta(seconds=seconds)).astimezone(zone)
    text, in_utc = _IN_UTC.subn("", text)
    zone = UTC if in_utc else zone
    if clock := _CLOCK.fullmatch(text):
        return _next_time(clock, now, zone)
    return _placed(datetime.fromisoformat(text.upper()), zone)


def _next_time(clock: re.Match[str], now: datetime, zone: tzinfo | None) -> datetime:
    day, hour, minute, second, half = clock.groups()
    if not (minute or half) or (half and not 1 <= int(hour) <= 12):
        raise ValueError(clock[0])
    of_day = time(int(hour) % 12 + 12 * (half == "pm") if half else int(hour), int(minute or 0), int(second or 0))
    today = now.astimezone(zone).date()
    first, second = (_placed(datetime.combine(today + timedelta(days), of_day), zone) for days in (0, 1))
    return first if day == "today" or (not day and now - first < _JUST_NOW) else second


def _placed(moment: datetime, zone: tzinfo | None) -> datetime:
    if moment.tzinfo:
        return moment
    return moment.replace(tzinfo=zone) if zone else moment.astimezone()
