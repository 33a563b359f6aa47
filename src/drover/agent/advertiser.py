"""Follows the agent's own Node, and keeps on it the labels, annotations and amounts that describe its cards."""

import asyncio
import zlib
from collections.abc import Mapping, Set
from typing import NoReturn

import msgspec
from msgspec import field

from drover.agent.changes import Changes
from drover.agent.inventory import Inventory
from drover.agent.supply import offered
from drover.errors import Conflict, DroverError
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.logs import Logger
from drover.objects.meta import Json, Meta, Wire
from drover.objects.quantity import Quantity, parse
from drover.objects.resources import NODES

OWNED_ANNOTATION = "drover.dev/agent-owns"
_PAUSE_SECONDS = 1.0

log = Logger(__name__)


class _Status(Wire):
    capacity: dict[str, Quantity] = field(default_factory=dict)
    addresses: list[dict[str, str]] = field(default_factory=list)


class Node(Wire):
    metadata: Meta
    status: _Status = field(default_factory=_Status)


class _Owned(msgspec.Struct, omit_defaults=True):
    """What the agent wrote. A value whose checksum differs has since been set by somebody else."""

    version: int
    labels: dict[str, int] = {}
    annotations: dict[str, int] = {}
    resources: list[str] = []


def node_patch(
    node: Node, labels: Mapping[str, str], annotations: Mapping[str, str], amounts: Mapping[str, int]
) -> Json | None:
    """None if the Node is as it should be."""
    meta, capacity = node.metadata, node.status.capacity
    try:
        before = msgspec.json.decode(meta.annotations.get(OWNED_ANNOTATION, ""), type=_Owned)
    except (msgspec.DecodeError, RecursionError):
        before = _Owned(1)
    label_edits, own_labels = _edits(meta.labels, labels, before.labels)
    annotation_edits, own_annotations = _edits(meta.annotations, annotations, before.annotations)
    resources: dict[str, str | None] = {name: None for name in before.resources if name not in amounts}
    resources |= {name: str(n) for name, n in amounts.items() if name not in capacity or parse(capacity[name]) != n}

    owned = _Owned(1, own_labels, own_annotations, sorted(amounts))
    if owned != before:
        annotation_edits[OWNED_ANNOTATION] = msgspec.json.encode(owned).decode()
    if not (label_edits or annotation_edits or resources):
        return None
    return {
        "metadata": {"resourceVersion": meta.resource_version, "labels": label_edits, "annotations": annotation_edits},
        "status": {"capacity": resources, "allocatable": resources},
    }


def _edits(
    present: Mapping[str, str], wanted: Mapping[str, str], owned: Mapping[str, int]
) -> tuple[dict[str, str | None], dict[str, int]]:
    theirs = {key for key in wanted.keys() | owned.keys() if key in present and owned.get(key) != _sum(present[key])}
    ours = (wanted.keys() | owned.keys()) - theirs
    edits = {key: wanted.get(key) for key in ours if wanted.get(key) != present.get(key)}
    return edits, {key: _sum(wanted[key]) for key in sorted(ours & wanted.keys())}


def _sum(value: str) -> int:
    return zlib.crc32(value.encode())


class Advertiser:
    def __init__(
        self, client: Client, name: str, inventory: Inventory, changes: Changes, managed: Set[str] | None
    ) -> None:
        self._client = client
        self._name = name
        self._inventory = inventory
        self._changes = changes
        self._managed = managed
        self.watch = Cache(client, NODES, Selection(fields=f"metadata.name={name}"), into=Node, on_change=self._on_node)
        self.is_current = False

    async def run(self) -> NoReturn:
        basis = None
        while True:
            change, inventory = self._changes.next(), self._inventory
            latest = (
                self.watch.get(self._name),
                inventory.cards,
                inventory.yielded,
                inventory.discoveries,
                inventory.requests,
            )
            patch = self._patch() if latest != basis else None
            self.is_current = patch is None
            if patch is None:
                basis = latest
                await change.wait()
                continue
            try:
                await self._client.patch(NODES, self._name, patch, subresource="status")
            except DroverError as error:
                report = log.debug if isinstance(error, Conflict) else log.warning  # The watch lags, and catches up.
                report("cannot describe the cards on the Node", error=error.message)
            await asyncio.sleep(_PAUSE_SECONDS)

    def _patch(self) -> Json | None:
        """A fault lowers no amount here, only the plugins' counts: a kubelet that restarts would fail running pods."""
        node, inventory = self.watch.get(self._name), self._inventory
        discoveries = inventory.discoveries.values()
        everything = offered(inventory.cards, inventory.yielded, self._managed)
        if node is None:
            return None
        return node_patch(
            node,
            {key: value for found in discoveries for key, value in found.labels.items()} | inventory.requests,
            {key: value for found in discoveries for key, value in found.annotations.items()},
            {name: offer.total for name, offer in everything.items() if not offer.served},
        )

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if new is None:
            return
        if old and old.metadata.labels != new.metadata.labels:
            self._inventory.scan_soon()
        internal = (each.get("address", "") for each in new.status.addresses if each.get("type") == "InternalIP")
        self._inventory.node, self._inventory.address = new.metadata, next(internal, "")
        self._changes.announce()
