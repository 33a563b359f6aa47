"""Counts, lists and lengths of time in a sentence."""

from collections.abc import Sequence

TIME_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def agreeing(figure: object, singular: str, plural: str) -> str:
    return singular if str(figure) == "1" else plural


def listed(items: Sequence[str], most: int = 4, last: str = "and") -> str:
    if len(items) > most:
        items = [*items[: most - 1], "more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {last} {items[-1]}"


def in_time_units(seconds: float) -> str:
    """`1h30m`, to the second. Empty for no time at all."""
    left, parts = round(seconds), []
    for unit, length in TIME_UNITS:
        count, left = divmod(left, length)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts)
