"""Keeps the engine's network current from HyperNodes, whose CRD a cluster need not have."""

import asyncio
import re
from collections.abc import Callable

from drover.engine.cluster import Cluster
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.logs import Logger
from drover.objects.network import HyperNodeObject
from drover.objects.resources import HYPER_NODES
from drover.scheduler.optional import start_optional

log = Logger(__name__)


class HyperNodes:
    def __init__(self, client: Client, cluster: Cluster, notify: Callable[[], None]) -> None:
        self._cluster = cluster
        self._notify = notify
        self._cache = Cache(client, HYPER_NODES, into=HyperNodeObject, on_change=self._on_change)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        await start_optional(self._cache, "HyperNodes", tasks)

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
