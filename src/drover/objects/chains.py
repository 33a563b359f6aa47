"""`drover.dev/after`: the jobs or sweeps, in its own namespace, whose end a job waits for."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from drover.model.progress import State
from drover.objects.schema import InvalidField, suggestion

AFTER_ANNOTATION = "drover.dev/after"
MOST_AWAITED = 64

_PATH = ("metadata", "annotations", AFTER_ANNOTATION)
_NAME = re.compile(r"([a-z.]{1,63}/)?[a-z0-9][-a-z0-9.]{0,252}")


class Ending(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ENDED = "ended"

    def is_met_by(self, outcome: str) -> bool:
        return outcome in (State.SUCCEEDED, State.FAILED) and self in (Ending.ENDED, outcome.lower())


class Awaited(NamedTuple):
    reference: str  # `NAME` or `KIND/NAME`.
    ending: Ending

    @property
    def name(self) -> str:
        return self.reference.rpartition("/")[2]


def read_awaited(annotations: Mapping[str, str]) -> list[Awaited]:
    """Raises InvalidField."""
    items = [item for part in re.split(r"[,\r\n]", annotations.get(AFTER_ANNOTATION, "")) if (item := part.strip())]
    if len(items) > MOST_AWAITED:
        raise InvalidField(_PATH, f"names {len(items):,} jobs, and the limit is {MOST_AWAITED}", "Wait for a sweep.")
    return [_read_item(item) for item in items]


def _read_item(item: str) -> Awaited:
    reference, _, ending = (part.strip() for part in item.lower().partition(":"))
    if not _NAME.fullmatch(reference):
        raise InvalidField(_PATH, f"has {item[:80]!r}, which is not the name of a job")
    if ending and ending not in tuple(Ending):
        hint = suggestion(ending, Ending) or f"Write {reference} for its success, or add :failed or :ended."
        raise InvalidField(_PATH, f"has {item[:80]!r}, but a job cannot end as {ending[:40]}", hint)
    return Awaited(reference, Ending(ending or Ending.SUCCEEDED))
