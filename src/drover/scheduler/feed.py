"""Keeps the engine's Cluster current from watches."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.errors import DroverError, Misconfigured
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.kube.errors import NotServed
from drover.model.gangs import GangKey
from drover.model.pods import Pod
from drover.objects.gang_markers import PluginGroupObject
from drover.objects.meta import HasMeta, Meta, Named
from drover.objects.moving import is_adopted, is_moved
from drover.objects.nodecards import NodeCards
from drover.objects.nodes import NodeObject, read_node
from drover.objects.podgroups import PodGroupObject, read_group
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.resources import (
    NAMESPACES,
    NODE_CARDS,
    NODES,
    PLUGIN_GROUPS,
    POD_GROUPS,
    PODS,
)
from drover.objects.terms import named_queue
from drover.objects.trimming import trim_pod
from drover.scheduler.hypernodes import HyperNodes
from drover.scheduler.optional import start_optional
from drover.scheduler.storage_feed import StorageFeed
from drover.scheduler.workloads import Workloads

Notify = Callable[[GangKey | None], None]
"""Asks for a cycle, and names the gang whose pods or PodGroup changed, if any did."""


class Confinement(NamedTuple):
    """What the scheduler leaves to another one."""

    moved_namespaces: bool = False  # It serves only those.
    moved_nodes: bool = False
    leaves_queues: bool = False  # It never writes their status.


_UNCONFINED = Confinement()


class Listener(Protocol):
    """Hears of a change once the Cluster has it."""

    def on_pod(self, old: PodObject | None, new: PodObject | None) -> None: ...

    def on_cards(self, node: str, cards: NodeCards | None) -> None: ...

    def on_namespace(self, old: Meta | None, new: Meta | None) -> None: ...


class Feed:
    def __init__(
        self,
        client: Client,
        cluster: Cluster,
        names: Collection[str],
        notify: Notify,
        confinement: Confinement = _UNCONFINED,
    ) -> None:
        self._confinement = confinement
        self._cluster = cluster
        self._names = names
        self._notify = notify
        self.listener: Listener | None = None
        # Finished pods are watched too: a member that has succeeded counts towards its gang.
        self.pods = Cache(client, PODS, into=PodObject, on_change=self._on_pod, keep=trim_pod)
        self.groups = Cache(client, POD_GROUPS, into=PodGroupObject, on_change=self._on_group)
        self.plugin_groups = Cache(client, PLUGIN_GROUPS, into=PluginGroupObject, on_change=self._on_group)
        self._nodes = Cache(client, NODES, into=NodeObject, on_change=self._on_node)
        self.storage = StorageFeed(client, cluster, lambda: notify(None), self._read_pod_again, self._read_node_again)
        self.cards = Cache(client, NODE_CARDS, into=NodeCards, on_change=self._on_cards)
        self.namespaces = Cache(client, NAMESPACES, into=Named, on_change=self._on_namespace)
        self._hypernodes = HyperNodes(client, cluster, lambda: notify(None))
        self._workloads = Workloads(client, self._on_workload)
        self._caches: list[Cache[Any]] = [
            self.pods,
            self.groups,
            self.cards,
            self._nodes,
            self.namespaces,
        ]

    async def check_installed(self) -> None:
        for resource, cache in ((POD_GROUPS, self.groups), (NODE_CARDS, self.cards)):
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
        await self.storage.start(tasks)
        for cache in self._caches:
            await cache.synced.wait()
        await self._hypernodes.start(tasks)
        await self._workloads.start(tasks)
        await start_optional(self.plugin_groups, "scheduler-plugins' PodGroups", tasks)

    def serves(self, namespace: str) -> bool:
        if not self._confinement.moved_namespaces:
            return True
        found = self.namespaces.get(namespace)
        return is_moved(found.metadata if found else None)

    def _read(self, found: PodObject) -> Pod:
        """Another's pod takes up room, but is never placed, moved or stopped."""
        pod = read_pod(found, self._names, self._workloads.quorums)
        if not self.serves(pod.namespace):
            return replace(pod, ours=False, ticket=None)
        return replace(pod, ours=True) if pod.node and is_adopted(found.metadata) else pod

    def _on_pod(self, old: PodObject | None, new: PodObject | None) -> None:
        known = self._cluster.pods.get(old.metadata.uid) if old else None
        pod = self._read(new) if new else None
        if pod:
            self._cluster.put_pod(self.storage.with_attachments(pod))
        elif known:
            self._cluster.remove_pod(known.uid)
        for version in filter(None, (known, pod)):
            self._notify(version.gang if version.group or version.waits else None)
        if self.listener:
            self.listener.on_pod(old, new)

    def _read_pod_again(self, namespace: str, name: str) -> None:
        if pod := self.pods.get(name, namespace):
            self._on_pod(pod, pod)

    def _read_node_again(self, name: str) -> None:
        if node := self._nodes.get(name):
            self._on_node(node, node)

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
        if self.listener and (known := new or old):
            self.listener.on_cards(known.metadata.name, new)
        self._notify(None)

    def _on_node(self, old: NodeObject | None, new: NodeObject | None) -> None:
        if new and (not self._confinement.moved_nodes or is_moved(new.metadata)):
            self._cluster.put_node(self.storage.with_limits(read_node(new)))
        elif old:
            self._cluster.remove_node(old.metadata.name)
        self._notify(None)

    def _on_namespace(self, old: Named | None, new: Named | None) -> None:
        if known := new or old:
            labels, annotations = (new.metadata.labels, new.metadata.annotations) if new else ({}, {})
            self._cluster.put_namespace(known.metadata.name, labels, named_queue(annotations))
            if self._confinement.moved_namespaces and is_moved(old.metadata if old else None) != is_moved(
                new.metadata if new else None
            ):
                for pod in self.pods.values():
                    if pod.metadata.namespace == known.metadata.name:
                        self._on_pod(pod, pod)
        if self.listener:
            self.listener.on_namespace(old.metadata if old else None, new.metadata if new else None)
        self._notify(None)
