"""Keeps the engine's Cluster current from watches."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from drover.engine.cluster import Cluster
from drover.errors import DroverError, Misconfigured
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.kube.errors import NotServed
from drover.model.gangs import GangKey
from drover.objects.gang_markers import PluginGroupObject
from drover.objects.meta import HasMeta, Named
from drover.objects.nodecards import NodeCards
from drover.objects.nodes import NodeObject, read_node
from drover.objects.podgroups import PodGroupObject, read_group
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.resources import (
    CLAIMS,
    NAMESPACES,
    NODE_CARDS,
    NODES,
    PLUGIN_GROUPS,
    POD_GROUPS,
    PODS,
    STORAGE_CLASSES,
    VOLUMES,
)
from drover.objects.terms import QUEUE_ANNOTATION
from drover.objects.volumes import (
    ClaimObject,
    StorageClassObject,
    VolumeObject,
)
from drover.scheduler.hypernodes import HyperNodes
from drover.scheduler.optional import start_optional
from drover.scheduler.workloads import Workloads

Notify = Callable[[GangKey | None], None]
"""Asks for a cycle, and names the gang whose pods or PodGroup changed, if any did."""


class Feed:
    def __init__(self, client: Client, cluster: Cluster, names: Collection[str], notify: Notify) -> None:
        self._cluster = cluster
        self._names = names
        self._notify = notify
        # Finished pods are watched too: a member that has succeeded counts towards its gang.
        self.pods = Cache(client, PODS, into=PodObject, on_change=self._on_pod)
        self.groups = Cache(client, POD_GROUPS, into=PodGroupObject, on_change=self._on_group)
        self.plugin_groups = Cache(client, PLUGIN_GROUPS, into=PluginGroupObject, on_change=self._on_group)
        self.claims = Cache(client, CLAIMS, into=ClaimObject, on_change=self._on_claim)
        self.volumes = Cache(client, VOLUMES, into=VolumeObject, on_change=self._on_volume)
        self._cards = Cache(client, NODE_CARDS, into=NodeCards, on_change=self._on_cards)
        self._hypernodes = HyperNodes(client, cluster, lambda: notify(None))
        self._workloads = Workloads(client, self._on_workload)
        self._caches: list[Cache[Any]] = [
            self.pods,
            self.groups,
            self.claims,
            self.volumes,
            self._cards,
            Cache(client, NODES, into=NodeObject, on_change=self._on_node),
            Cache(client, NAMESPACES, into=Named, on_change=self._on_namespace),
            Cache(client, STORAGE_CLASSES, into=StorageClassObject, on_change=self._on_class),
        ]

    async def check_installed(self) -> None:
        for resource, cache in ((POD_GROUPS, self.groups), (NODE_CARDS, self._cards)):
            try:
                await cache.refresh()
            except NotServed:
                raise Misconfigured(
                    f"The cluster does not serve {resource}.",
                    "Install Drover's chart, or only its CRDs: kubectl apply --server-side -f chart/crds/",
                ) from None
            except DroverError:
                continue  # The watch tries again, and logs why.

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Return once everything has been listed: a decision on part of the cluster could overbook it."""
        for cache in self._caches:
            tasks.create_task(cache.run())
        for cache in self._caches:
            await cache.synced.wait()
        await self._hypernodes.start(tasks)
        await self._workloads.start(tasks)
        await start_optional(self.plugin_groups, "scheduler-plugins' PodGroups", tasks)

    def _on_pod(self, old: PodObject | None, new: PodObject | None) -> None:
        known = self._cluster.pods.get(old.metadata.uid) if old else None
        pod = read_pod(new, self._names, self._workloads.quorums) if new else None
        if pod:
            self._cluster.put_pod(pod)
        elif known:
            self._cluster.remove_pod(known.uid)
        for version in filter(None, (known, pod)):
            self._notify(version.gang if version.group or version.waits else None)

    def _on_workload(self, uid: str) -> None:
        for pod in self.pods.values():
            if (owner := pod.metadata.controller) and owner.uid == uid:
                self._on_pod(pod, pod)

    def _on_group(self, old: HasMeta | None, new: HasMeta | None) -> None:
        """Where both kinds have one of a name, Volcano's holds."""
        if (known := new or old) is None:
            return
        key = GangKey(*known.metadata.key)
        if group := self.groups.get(key.name, key.namespace):
            self._cluster.put_group(read_group(group))
        elif plugin_group := self.plugin_groups.get(key.name, key.namespace):
            self._cluster.put_group(plugin_group.read())
        else:
            self._cluster.remove_group(key)
        self._notify(key)

    def _on_cards(self, old: NodeCards | None, new: NodeCards | None) -> None:
        if new:
            status = new.status
            self._cluster.put_cards(new.metadata.name, status.cards, status.holders, status.shares, status.topologies)
        elif old:
            self._cluster.put_cards(old.metadata.name, (), {})
        self._notify(None)

    def _on_node(self, old: NodeObject | None, new: NodeObject | None) -> None:
        if new:
            self._cluster.put_node(read_node(new))
        elif old:
            self._cluster.remove_node(old.metadata.name)
        self._notify(None)

    def _on_namespace(self, old: Named | None, new: Named | None) -> None:
        if known := new or old:
            labels, annotations = (new.metadata.labels, new.metadata.annotations) if new else ({}, {})
            self._cluster.put_namespace(known.metadata.name, labels, annotations.get(QUEUE_ANNOTATION, "").strip())
        self._notify(None)

    def _on_claim(self, old: ClaimObject | None, new: ClaimObject | None) -> None:
        if new:
            self._cluster.put_claim(*new.metadata.key, new.read())
        elif old:
            self._cluster.remove_claim(*old.metadata.key)
        self._notify(None)

    def _on_volume(self, old: VolumeObject | None, new: VolumeObject | None) -> None:
        if new:
            self._cluster.put_volume(new.metadata.name, new.read())
        elif old:
            self._cluster.remove_volume(old.metadata.name)
        self._notify(None)

    def _on_class(self, old: StorageClassObject | None, new: StorageClassObject | None) -> None:
        if known := new or old:
            self._cluster.put_storage_class(known.metadata.name, new.read() if new else None)
        self._notify(None)
