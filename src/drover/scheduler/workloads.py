"""Follows the workloads that ask, by an annotation of Volcano's, for their pods to be a gang."""

import asyncio
from collections.abc import Callable

from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.objects.gang_markers import stated_quorum
from drover.objects.meta import Named
from drover.objects.resources import Resource
from drover.scheduler.optional import start_optional

# A Deployment hands its annotations down to its ReplicaSets.
_OWNERS = (
    Resource("apps", "v1", "replicasets", "ReplicaSet"),
    Resource("apps", "v1", "statefulsets", "StatefulSet"),
    Resource("batch", "v1", "jobs", "Job"),
)


class Workloads:
    def __init__(self, client: Client, changed: Callable[[str], None]) -> None:
        """`changed` is given the UID of a workload whose wish has changed."""
        self.quorums: dict[str, int] = {}
        self._changed = changed
        only = Selection(metadata_only=True)
        self._caches = {each: Cache(client, each, only, into=Named, on_change=self._on_change) for each in _OWNERS}

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        for resource, cache in self._caches.items():
            await start_optional(cache, resource.plural, tasks)

    def _on_change(self, old: Named | None, new: Named | None) -> None:
        if known := new or old:
            uid, quorum = known.metadata.uid, stated_quorum(new.metadata) if new else 0
            before = self.quorums.pop(uid, 0)
            if quorum:
                self.quorums[uid] = quorum
            if new and quorum != before:
                self._changed(uid)
