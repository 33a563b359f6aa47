"""Keeps the engine's network current from HyperNodes, whose CRD a cluster need not have."""

import asyncio
import re
from collections.abc import Callable

from drover.engine.cluster import Cluster
from drover.errors import DroverError, Unreachable
from drover.kube.cache import LONGEST_PAUSE_SECONDS, Cache
from drover.kube.client import Client
from drover.logs import Logger
from drover.objects.network import HyperNodeObject
from drover.objects.resources import HYPER_NODES

_RETRY_SECONDS = 60

log = Logger(__name__)


class HyperNodes:
    def __init__(self, client: Client, cluster: Cluster, notify: Callable[[], None]) -> None:
        self._cluster = cluster
        self._notify = notify
        self._cache = Cache(client, HYPER_NODES, into=HyperNodeObject, on_change=self._on_change)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Return once they have been listed, or the server has refused that."""
        if refusal := await self._list():
            log.info("scheduling without HyperNodes", why=refusal.message)
        tasks.create_task(self._follow())

    async def _follow(self) -> None:
        while not self._cache.synced.is_set():
            await asyncio.sleep(_RETRY_SECONDS)
            await self._list()
        await self._cache.run()

    async def _list(self) -> DroverError | None:
        while True:
            try:
                await self._cache.refresh()
            except Unreachable:
                await asyncio.sleep(LONGEST_PAUSE_SECONDS)
            except DroverError as error:
                return error
            else:
                return None

    def _on_change(self, old: HyperNodeObject | None, new: HyperNodeObject | None) -> None:
        hypernode = new.read() if new else None
        if known := new or old:
            self._cluster.put_hypernode(known.metadata.name, hypernode)
        for pattern in (*hypernode.node_patterns, *hypernode.child_patterns) if hypernode else ():
            try:
                re.compile(pattern)
            except re.error as error:
                log.warning("a HyperNode's pattern selects nothing", pattern=pattern[:200], error=error.msg)
        self._notify()
