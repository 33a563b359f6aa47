"""Watches that keep of each object only what a page shows, since every user has their own."""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from drover.errors import Forbidden
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.kube.errors import NotServed
from drover.objects.meta import Meta
from drover.objects.resources import Resource
from drover.sdk.watching import Watch

T = TypeVar("T")

_GATHER_SECONDS = 0.15  # Changes that come closer together than this are told as one.


class Slim(msgspec.Struct, Generic[T], gc=False):
    metadata: Meta
    value: T


class Mirror(Watch):
    async def add(
        self,
        client: Client,
        resource: Resource,
        selection: Selection,
        into: type[Any],
        shrink: Callable[[Any], T],
        touch: Callable[[T], object] = lambda _: None,
    ) -> Cache[Slim[T]]:
        """Before it is entered. `touch` is given the old and the new value of whatever changes."""

        def on_change(*versions: Slim[T] | None) -> None:
            for each in filter(None, versions):
                touch(each.value)
            self.nudge()

        def slim(whole: Any) -> Slim[T]:
            meta = whole.metadata
            kept = Meta(name=meta.name, namespace=meta.namespace, uid=meta.uid, resource_version=meta.resource_version)
            return Slim(kept, shrink(whole))

        cache = Cache(client, resource, selection, into=into, on_change=on_change, keep=slim)
        await cache.refresh(cached=True)
        self._caches.append(cache)
        return cache

    async def add_if_allowed(
        self,
        client: Client,
        resource: Resource,
        selection: Selection,
        into: type[Any],
        shrink: Callable[[Any], T],
        touch: Callable[[T], object] = lambda _: None,
    ) -> Cache[Slim[T]] | None:
        try:
            return await self.add(client, resource, selection, into, shrink, touch)
        except (Forbidden, NotServed):
            return None

    async def settled(self) -> None:
        """Returns after the next changes."""
        await self.news()
        await asyncio.sleep(_GATHER_SECONDS)
        self._news.clear()
        self._raise_if_broken()

    async def _fill(self) -> None:
        self._news.clear()
