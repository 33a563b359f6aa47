"""The Kubernetes API's verbs. Each takes a Resource, and reads decode into the caller's own type."""

import asyncio
import builtins
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote

import msgspec

from drover.errors import DroverError, InvalidInput
from drover.kube.config import Config
from drover.kube.errors import Expired, NotServed, Status, refusal
from drover.kube.fence import Fence
from drover.kube.transport import ANY_JSON, Transport
from drover.objects.meta import Json, Wire
from drover.objects.nesting import cut_short
from drover.objects.resources import PODS, Resource

T = TypeVar("T")

PAGE_SIZE = 500
_LARGEST_PAGE = 2500
_FEW = 100
WATCH_SECONDS = 60
SILENCE_SECONDS = 75.0  # A quiet resource gets no bookmarks, so it is the end of each watch that shows life.
_LONGEST_LOG_LINE = 1 << 20


class Patch(StrEnum):
    MERGE = "application/merge-patch+json"
    STRATEGIC = "application/strategic-merge-patch+json"
    JSON = "application/json-patch+json"
    APPLY = "application/apply-patch+yaml"


@dataclass(frozen=True, slots=True)
class Selection:
    """Which objects of a resource to list or watch. No namespace means all of them."""

    namespace: str | None = None
    labels: str = ""
    fields: str = ""
    metadata_only: bool = False  # For objects too large to be worth sending.

    def accept(self, form: str) -> str:
        return f"application/json;as={form};g=meta.k8s.io;v=v1" if self.metadata_only else ANY_JSON

    def params(self) -> dict[str, str]:
        given = {"labelSelector": self.labels, "fieldSelector": self.fields}
        return {name: value for name, value in given.items() if value}


EVERYTHING = Selection()


class _ListMeta(Wire):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")
    remaining_item_count: int | None = None  # The server gives none with a selector.


class Page(msgspec.Struct, Generic[T]):
    metadata: _ListMeta
    items: list[T] | None = None


class WatchEvent(msgspec.Struct):
    type: str  # ADDED, MODIFIED, DELETED or BOOKMARK
    object: msgspec.Raw


