"""Keeps a small upload in ConfigMaps, so that Kubernetes deletes them after the last job that uses it.

The jobs own an empty head, and the head owns the chunks. Were each job an owner of each chunk, etcd would keep
another copy of the whole upload for every job that came or went.
"""

import contextlib

from drover.errors import Conflict, Forbidden, NotFound
from drover.kinds.table import kind_of
from drover.kube.client import Client, Patch, Selection, decode
from drover.objects.meta import Json, Named, OwnerReference
from drover.objects.resources import CONFIG_MAPS
from drover.objects.uploads import CHUNK_BYTES, CHUNK_KEY, SIZE_LABEL, Chunk, Upload, write_chunk

_TRIES = 10


async def is_stored(client: Client, namespace: str, upload: Upload) -> bool:
    chunks = await client.list(CONFIG_MAPS, Selection(namespace, labels=SIZE_LABEL, metadata_only=True), into=Named)
    return {chunk.metadata.name for chunk in chunks}.issuperset(upload.chunk_names)


async def read_stored(client: Client, namespace: str, upload: Upload) -> bytes:
    chunks = [await client.get(CONFIG_MAPS, name, namespace=namespace, into=Chunk) for name in upload.chunk_names]
    return b"".join(chunk.binary_data.get(CHUNK_KEY, b"") for chunk in chunks)


async def store(client: Client, namespace: str, upload: Upload, content: bytes, jobs: list[OwnerReference]) -> None:
    """The jobs exist first. So nothing is ever without an owner, whenever this process dies."""
    for _ in range(_TRIES):
        with contextlib.suppress(Conflict, NotFound):
            head = await _join(client, namespace, upload.head_name, jobs)
            for index, name in enumerate(upload.chunk_names):
                piece = content[index * CHUNK_BYTES : (index + 1) * CHUNK_BYTES]
                await _store_chunk(client, namespace, name, piece, head)
            # If another submit made the head anew meanwhile, these chunks would go with the old one.
            if (await client.get(CONFIG_MAPS, head.name, namespace=namespace, into=Named)).metadata.uid == head.uid:
                return
    raise Conflict(f"ConfigMap {upload.head_name} keeps changing, so the code cannot be stored.", "Try again.")


async def _join(client: Client, namespace: str, name: str, jobs: list[OwnerReference]) -> OwnerReference:
    """Makes the jobs owners of the head, and returns a reference to that.

    If its other owners are all gone, the garbage collector may already have decided to delete it. That deletion
    names the head's UID, so the head is made anew under another.
    """
    owners, head, joining = jobs, None, {job.uid for job in jobs}
    with contextlib.suppress(NotFound):
        joined = {"metadata": {"ownerReferences": _written(owners)}}
        answer = await client.patch(CONFIG_MAPS, name, joined, namespace=namespace, how=Patch.STRATEGIC)
        found = decode(answer, Named).metadata
        owners = found.owner_references
        if await _any_exists(client, namespace, [owner for owner in owners if owner.uid not in joining]):
            head = found
        else:
            await client.delete(CONFIG_MAPS, name, namespace=namespace, uid=found.uid, version=found.resource_version)
    if head is None:
        body = {"metadata": {"name": name, "ownerReferences": _written(owners)}}
        head = decode(await client.create(CONFIG_MAPS, body, namespace=namespace), Named).metadata
    return OwnerReference(api_version=CONFIG_MAPS.api_version, kind=CONFIG_MAPS.kind, name=name, uid=head.uid)


async def _store_chunk(client: Client, namespace: str, name: str, content: bytes, head: OwnerReference) -> None:
    with contextlib.suppress(NotFound):
        found = await client.get(CONFIG_MAPS, name, namespace=namespace, into=Chunk)
        if found.metadata.owner_references == [head] and found.binary_data.get(CHUNK_KEY) == content:
            return
        await client.delete(CONFIG_MAPS, name, namespace=namespace, uid=found.metadata.uid)
    await client.create(CONFIG_MAPS, write_chunk(name, content, _written([head])), namespace=namespace)


def _written(owners: list[OwnerReference]) -> list[Json]:
    return [{"apiVersion": o.api_version, "kind": o.kind, "name": o.name, "uid": o.uid} for o in owners]


async def _any_exists(client: Client, namespace: str, owners: list[OwnerReference]) -> bool:
    for owner in owners:
        if (kind := kind_of(owner.api_version, owner.kind)) is None:
            continue
        with contextlib.suppress(NotFound, Forbidden):
            job = (await client.get(kind.resource, owner.name, namespace=namespace, into=Named)).metadata
            if job.uid == owner.uid and job.deletion_timestamp is None:
                return True
    return False
