"""Durations as Kubernetes tools write them: `90s`, `1h30m`."""

import re

from drover.errors import InvalidInput
from drover.model.words import TIME_UNITS, in_time_units

_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|[smhd]|$)")
_SECONDS = {"ms": 0.001, "": 1, **dict(TIME_UNITS)}
_LONGEST_SECONDS = 10 * 365 * 86400


def read_duration(text: str) -> float | None:
    """In seconds, which is also what a bare number means. None if it is no duration, or over ten years."""
    text = text.strip().lower()
    if not text or _PART.sub("", text):
        return None
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    return seconds if seconds <= _LONGEST_SECONDS else None


def seconds_in(name: str, written: str | float) -> float:
    """Of an argument that may be text or a number. Raises InvalidInput, with its name."""
    if (seconds := read_duration(written) if isinstance(written, str) else written) is None:
        raise InvalidInput(f"The {name} is {written!r}, which is not a length of time.", "Write it like 90s or 1h30m.")
    return seconds


def write_duration(seconds: float) -> str:
    """To the second, in a form that `read_duration` reads."""
    return in_time_units(seconds) or "0s"
