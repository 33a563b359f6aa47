"""Only the names of things, which come quickly however large the things are."""

from typing import Literal

from drover.kinds.table import KINDS
from drover.kube.client import Client, Selection
from drover.objects.jobs import JobObject
from drover.objects.meta import Named
from drover.objects.resources import NAMESPACES, NODE_CARDS
from drover.objects.sweeps import SWEEP_LABEL
from drover.sdk.jobs import from_each
from drover.sdk.namespaces import queue_names

Things = Literal["jobs", "queues", "nodes", "namespaces"]


async def list_names(client: Client, things: Things, namespace: str) -> list[str]:
    selection = Selection(namespace, metadata_only=True)
    if things == "queues":
        return await queue_names(client)
    if things == "jobs":
        jobs = await from_each(KINDS, lambda kind: client.list_quickly(kind.resource, selection, into=JobObject))
        metas = [each.stored.metadata for each in jobs]
        return sorted({name for meta in metas for name in (meta.name, meta.labels.get(SWEEP_LABEL)) if name})
    resource = {"nodes": NODE_CARDS, "namespaces": NAMESPACES}[things]
    return [each.metadata.name for each in await client.list(resource, selection, into=Named)]
