"""Values that are kept current for as long as a tab shows them. All the tabs of a session share each."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable
from typing import Any, Generic, TypeVar

from drover.errors import DroverError, Unreachable
from drover.logs import Logger

T = TypeVar("T")
Source = Callable[[], AsyncGenerator[T, None]]

LINGER_SECONDS = 60.0  # So that the next page finds it filled.
RETRY_SECONDS = 3.0

log = Logger(__name__)


class Feed(Generic[T]):
    """After a refusal it has no value. While the cluster is only out of reach, it keeps the last."""

    def __init__(self, source: Source[T]) -> None:
        self.value: T | None = None
        self.error: DroverError | None = None
        self.readers = 0
        self.expiry: asyncio.TimerHandle | None = None
        self.changed = asyncio.Event()
        """Set at the next change, and then replaced."""
        self.task = asyncio.create_task(self._run(source))

    async def _run(self, source: Source[T]) -> None:
        while True:
            try:
                async with contextlib.aclosing(source()) as values:
                    async for value in values:
                        self._tell(value, None)
            except DroverError as error:
                self._tell(self.value if isinstance(error, Unreachable) else None, error)
            except Exception:
                log.exception("a feed broke")
                self._tell(None, DroverError("The console could not read this.", "Its log says why."))
            await asyncio.sleep(RETRY_SECONDS)

    def _tell(self, value: T | None, error: DroverError | None) -> None:
        self.value, self.error = value, error
        waking, self.changed = self.changed, asyncio.Event()
        waking.set()


class Feeds:
    def __init__(self) -> None:
        self._by_key: dict[Hashable, Feed[Any]] = {}

    def take(self, key: Hashable, source: Source[T]) -> Feed[T]:
        feed = self._by_key[key] = self._by_key.get(key) or Feed(source)
        feed.readers += 1
        if feed.expiry:
            feed.expiry.cancel()
        return feed

    def release(self, key: Hashable) -> None:
        if feed := self._by_key.get(key):
            feed.readers -= 1
            if not feed.readers:
                feed.expiry = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._drop, key)

    async def close(self) -> None:
        tasks = [feed.task for feed in self._by_key.values()]
        for key in list(self._by_key):
            self._drop(key)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _drop(self, key: Hashable) -> None:
        if feed := self._by_key.pop(key, None):
            feed.task.cancel()


def polled(read: Callable[[], Awaitable[T]], seconds: float = 2.0) -> Source[T]:
    """A source for what has no watch."""

    async def source() -> AsyncGenerator[T, None]:
        while True:
            yield await read()
            await asyncio.sleep(seconds)

    return source
