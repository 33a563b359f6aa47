"""The Node's annotation by which an administrator takes cards out of service, and puts them back.

{"version": 1, "cards": {"GPU-...": {"cordoned": true, "at": "2026-01-01T00:00:00Z", "reason": "Noisy fan"}}}

An order to uncordon stays too. The agent obeys it once, by forgetting the card's faults.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

import msgspec

CORDONS_ANNOTATION = "drover.dev/card-cordons"
CORDONED = "Cordoned"  # The code of the fault.
_VERSION = 1


class Order(msgspec.Struct, frozen=True, omit_defaults=True):
    cordoned: bool
    at: Annotated[datetime, msgspec.Meta(tz=True)]
    reason: str = ""


class _Annotation(msgspec.Struct):
    version: int
    cards: dict[str, Order]


def write_orders(orders: Mapping[str, Order]) -> str:
    return msgspec.json.encode(_Annotation(_VERSION, dict(orders))).decode()


def read_orders(annotations: Mapping[str, str]) -> dict[str, Order] | None:
    """By card ID. None if the annotation cannot be read."""
    if CORDONS_ANNOTATION not in annotations:
        return {}
    try:
        annotation = msgspec.json.decode(annotations[CORDONS_ANNOTATION], type=_Annotation)
    except (msgspec.DecodeError, RecursionError):
        return None
    return annotation.cards if annotation.version == _VERSION else None
