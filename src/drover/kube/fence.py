"""Keeps a leader's writes inside its lease."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from aiohttp import BytesPayload
from aiohttp.abc import AbstractStreamWriter

from drover.errors import Unreachable

_BOOT_CLOCK = getattr(time, "CLOCK_BOOTTIME", None)


class Moment(NamedTuple):
    """By two clocks. `time.monotonic` stands still while a machine sleeps, and the boot clock while a VM is paused."""

    boot: float
    wall: float

    @classmethod
    def now(cls) -> "Moment":
        return cls(time.monotonic() if _BOOT_CLOCK is None else time.clock_gettime(_BOOT_CLOCK), time.time())

    def seconds_ago(self) -> float:
        now = Moment.now()
        return max(now.boot - self.boot, now.wall - self.wall)


class Fence:
    """Open for ever, until an election takes charge of it."""

    def __init__(self) -> None:
        self._since, self._seconds = Moment.now(), math.inf
        self.writes_in_flight = 0

    @property
    def seconds_left(self) -> float:
        return self._seconds - self._since.seconds_ago()

    def open(self, since: Moment, seconds: float) -> None:
        self._since, self._seconds = since, seconds

    def close(self) -> None:
        self._seconds = -math.inf

    def check(self) -> None:
        if self.seconds_left <= 0:
            raise Unreachable("This process may no longer be the leader, so it does not write.")

    @contextmanager
    def writing(self, body: bytes) -> Iterator[BytesPayload]:
        """Gives the body of one write, which will not be sent while the fence is closed."""
        self.check()
        self.writes_in_flight += 1
        try:
            yield _FencedBody(body, self)
        except Unreachable:
            self.check()  # The truer reason, where it holds.
            raise
        finally:
            self.writes_in_flight -= 1


class _FencedBody(BytesPayload):
    """Looks again as it goes to the socket: credentials, a new connection or a Retry-After may have taken any time."""

    def __init__(self, body: bytes, fence: Fence) -> None:
        super().__init__(body)
        self._fence = fence

    async def write(self, writer: AbstractStreamWriter) -> None:
        self._fence.check()
        await super().write(writer)

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        await self.write(writer)
