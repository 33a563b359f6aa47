"""The annotations, on a job or its namespace, that say who is notified of what."""

import re
from collections.abc import Mapping

from drover.model.notices import Occasion
from drover.objects.schema import InvalidField, suggestion

NOTIFY = "drover.dev/notify"
NOTIFY_ON = "drover.dev/notify-on"
MOST_RECEIVERS = 4
USUAL_OCCASIONS = frozenset(Occasion) - {Occasion.RESTART}  # A job that keeps crashing would not stop talking.

_NOBODY = "none"
_LONGEST_TEXT = 4096
_RECEIVER = re.compile(r"[-._a-zA-Z0-9]{1,63}|(?i:https?)://[!-~]+")


def read_receivers(annotations: Mapping[str, str]) -> list[str] | None:
    """Names and addresses. None if it does not say. Raises InvalidField, which repeats no address."""
    written = _items(annotations, NOTIFY)
    if [each.lower() for each in written] == [_NOBODY]:
        return []
    if len(written) > MOST_RECEIVERS:
        raise _invalid(NOTIFY, f"has {len(written)} receivers, and the limit is {MOST_RECEIVERS}")
    if not all(map(_RECEIVER.fullmatch, written)):
        hint = "Write a name that your administrator has set up, or an address that starts with https://."
        raise _invalid(NOTIFY, "has something that is not a receiver", hint)
    return written or None


def read_occasions(annotations: Mapping[str, str]) -> frozenset[Occasion] | None:
    """None if it does not say. Raises InvalidField."""
    written, known = [each.lower() for each in _items(annotations, NOTIFY_ON)], [*map(str, Occasion), "all"]
    for word in written:
        if word not in known:
            hint = suggestion(word, known) or f"Choose among {', '.join(known)}."
            raise _invalid(NOTIFY_ON, f"has {word[:40]!r}, which is nothing that Drover notifies of", hint)
    return frozenset(Occasion if "all" in written else map(Occasion, written)) or None


def _items(annotations: Mapping[str, str], key: str) -> list[str]:
    if len(text := annotations.get(key, "")) > _LONGEST_TEXT:
        raise _invalid(key, f"has {len(text):,} characters, and the limit is {_LONGEST_TEXT:,}")
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _invalid(key: str, rule: str, hint: str = "") -> InvalidField:
    return InvalidField(("metadata", "annotations", key), rule, hint)
