"""A local copy of some objects, kept current by list and watch."""

import asyncio
import math
import random
import time
from collections.abc import Callable, ValuesView
from contextlib import aclosing
from typing import Any, Generic, NoReturn, TypeVar

import msgspec

from drover.errors import DroverError
from drover.kube.client import EVERYTHING, Client, Selection, decode
from drover.kube.errors import Expired, NotServed
from drover.logs import Logger
from drover.objects.meta import HasMeta, Named
from drover.objects.resources import Resource

T = TypeVar("T", bound=HasMeta)

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 3.0
_HELD_SECONDS = 10.0  # A watch that lasted this long was working, even if nothing changed.
_BETWEEN_BREAKS = 50

log = Logger(__name__)


class Cache(Generic[T]):
    """Holds objects by (namespace, name), and reports each change as `on_change(old, new)`.

    - An addition has no `old` and a removal no `new`. The two always have one UID: an object that was replaced
      under its name while the watch was down is reported as a removal, then an addition.
    - `on_change` runs after the cache has changed, never concurrently, and must not block.
    - Until `synced` is set the copy may be partial: the first list is taken in page by page.
    - The copy lags the server, one's own writes included.
    - An object that does not decode is logged and treated as absent. Neither it nor one for which `on_change` raises
      holds up any other.
    - With `keep`, it holds what that makes of each object, and the rest is freed.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        selection: Selection = EVERYTHING,
        *,
        into: type[T],
        on_change: Callable[[T | None, T | None], None] = lambda old, new: None,
        keep: Callable[[Any], T] = lambda whole: whole,
    ) -> None:
        self._client = client
        self._resource = resource
        self._selection = selection
        self._into = into
        self._on_change = on_change
        self._keep = keep
        self._objects: dict[tuple[str, str], T] = {}
        self._version: str | None = None
        self.synced = asyncio.Event()
        """Set once the first list is complete."""

    def get(self, name: str, namespace: str = "") -> T | None:
        return self._objects.get((namespace, name))

    def values(self) -> ValuesView[T]:
        return self._objects.values()

    async def run(self, *, patience: float = math.inf) -> NoReturn:
        """Keep the copy current until cancelled, or until the server has failed for `patience` seconds on end."""
        pause, last_worked = FIRST_PAUSE_SECONDS, time.monotonic()
        while True:
            version, began, failure = self._version, time.monotonic(), None
            try:
                await self._watch(self._version or await self.refresh())
            except Expired:
                self._version = None  # Routine: the server keeps only minutes of history.
            except DroverError as error:
                log.warning("watch broke", resource=self._resource, error=error.message)
                failure = error
                if isinstance(error, NotServed):
                    self._version = None  # Its CRD has changed, and a list finds the version that is served now.
            if self._version not in (version, None) or time.monotonic() - began > _HELD_SECONDS:
                pause, last_worked = FIRST_PAUSE_SECONDS, time.monotonic()
            elif failure is not None and time.monotonic() - last_worked > patience:
                raise failure
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, LONGEST_PAUSE_SECONDS)

    async def refresh(self, *, cached: bool = False) -> str:
        """List afresh, and return the resource version of the list. A `cached` one is quicker, and may lag."""
        listed: dict[tuple[str, str], T] = {}
        version = ""
        async for page in self._client.pages(self._resource, self._selection, into=msgspec.Raw, cached=cached):
            version = page.metadata.resource_version
            for count, new in enumerate(filter(None, map(self._decode, page.items or ()))):
                key = new.metadata.key
                listed[key] = new
                if not self.synced.is_set():
                    self._store(key, new)
                if page.metadata.next_page and not count % _BETWEEN_BREAKS:
                    await asyncio.sleep(0)  # The next page is on its way, and a leader has a lease to renew.
        for key in self._objects.keys() - listed.keys():
            self._store(key, None)
        for key, new in listed.items():
            self._store(key, new)
        self._version = version
        self.synced.set()
        return version

    async def _watch(self, after: str) -> None:
        async with aclosing(self._client.watch(self._resource, self._selection, after=after)) as events:
            async for event in events:
                new = self._decode(event.object) if event.type in ("ADDED", "MODIFIED") else None
                metadata = (new or decode(event.object, Named)).metadata
                if event.type != "BOOKMARK":
                    self._store(metadata.key, new)
                self._version = metadata.resource_version

    def _decode(self, raw: msgspec.Raw) -> T | None:
        try:
            return self._keep(decode(raw, self._into))
        except DroverError as error:
            name = "/".join(decode(raw, Named).metadata.key)
            log.warning("skipping unreadable object", resource=self._resource, name=name, error=error.message)
            return None

    def _store(self, key: tuple[str, str], new: T | None) -> None:
        old = self._objects.get(key)
        if old is not None and (new is None or new.metadata.uid != old.metadata.uid):
            del self._objects[key]
            self._tell(key, old, None)
            old = None
        if new is not None and (old is None or old.metadata.resource_version != new.metadata.resource_version):
            self._objects[key] = new
            self._tell(key, old, new)

    def _tell(self, key: tuple[str, str], old: T | None, new: T | None) -> None:
        try:
            self._on_change(old, new)
        except Exception:
            log.exception("cannot take in an object", resource=self._resource, name="/".join(key))
