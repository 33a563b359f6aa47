"""Answers Queries, one at a time and each namespace in turn, and deletes them afterwards."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from typing import NoReturn

import msgspec

from drover.engine.cluster import Cluster
from drover.errors import Conflict, DroverError, NotFound
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.logs import Logger
from drover.objects.meta import Meta
from drover.objects.queries import Query, QueryStatus
from drover.objects.resources import QUERIES
from drover.scheduler.answers import answer
from drover.scheduler.forking import in_a_copy
from drover.scheduler.optional import start_optional

KEPT_SECONDS = 45
ESTIMATE_SECONDS = 2.0  # Of CPU.
LONGEST_SECONDS = 15

log = Logger(__name__)


class Queries:
    def __init__(self, client: Client, cluster: Cluster, names: Collection[str]) -> None:
        self._client = client
        self._cluster = cluster
        self._names = names
        self._cache = Cache(client, QUERIES, into=Query, on_change=self._on_change)
        self._unanswered: dict[str, dict[str, Query]] = {}  # By namespace, then by UID.
        self._asked = asyncio.Event()
        self._seen: asyncio.Queue[tuple[float, Meta]] = asyncio.Queue()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            await start_optional(self._cache, "queries", tasks)
            tasks.create_task(self._answer_each())
            tasks.create_task(self._delete_each())

    def _on_change(self, old: Query | None, new: Query | None) -> None:
        if new is None and old:
            self._unanswered.get(old.metadata.namespace, {}).pop(old.metadata.uid, None)
        elif new and old is None:
            self._seen.put_nowait((time.monotonic(), new.metadata))
            if new.status == QueryStatus():
                self._unanswered.setdefault(new.metadata.namespace, {})[new.metadata.uid] = new
                self._asked.set()

    async def _answer_each(self) -> NoReturn:
        while True:
            await self._asked.wait()
            self._asked.clear()
            while self._unanswered:
                namespace = next(iter(self._unanswered))
                if queries := self._unanswered.pop(namespace):
                    query = queries.pop(next(iter(queries)))
                    self._unanswered[namespace] = queries
                    await self._answer(query)

    async def _answer(self, query: Query) -> None:
        def work() -> bytes:
            deadline = time.process_time() + ESTIMATE_SECONDS
            status = answer(self._cluster, self._names, query, time.time(), lambda: time.process_time() > deadline)
            return msgspec.json.encode(status)

        said = await in_a_copy(work, seconds=LONGEST_SECONDS)
        status = msgspec.Raw(said) if said else QueryStatus(error="The scheduler could not work out an answer.")
        metadata = query.metadata
        body = {"metadata": {"uid": metadata.uid}, "status": status}
        try:
            await self._client.patch(QUERIES, metadata.name, body, namespace=metadata.namespace, subresource="status")
        except (Conflict, NotFound):
            pass
        except DroverError as error:
            log.warning("cannot answer a query", query=f"{metadata.namespace}/{metadata.name}", error=error.message)

    async def _delete_each(self) -> NoReturn:
        while True:
            seen, metadata = await self._seen.get()
            await asyncio.sleep(seen + KEPT_SECONDS - time.monotonic())
            if self._cache.get(metadata.name, metadata.namespace) is None:
                continue
            try:
                with suppress(Conflict, NotFound):
                    await self._client.delete(QUERIES, metadata.name, namespace=metadata.namespace, uid=metadata.uid)
            except DroverError:
                self._seen.put_nowait((time.monotonic(), metadata))