class Client:
    """Use as `async with Client(load_config()) as client`. Failures are DroverErrors; see `kube.errors`."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.transport = Transport(config)
        self.fence = Fence()
        self._served: dict[Resource, Resource] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.transport.close()

    async def get(self, resource: Resource, name: str, *, namespace: str | None = None, into: type[T]) -> T:
        answer = await self._at(resource, lambda at: self.transport.request("GET", _path(at, namespace, name)))
        return decode(answer, into)

    def served(self, resource: Resource) -> Resource:
        """The resource in the version at which it last answered."""
        return self._served.get(resource, resource)

    async def list(self, resource: Resource, selection: Selection = EVERYTHING, *, into: type[T]) -> list[T]:
        """Every matching object, read fresh from the store."""
        while True:
            try:
                return [item async for page in self.pages(resource, selection, into=into) for item in page.items or ()]
            except Expired:
                continue  # The snapshot was compacted between two pages.

    async def list_quickly(self, resource: Resource, selection: Selection, *, into: type[T]) -> builtins.list[T]:
        """As `list`, but past a few objects they come from the server's cache, which may lag by a moment.

        A server that cannot prove its cache fresh decodes each object from the store, which takes five times as long.
        """
        first = await self._page(resource, selection, {"limit": str(_FEW)}, into)
        if not first.metadata.next_page:
            return first.items or []
        cached = (await self._page(resource, selection, {"resourceVersion": "0"}, into)).items or []
        left = first.metadata.remaining_item_count
        lags = left is not None and len(cached) != len(first.items or ()) + left
        return await self.list(resource, selection, into=into) if lags else cached

    async def pages(
        self, resource: Resource, selection: Selection, *, into: type[T], cached: bool = False
    ) -> AsyncIterator[Page[T]]:
        """The server works on each page while the caller does on the one before.

        Those of a long list are larger, since etcd counts all that remains for every one.
        """

        async def read(params: dict[str, str]) -> Page[T]:
            return await self._page(resource, selection, params, into)

        page, limit = await read({"resourceVersion": "0"} if cached else {"limit": str(PAGE_SIZE)}), 0
        while page.metadata.next_page:
            limit = min(limit + PAGE_SIZE, _LARGEST_PAGE)
            coming = asyncio.create_task(read({"continue": page.metadata.next_page, "limit": str(limit)}))
            try:
                yield page
                page = await coming
            finally:
                coming.cancel()
        yield page

    async def watch(self, resource: Resource, selection: Selection, *, after: str) -> AsyncGenerator[WatchEvent, None]:
        """One watch, from a resource version until the server ends it. `Cache` keeps one going for ever."""
        params = {
            **selection.params(),
            "watch": "true",
            "resourceVersion": after,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        path, partial = _path(self.served(resource), selection.namespace), b""
        accept = selection.accept("PartialObjectMetadata")
        async with aclosing(
            self.transport.stream(path, params=params, silence=SILENCE_SECONDS, accept=accept)
        ) as chunks:
            async for chunk in chunks:
                *lines, partial = (partial + chunk).split(b"\n")
                for line in filter(None, lines):
                    event = decode(line, WatchEvent)
                    if event.type == "ERROR":
                        raise refusal(decode(event.object, Status))
                    yield event

    async def create(
        self,
        resource: Resource,
        body: object,
        *,
        namespace: str | None = None,
        params: Mapping[str, str] | None = None,
    ) -> bytes:
        """Writes return the server's answer undecoded, since most callers do not need it: see `decode`."""
        return await self._write("POST", _path(resource, namespace), body, params)

    async def post(
        self, resource: Resource, name: str, subresource: str, body: object, *, namespace: str | None = None
    ) -> bytes:
        """Create a subresource, such as a pod's `binding`."""
        return await self._write("POST", _path(resource, namespace, name, subresource), body)

    async def replace(
        self,
        resource: Resource,
        name: str,
        body: object,
        *,
        namespace: str | None = None,
        subresource: str = "",
    ) -> bytes:
        """Conflict if the body's resource version is not the latest."""
        return await self._write("PUT", _path(resource, namespace, name, subresource), body)

    async def patch(
        self,
        resource: Resource,
        name: str,
        body: object,
        *,
        namespace: str | None = None,
        subresource: str = "",
        how: Patch = Patch.MERGE,
    ) -> bytes:
        """A `metadata.uid` or `metadata.resourceVersion` in the body makes the patch conditional on it."""
        params = {"fieldManager": "drover", "force": "true"} if how is Patch.APPLY else None
        return await self._at(
            resource, lambda at: self._write("PATCH", _path(at, namespace, name, subresource), body, params, how)
        )

    async def delete(
        self,
        resource: Resource,
        name: str,
        *,
        namespace: str | None = None,
        uid: str | None = None,
        version: str | None = None,
        grace_seconds: int | None = None,
        orphan: bool = False,
    ) -> None:
        """With `uid`, a newer object of the same name is spared, and with `version` a changed one: Conflict."""
        options: Json = {"propagationPolicy": "Orphan" if orphan else "Background"}
        if uid is not None or version is not None:
            options["preconditions"] = {"uid": uid, "resourceVersion": version}
        if grace_seconds is not None:
            options["gracePeriodSeconds"] = grace_seconds
        await self._at(resource, lambda at: self._write("DELETE", _path(at, namespace, name), options))

    async def log_lines(self, pod: str, *, namespace: str, params: Mapping[str, str]) -> AsyncGenerator[bytes, None]:
        """A container's log, with each line's own ending. `params` are those of the `log` subresource."""
        path, partial = _path(PODS, namespace, pod, "log"), b""
        silence = None if params.get("follow") else SILENCE_SECONDS
        async with aclosing(self.transport.stream(path, params=params, silence=silence)) as chunks:
            async for chunk in chunks:
                *lines, partial = (partial + chunk).split(b"\n")
                for line in lines:
                    yield line + b"\n"
                if len(partial) > _LONGEST_LOG_LINE:
                    yield partial
                    partial = b""
        if partial:
            yield partial

    async def _page(self, resource: Resource, selection: Selection, params: dict[str, str], into: type[T]) -> Page[T]:
        params, accept = selection.params() | params, selection.accept("PartialObjectMetadataList")
        answer = await self._at(
            resource,
            lambda at: self.transport.request("GET", _path(at, selection.namespace), params=params, accept=accept),
        )
        return decode(answer, Page[into])  # type: ignore[valid-type]

    async def _at(self, resource: Resource, ask: Callable[[Resource], Awaitable[bytes]]) -> bytes:
        if not resource.other_version:
            return await ask(resource)
        first = self.served(resource)
        with suppress(NotServed):
            return await ask(first)
        other = replace(resource, version=resource.other_version) if first == resource else resource
        answer = await ask(other)
        self._served[resource] = other
        return answer

    async def _write(
        self,
        method: str,
        path: str,
        body: object,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> bytes:
        with self.fence.writing(msgspec.json.encode(body)) as fenced:
            return await self.transport.request(method, path, params=params, body=fenced, content_type=content_type)


def decode(data: bytes | msgspec.Raw, into: type[T]) -> T:
    decoder: msgspec.json.Decoder[T] = _decoder(into)  # type: ignore[arg-type]
    try:
        try:
            return decoder.decode(data)
        except RecursionError:
            return decoder.decode(cut_short(bytes(data)))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DroverError(f"The server's answer is not what the Kubernetes API gives: {error}") from None


@cache
def _decoder(into: type[Any]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(into)


def _path(resource: Resource, namespace: str | None, name: str | None = None, subresource: str = "") -> str:
    parts = ["/apis" if resource.group else "/api", resource.api_version]
    if resource.namespaced and namespace is not None:
        parts += ["namespaces", _segment(namespace)]
    parts.append(resource.plural)
    if name is not None:
        parts.append(_segment(name))
    if subresource:
        parts.append(subresource)
    return "/".join(parts)


def _segment(name: str) -> str:
    """A name must never reach another path: an empty one would delete a whole collection."""
    if name in ("", ".", "..") or "/" in name or "%" in name or not name.isprintable():
        raise InvalidInput(f"{name!r} is not the name of a Kubernetes object.")
    return quote(name, safe=":")
