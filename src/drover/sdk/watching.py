"""Follows jobs and their pods, through restarts of the API server."""

import asyncio
from collections.abc import Sequence
from typing import Any, Self

from drover.errors import NotFound
from drover.kinds.kind import Kind
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.objects.jobs import JobObject
from drover.objects.resources import PODS
from drover.sdk.jobs import Found, from_each, oldest_first
from drover.sdk.replicas import ReplicaPod

PATIENCE_SECONDS = 120.0


class Watch:
    """Keeps some caches current while it is entered."""

    def __init__(self) -> None:
        self._caches: list[Cache[Any]] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._news = asyncio.Event()

    async def __aenter__(self) -> Self:
        await self._fill()
        self._tasks = [asyncio.create_task(cache.run(patience=PATIENCE_SECONDS)) for cache in self._caches]
        for task in self._tasks:
            task.add_done_callback(self.nudge)
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def news(self) -> None:
        """Return once anything has changed since this last returned."""
        await self._news.wait()
        self._news.clear()

    def nudge(self, *_: object) -> None:
        self._news.set()

    async def _fill(self) -> None:
        for cache in self._caches:
            await cache.refresh()

    def _raise_if_broken(self) -> None:
        for task in self._tasks:
            if task.done():
                task.result()


class JobWatch(Watch):
    def __init__(self, client: Client, found: Found, *, with_pods: bool) -> None:
        super().__init__()
        self._kind, self._meta = found.kind, found.stored.metadata
        one = Selection(self._meta.namespace, fields=f"metadata.name={self._meta.name}")
        self._jobs = Cache(client, found.kind.resource, one, into=JobObject, on_change=self._on_job)
        self.pods = Cache(client, PODS, found.pods(), into=ReplicaPod, on_change=self.nudge)
        self._caches = [self._jobs, self.pods] if with_pods else [self._jobs]
        self._last = found.stored

    @property
    def is_deleted(self) -> bool:
        self._raise_if_broken()
        stored = self._jobs.get(self._meta.name, self._meta.namespace)
        return stored is None or stored.metadata.uid != self._meta.uid

    def job(self) -> Found:
        """NotFound once the job has been deleted. If it had ended first, as with a short time to live, it stays."""
        if self.is_deleted and not self._kind.foreign_state(self._last.status)[0].ended:
            raise NotFound(f"Job {self._meta.name} was deleted before it ended.")
        return Found(self._kind, self._last)

    def _on_job(self, old: JobObject | None, new: JobObject | None) -> None:
        if new is not None and new.metadata.uid == self._meta.uid:
            self._last = new
        self.nudge()


class JobsWatch(Watch):
    """Of all jobs of some kinds. A kind that is not installed, or that the user may not read, hides no other."""

    def __init__(self, client: Client, kinds: Sequence[Kind[Any]], selection: Selection) -> None:
        super().__init__()
        self._by_kind = {
            kind: Cache(client, kind.resource, selection, into=JobObject, on_change=self.nudge) for kind in kinds
        }

    def jobs(self) -> list[Found]:
        self._raise_if_broken()
        return oldest_first(Found(kind, stored) for kind, cache in self._by_kind.items() for stored in cache.values())

    async def _fill(self) -> None:
        async def fill(kind: Kind[Any]) -> list[JobObject]:
            await self._by_kind[kind].refresh()
            self._caches.append(self._by_kind[kind])
            return []

        await from_each(list(self._by_kind), fill)
