"""The Node's annotation by which an administrator has it emptied for maintenance, and the warning on its pods.

{"version": 1, "by": "2026-01-01T18:00:00Z", "since": "2026-01-01T09:00:00Z", "reason": "New firmware"}
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

import msgspec

from drover.model.nodes import Drain
from drover.objects.remarks import LONGEST_REASON

DRAIN_ANNOTATION = "drover.dev/drain"
WARNING_CONDITION = "drover.dev/WillBeMoved"  # On a pod.
_VERSION = 1

_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class DrainOrder(msgspec.Struct, frozen=True, omit_defaults=True):
    by: _Moment
    since: _Moment | None = None
    reason: str = ""

    def read(self) -> Drain:
        return Drain(self.by.timestamp(), " ".join(self.reason[:LONGEST_REASON].split()))


class _Versioned(msgspec.Struct):
    version: int


def write_order(order: DrainOrder) -> str:
    return msgspec.json.encode({"version": _VERSION, **msgspec.to_builtins(order)}).decode()


def read_order(annotations: Mapping[str, str]) -> DrainOrder | None:
    """None too if it cannot be read: nobody's work is stopped on a guess."""
    if (text := annotations.get(DRAIN_ANNOTATION)) is None:
        return None
    try:
        known = msgspec.json.decode(text, type=_Versioned).version == _VERSION
        order = msgspec.json.decode(text, type=DrainOrder) if known else None
    except (msgspec.DecodeError, RecursionError):
        return None
    return order if order and 1970 < order.by.year < 9999 else None
