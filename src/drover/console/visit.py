"""One tab: whose it is, what its address says, and the work that keeps it current."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Coroutine, Hashable, Iterator
from typing import Any, TypeVar

from nicegui import background_tasks, ui
from starlette.requests import Request

from drover.console.feeds import Feed, Source
from drover.console.markup import link
from drover.console.sessions import Session
from drover.console.settings import Settings
from drover.errors import DroverError
from drover.sdk import Identity

T = TypeVar("T")

ALL = "*"
_FIRST_VALUE_SECONDS = 3.0  # After that, the page comes without it.


class Visit:
    identity: Identity
    topbar: ui.element  # For buttons beside the heading.

    def __init__(self, request: Request) -> None:
        self.request = request
        self.session: Session = request.scope["drover.session"]
        self.settings: Settings = request.app.state.settings
        self.query = dict(request.query_params)
        chosen = request.path_params.get("namespace") or self.query.get("namespace")
        self.everywhere = chosen == ALL if chosen else self.session.everywhere
        self.namespace: str = chosen if chosen and chosen != ALL else self.session.namespace
        self.client = self.session.access.within(self.namespace)
        self.problems: dict[Hashable, DroverError] = {}
        self.on_problems: Callable[[], object] = lambda: None
        self._tab = ui.context.client
        self._tasks: set[asyncio.Task[Any]] = set()
        self._feeds: list[Hashable] = []
        self.session.tabs.add(self._tab.id)
        self._tab.on_delete(self._leave)
        self.spawn(self._end_with_session())

    @property
    def scope(self) -> str:
        """The namespace that lists show, or ALL."""
        return ALL if self.everywhere else self.namespace

    def set_query(self, **changes: object) -> None:
        """Keep filters in the address. An empty value takes one away."""
        merged = {**self.query, **changes}
        self.query = {name: str(value) for name, value in merged.items() if value not in (None, "")}
        self._tab.run_javascript(
            f"history.replaceState(null, '', location.pathname + {json.dumps(link('', **self.query))})"
        )

    async def follow(self, key: Hashable, source: Source[T], draw: Callable[[T | None], object]) -> None:
        """Call `draw` now and at each change. It gets None after a refusal, which the frame shows.

        The session's tabs share one source for each `key`, which must name all that the source depends on.
        """
        feed, drawn = self.session.feeds.take(key, source), asyncio.Event()
        self._feeds.append(key)
        self.spawn(self._draw_changes(key, feed, draw, drawn))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(drawn.wait(), _FIRST_VALUE_SECONDS)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Work that may touch the page, and ends with the tab."""

        async def in_tab() -> None:
            with self._tab:
                await work

        self._tasks.add(task := background_tasks.create(in_tab(), name="tab"))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # It may have been cancelled before it began.
        return task

    def every(self, seconds: float, draw: Callable[[], object]) -> None:
        """For what changes with the clock alone."""

        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                draw()

        self.spawn(repeat())

    @contextlib.contextmanager
    def attempt(self, done: str = "") -> Iterator[None]:
        """Tells the user how an action went."""
        try:
            yield
        except DroverError as error:
            with self._tab:
                ui.notify(
                    error.message, caption=error.hint, type="negative", multi_line=True, close_button="Close", timeout=0
                )
        else:
            if done:
                with self._tab:
                    ui.notify(done, icon="check")

    async def _draw_changes(
        self, key: Hashable, feed: Feed[T], draw: Callable[[T | None], object], drawn: asyncio.Event
    ) -> None:
        while True:
            changed = feed.changed
            if feed.value is not None or feed.error:
                if self.problems.pop(key, None) or feed.error:
                    self.problems |= {key: feed.error} if feed.error else {}
                    self.on_problems()
                drawn.set()
                draw(feed.value)
            await changed.wait()

    async def _end_with_session(self) -> None:
        await self.session.ending.wait()
        self._tab.run_javascript("location.reload()")
        self._leave()

    def _leave(self) -> None:
        self.session.tabs.discard(self._tab.id)
        for task in self._tasks:
            task.cancel()
        while self._feeds:
            self.session.feeds.release(self._feeds.pop())
