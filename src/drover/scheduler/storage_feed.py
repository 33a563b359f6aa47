"""Keeps the engine's storage current. A CSI driver's limit on attachments becomes a resource like any other."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.model.nodes import Node
from drover.model.pods import Pod
from drover.objects.csi import CSI_CAPACITIES, CSI_DRIVERS, CSI_NODES, CapacityObject, CsiDriverObject, CsiNodeObject
from drover.objects.resources import CLAIMS, STORAGE_CLASSES, VOLUMES
from drover.objects.volumes import ClaimObject, StorageClassObject, VolumeObject

_ATTACHABLE = "attachable-volumes-csi-"
_UNLIMITED = 1_000_000


class StorageFeed:
    def __init__(
        self,
        client: Client,
        cluster: Cluster,
        notify: Callable[[], None],
        read_pod_again: Callable[[str, str], None],
        read_node_again: Callable[[str], None],
    ) -> None:
        self._cluster = cluster
        self._storage = cluster.storage
        self._notify = notify
        self._read_pod_again = read_pod_again
        self._read_node_again = read_node_again
        self._limited: set[str] = set()  # Drivers that have had a limit on some node.
        self.claims = Cache(client, CLAIMS, into=ClaimObject, on_change=self._on_claim)
        self.volumes = Cache(client, VOLUMES, into=VolumeObject, on_change=self._on_volume)
        self._csi_nodes = Cache(client, CSI_NODES, into=CsiNodeObject, on_change=self._on_csi_node)
        self._caches: list[Cache[Any]] = [
            self.claims,
            self.volumes,
            self._csi_nodes,
            Cache(client, STORAGE_CLASSES, into=StorageClassObject, on_change=self._on_class),
            Cache(client, CSI_DRIVERS, into=CsiDriverObject, on_change=self._on_driver),
            Cache(client, CSI_CAPACITIES, into=CapacityObject, on_change=self._on_capacity),
        ]

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        for cache in self._caches:
            tasks.create_task(cache.run())
        for cache in self._caches:
            await cache.synced.wait()

    def with_attachments(self, pod: Pod) -> Pod:
        counts = self._storage.attachments(pod) if pod.claims and self._limited else {}
        more = tuple(
            (_ATTACHABLE + driver, count) for driver, count in sorted(counts.items()) if driver in self._limited
        )
        return replace(pod, shape=replace(pod.shape, requests=pod.shape.requests + more)) if more else pod

    def with_limits(self, node: Node) -> Node:
        if not self._limited:
            return node
        limits = found.limits() if (found := self._csi_nodes.get(node.name)) else {}
        more = {_ATTACHABLE + driver: limits.get(driver, _UNLIMITED) for driver in self._limited}
        return replace(node, allocatable={**node.allocatable, **more})

    def _on_claim(self, old: ClaimObject | None, new: ClaimObject | None) -> None:
        if new:
            self._storage.put_claim(*new.metadata.key, new.read())
            self._recount([new.metadata.key])
        elif old:
            self._storage.remove_claim(*old.metadata.key)
        self._notify()

    def _on_volume(self, old: VolumeObject | None, new: VolumeObject | None) -> None:
        if new:
            self._storage.put_volume(new.metadata.name, new.read())
            self._recount([new.spec.claim_ref.key] if new.spec.claim_ref else [])
        elif old:
            self._storage.remove_volume(old.metadata.name)
        self._notify()

    def _on_class(self, old: StorageClassObject | None, new: StorageClassObject | None) -> None:
        if known := new or old:
            self._storage.put_class(known.metadata.name, new.read() if new else None)
            self._recount(self._storage.users)
        self._notify()

    def _on_driver(self, old: CsiDriverObject | None, new: CsiDriverObject | None) -> None:
        if known := new or old:
            self._storage.put_driver(known.metadata.name, reports_space=bool(new and new.spec.storage_capacity))
        self._notify()

    def _on_capacity(self, old: CapacityObject | None, new: CapacityObject | None) -> None:
        if known := new or old:
            self._storage.put_space(*known.metadata.key, new.read() if new else None)
        self._notify()

    def _on_csi_node(self, old: CsiNodeObject | None, new: CsiNodeObject | None) -> None:
        if new and not self._limited >= new.limits().keys():
            self._limited.update(new.limits())
            for name in list(self._cluster.nodes.hosts):
                self._read_node_again(name)
            self._recount(self._storage.users)
        elif known := new or old:
            self._read_node_again(known.metadata.name)

    def _recount(self, claims: Iterable[tuple[str, str]]) -> None:
        if self._limited:
            users = self._storage.users
            for pod in {(pod.namespace, pod.name) for claim in claims for pod in users.get(claim, {}).values()}:
                self._read_pod_again(*pod)
