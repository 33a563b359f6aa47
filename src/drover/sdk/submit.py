"""Creates the jobs in a manifest, and whatever else stands beside them: all of it, or nothing."""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterator, Sequence

import msgspec

from drover.errors import DroverError, Forbidden, InvalidInput, NotFound
from drover.kube.client import Client, Patch, decode
from drover.kube.discovery import discover
from drover.kube.errors import AlreadyExists, NotServed
from drover.objects.jobs import JobObject
from drover.objects.meta import Named
from drover.objects.resources import Resource
from drover.sdk.intake import Item, not_a_job
from drover.sdk.jobs import Found, JobInfo, describe, not_installed
from drover.sdk.neighbours import check_neighbours, name_taken
from drover.sdk.pod_security import fit_to_pod_security
from drover.sdk.references import check_references
from drover.sdk.rendering import split_off_uploads
from drover.sdk.templates import judge_template
from drover.sdk.uploads import Uploader

_DRY_RUN = {"dryRun": "All"}


async def submit(client: Client, items: Sequence[Item], *, server: bool = False) -> list[JobInfo]:
    items, carried = split_off_uploads(items)
    resources = await _rehearse(client, items)

    jobs: list[JobInfo] = []
    async with contextlib.AsyncExitStack() as undo:
        uploader = Uploader(client, undo, carried, server=server)
        uploads = [await uploader.prepare(item.local_code, item.annotations, item.namespace) for item in items]
        for item, resource, sent in zip(items, resources, uploads, strict=True):
            item.annotations.update(sent.annotations)
            with _located(item):
                answer = await _create_undoably(client, item, resource, undo)
            if answer is None:
                with _located(item):
                    await _patch_undoably(client, item, resource, undo)
                continue
            if item.kind is not None:
                await uploader.attach(sent, resource.api_version, resource.kind, decode(answer, Named))
                made = describe(Found(item.kind, decode(answer, JobObject)))
                jobs.append(msgspec.structs.replace(made, warnings=list(dict.fromkeys(item.warnings))))
        await uploader.finish()
        undo.pop_all()
    return jobs


async def check(client: Client, items: Sequence[Item]) -> list[str]:
    """All that comes before the first write. Returns the warnings."""
    items, carried = split_off_uploads(items)
    await _rehearse(client, items)
    uploader = Uploader(client, contextlib.AsyncExitStack(), carried)
    for path in {item.local_code for item in items if item.local_code}:
        await uploader.try_packing(path)
    return list(dict.fromkeys(warning for item in items for warning in item.warnings))


async def _rehearse(client: Client, items: Sequence[Item]) -> list[Resource]:
    """Lets the API server judge each object, and each role's pod, before anything is made. Gives their resources."""
    await check_neighbours(client, items)
    await fit_to_pod_security(client, items)
    resources = [await resource_of(client, item) for item in items]
    coming = {item.name for item in items if item.body["kind"] == "Namespace"}
    for item, resource in zip(items, resources, strict=True):
        if not item.first or (item.namespace in coming and resource.namespaced):
            continue
        await check_references(client, item)
        with _located(item):
            await _create(client, item, resource, _DRY_RUN)
        for role in item.job.roles.values() if item.job else ():
            item.warnings.extend(await judge_template(client, item.document, role, item.namespace))
    return resources


async def resource_of(client: Client, item: Item) -> Resource:
    if item.kind is not None and item.body["apiVersion"] == item.kind.resource.api_version:
        return item.kind.resource
    resource = await discover(client, item.body["apiVersion"], item.body["kind"])
    if resource is None:
        raise not_a_job(item)
    return resource


async def _create_undoably(
    client: Client, item: Item, resource: Resource, undo: contextlib.AsyncExitStack
) -> bytes | None:
    """An interrupt cannot recall a request that is on its way, so the undoing waits for the answer."""
    creation = asyncio.ensure_future(_create(client, item, resource, {}))
    undo.push_async_callback(_remove, client, resource, creation)
    return await asyncio.shield(creation)


async def _create(client: Client, item: Item, resource: Resource, params: dict[str, str]) -> bytes | None:
    """None for something beside the jobs that exists already: several jobs may share a ConfigMap or a claim."""
    try:
        return await client.create(
            resource, item.body, namespace=item.namespace, params=params | {"fieldValidation": "Strict"}
        )
    except AlreadyExists:
        if item.kind is None:
            return None
        raise name_taken(resource.kind, item.name, item.namespace) from None
    except NotServed:
        raise not_installed(resource.kind) from None
    except NotFound:
        raise NotFound(
            f"There is no namespace {item.namespace}.", f"Create it first: kubectl create namespace {item.namespace}"
        ) from None


async def _patch_undoably(client: Client, item: Item, resource: Resource, undo: contextlib.AsyncExitStack) -> None:
    async def restore() -> None:
        with contextlib.suppress(DroverError):  # Conflict, if someone else has changed it since.
            await client.replace(resource, item.name, before, namespace=item.namespace)

    before = await client.get(resource, item.name, namespace=item.namespace, into=dict)
    answer = await client.patch(resource, item.name, item.body, namespace=item.namespace, how=Patch.MERGE)
    before["metadata"]["resourceVersion"] = decode(answer, Named).metadata.resource_version
    undo.push_async_callback(restore)


@contextlib.contextmanager
def _located(item: Item) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, Forbidden) as error:
        raise type(error)(f"{item.document.where()}: {error.message}", error.hint) from None


async def _remove(client: Client, resource: Resource, creation: Awaitable[bytes | None]) -> None:
    with contextlib.suppress(DroverError):
        if (answer := await creation) is not None:
            made = decode(answer, Named).metadata
            await client.delete(resource, made.name, namespace=made.namespace, uid=made.uid)
