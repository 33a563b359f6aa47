"""Counts and lists in a sentence."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def agreeing(figure: object, singular: str, plural: str) -> str:
    return singular if str(figure) == "1" else plural


def listed(items: Sequence[str], most: int = 4, last: str = "and") -> str:
    if len(items) > most:
        items = [*items[: most - 1], "more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {last} {items[-1]}"
