"""Deletes what a manifest made."""

import contextlib
from collections.abc import Sequence
from enum import StrEnum

from drover.errors import InvalidInput, NotFound
from drover.kinds.table import kind_of
from drover.kube.client import Client
from drover.objects.meta import Meta, Named, Wire
from drover.objects.uploads import SIZE_LABEL
from drover.sdk.intake import Item, Manifest, documents_of, not_a_job, read_head
from drover.sdk.submit import resource_of

_HOLD_DATA = ("Namespace", "PersistentVolumeClaim", "PersistentVolume")


class Fate(StrEnum):
    DELETED = "deleted"
    ABSENT = "not found"
    KEPT = "kept"  # It holds data, or other jobs may need it.


class Removal(Wire, kw_only=True):
    kind: str
    name: str
    fate: Fate


async def remove(client: Client, manifests: Sequence[Manifest], namespace: str | None) -> list[Removal]:
    """Only names count, so a manifest that has gone wrong since it was submitted still serves."""
    documents = [document for manifest in manifests for document in documents_of(manifest)]
    items = [read_head(document, namespace, client.config.namespace) for document in documents]
    if not items:
        raise InvalidInput("There is no manifest to delete by.")
    if not any(map(_is_job, items)):
        raise not_a_job(items[-1])
    for item in items:
        if not item.name:
            hint = "Find its name with `drover list`, and delete it by that."
            raise InvalidInput(f"{item.document.where()}: the server named this {item.body['kind']}.", hint)

    items.sort(key=lambda item: not _is_job(item))
    resources, found = [await resource_of(client, item) for item in items], {}
    for at, (item, resource) in enumerate(zip(items, resources, strict=True)):
        with contextlib.suppress(NotFound):
            found[at] = (await client.get(resource, item.name, namespace=item.namespace, into=Named)).metadata
    if not found:
        raise NotFound(f"Nothing of {items[0].document.source} is in namespace {items[0].namespace}.")

    removals = []
    for at, (item, resource) in enumerate(zip(items, resources, strict=True)):
        fate = _fate(resource.kind, found.get(at))
        if fate is Fate.DELETED:
            with contextlib.suppress(NotFound):  # It went with its job.
                await client.delete(resource, item.name, namespace=item.namespace, uid=found[at].uid)
        removals.append(Removal(kind=resource.kind, name=item.name, fate=fate))
    return removals


def _fate(kind: str, found: Meta | None) -> Fate:
    if found is None:
        return Fate.ABSENT
    shared_code = SIZE_LABEL in found.labels and found.owner_references  # It goes with the last job that uses it.
    return Fate.KEPT if kind in _HOLD_DATA or shared_code else Fate.DELETED


def _is_job(item: Item) -> bool:
    return kind_of(item.body["apiVersion"], item.body["kind"]) is not None
