"""A queue of keys to reconcile: in turn for one key, in parallel across keys, and once however often it is added."""

import asyncio
import math
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Generic, NoReturn, TypeVar

from prometheus_client import Metric

from drover.errors import Conflict, DroverError
from drover.logs import Logger
from drover.metrics import counter, gauge, histogram

Key = TypeVar("Key", bound=Hashable)

FIRST_RETRY_SECONDS = 0.05
LONGEST_RETRY_SECONDS = 20.0

_SECONDS = histogram("operator_reconcile_seconds", "How long one look at a job took, with its writes.")
_FAILURES = counter(
    "operator_reconcile_failures_total", "Looks that must be repeated.", kind=("conflict", "refusal", "bug")
)

log = Logger(__name__)


class WorkQueue(Generic[Key]):
    """Keys have owners, who take turns. None has more than `most_of_an_owner` keys in work at once."""

    def __init__(self, owner_of: Callable[[Key], str] = lambda key: "", most_of_an_owner: float = math.inf) -> None:
        self._owner_of, self._most_of_an_owner = owner_of, most_of_an_owner
        self._ready: dict[str, deque[Key]] = {}  # The owner whose turn is next comes first.
        self._in_work: Counter[str] = Counter()
        self._news = asyncio.Event()
        self._wanted: set[Key] = set()
        self._working: set[Key] = set()
        self._timers: dict[Key, tuple[float, asyncio.Handle]] = {}  # uvloop's handles may not say when they are due.
        self._pauses: dict[Key, float] = {}

    def add(self, key: Key) -> None:
        if key not in self._wanted and key not in self._working:
            self._line_up(key)
        self._wanted.add(key)

    def add_later(self, key: Key, seconds: float) -> None:
        """The earliest request stands, until the key is next reconciled."""
        loop = asyncio.get_running_loop()
        due = loop.time() + seconds
        if key in self._timers and self._timers[key][0] <= due:
            return
        self._forget_timer(key)
        self._timers[key] = due, loop.call_later(seconds, self.add, key)

    async def work(self, reconcile: Callable[[Key], Awaitable[None]]) -> NoReturn:
        """One worker. A key whose reconcile raises is tried again, after a pause that doubles."""
        while True:
            key = await self._take()
            self._wanted.discard(key)
            self._working.add(key)
            self._forget_timer(key)
            try:
                with _SECONDS.time():
                    await reconcile(key)
                self._pauses.pop(key, None)
            except Exception as error:
                self._retry(key, error)
            self._working.discard(key)
            self._in_work -= Counter([self._owner_of(key)])
            if key in self._wanted:
                self._line_up(key)
            self._news.set()
            await asyncio.sleep(0)  # A reconcile with nothing to write never yields, and watches need their turn.

    async def metrics(self) -> Iterable[Metric]:
        return [gauge("operator_backlog", "Jobs that wait to be looked at.", len(self._wanted))]

    def _line_up(self, key: Key) -> None:
        self._ready.setdefault(self._owner_of(key), deque()).append(key)
        self._news.set()

    async def _take(self) -> Key:
        while True:
            owner = next((each for each in self._ready if self._in_work[each] < self._most_of_an_owner), None)
            if owner is not None:
                break
            self._news.clear()
            await self._news.wait()
        keys = self._ready.pop(owner)
        key = keys.popleft()
        if keys:
            self._ready[owner] = keys
        self._in_work[owner] += 1
        return key

    def _retry(self, key: Key, error: Exception) -> None:
        if isinstance(error, Conflict):
            _FAILURES.labels("conflict").inc()
            log.debug("acted on old news", key=key, error=error.message)
        elif isinstance(error, DroverError):
            _FAILURES.labels("refusal").inc()
            log.warning("will try again", key=key, error=error.message)
        else:
            _FAILURES.labels("bug").inc()
            log.exception("reconcile failed", key=key)
        pause = self._pauses.get(key, FIRST_RETRY_SECONDS)
        self._pauses[key] = min(pause * 2, LONGEST_RETRY_SECONDS)
        self.add_later(key, pause)

    def _forget_timer(self, key: Key) -> None:
        if key in self._timers:
            self._timers.pop(key)[1].cancel()
