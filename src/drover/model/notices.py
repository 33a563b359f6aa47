"""What a job's owner is to be told. It is kept in the job's status until it has been, so that no restart loses it."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class Occasion(StrEnum):
    START = "start"
    END = "end"  # It has succeeded.
    FAILURE = "failure"
    STALL = "stall"
    PREEMPTION = "preemption"  # Or any other eviction.
    DRAIN = "drain"  # The warning that it will be moved.
    RESTART = "restart"  # It has lost a replica in any other way, and goes on.


class Notice(Struct, frozen=True, kw_only=True, omit_defaults=True):
    number: int  # Among its job's, from 1.
    occasion: str  # Not an Occasion, so that a status with one of a later release can still be read.
    at: datetime
    state: str
    attempt: int
    reason: str = ""
    message: str
    to: tuple[str, ...]  # The labels of the receivers that have yet to get it.


class Outbox(Struct, frozen=True, kw_only=True, omit_defaults=True):
    count: int = 0  # Of all notices so far.
    notices: tuple[Notice, ...] = ()
    refused: tuple[str, ...] = ()  # A sentence for each receiver that is not served.
    failed: dict[str, str] = {}  # Likewise, by label, where the latest try failed.

    @property
    def troubles(self) -> list[str]:
        return [*self.refused, *self.failed.values()]
