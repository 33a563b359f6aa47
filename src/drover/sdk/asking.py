"""Puts a question to the scheduler, and takes it away again."""

import asyncio
import contextlib

import msgspec

from drover.errors import DroverError, TimedOut
from drover.kube.client import Client, Selection, decode
from drover.kube.errors import NotServed
from drover.objects.meta import Meta, Named, Wire
from drover.objects.queries import QuerySpec, QueryStatus
from drover.objects.resources import QUERIES
from drover.sdk.jobs import not_installed

PATIENCE_SECONDS = 20.0  # Longer than a change of leader takes.


class _Answer(Wire):
    status: QueryStatus = msgspec.field(default_factory=QueryStatus)


async def ask(client: Client, namespace: str, question: QuerySpec, timeout: float) -> QueryStatus:
    """The answer has an outlook or an error."""
    head = {"apiVersion": QUERIES.api_version, "kind": QUERIES.kind, "metadata": {"generateName": "query-"}}
    try:
        made = decode(await client.create(QUERIES, {**head, "spec": question}, namespace=namespace), Named).metadata
    except NotServed:
        raise not_installed("questions to the scheduler") from None
    try:
        async with asyncio.timeout(timeout):
            return await _answer(client, made)
    except TimeoutError:
        hint = "An administrator can see whether it runs: kubectl get deployment -n drover-system drover-scheduler"
        raise TimedOut(f"Drover's scheduler did not answer within {timeout:g} s.", hint) from None
    finally:
        with contextlib.suppress(DroverError):  # The scheduler deletes what is left.
            await client.delete(QUERIES, made.name, namespace=namespace)


async def _answer(client: Client, query: Meta) -> QueryStatus:
    one = Selection(query.namespace, fields=f"metadata.name={query.name}")
    while True:
        async with contextlib.aclosing(client.watch(QUERIES, one, after=query.resource_version)) as events:
            async for event in events:
                status = decode(event.object, _Answer).status
                if status.outlook or status.error:
                    return status
