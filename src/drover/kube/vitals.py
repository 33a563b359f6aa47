"""How a server process stays alive: it outlasts a fault in one of its loops, and says when one is stuck."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from drover.logs import Logger

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 10.0
_WELL_AFTER_SECONDS = 60.0
_LISTING_SECONDS = 60.0

log = Logger(__name__)


class Probe:
    """Fails while any step that it watches is overdue. Until it has passed once, every step is."""

    def __init__(self) -> None:
        self._has_passed = False
        self._steps: dict[object, tuple[str, float]] = {}

    @contextmanager
    def step(self, what: str, *, within: float) -> Iterator[None]:
        self._steps[token := object()] = what, time.monotonic() + within
        try:
            yield
        finally:
            del self._steps[token]

    def answer(self) -> tuple[int, str]:
        """An HTTP status and text. Serve it from the process's own event loop, so that a blocked loop is silent."""
        now = time.monotonic()
        overdue = sorted({what for what, due in self._steps.values() if due < now or not self._has_passed})
        self._has_passed |= not overdue
        return (503, f"still {', and '.join(overdue)}\n") if overdue else (200, "ok\n")


LIVENESS = Probe()
"""For steps that end in time even while the API server is away. If one does not, a restart helps."""
READINESS = Probe()
"""For steps that depend on the API server, which no restart would hurry."""


def listing() -> AbstractContextManager[None]:
    """Around a new leader's first look at the cluster. One that was ready as a standby stays so for a while, since it
    may be the last to serve the webhook."""
    return READINESS.step("listing the cluster", within=_LISTING_SECONDS)


async def persist(loop: Callable[[], Awaitable[object]], *, unless: tuple[type[Exception], ...] = ()) -> None:
    """Run a loop anew whenever it fails, so that the rest of the process goes on."""
    pause = FIRST_PAUSE_SECONDS
    while True:
        began = time.monotonic()
        try:
            await loop()
            return
        except Exception as error:
            if isinstance(alone := sole_error(error), unless):
                raise alone from None
            if (task := asyncio.current_task()) and task.cancelling():
                # A task group that is cancelled as one of its tasks fails raises only the failure.
                log.exception("a loop failed as it was stopped", loop=getattr(loop, "__qualname__", loop))
                raise asyncio.CancelledError from None
            log.exception("a loop failed, and starts again", loop=getattr(loop, "__qualname__", loop))
        if time.monotonic() - began > _WELL_AFTER_SECONDS:
            pause = FIRST_PAUSE_SECONDS
        await asyncio.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def sole_error(error: Exception) -> Exception:
    """Task groups wrap what their tasks raise, but the command line prints a DroverError only when it is bare."""
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
