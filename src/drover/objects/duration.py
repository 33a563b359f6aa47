"""Durations as Kubernetes tools write them: `90s`, `1h30m`."""

import re

from drover.errors import InvalidInput

_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|[smhd]|$)")
_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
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
    left, parts = round(seconds), []
    for unit in "dhms":
        count, left = divmod(left, int(_SECONDS[unit]))
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"
