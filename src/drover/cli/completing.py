"""Completes names from the live cluster. A shell is waiting, so whatever goes wrong, there is just no answer."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import click

from drover.errors import DroverError

if TYPE_CHECKING:
    from drover.sdk import AsyncClient

CLUSTER = "drover.cluster"
"""The key in `Context.meta` of the flags that choose a cluster, wherever on the line they stood."""

_PATIENCE_SECONDS = 3

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _live(read: Callable[["AsyncClient", click.Context], Awaitable[list[str]]]) -> Completer:
    def complete(ctx: click.Context, param: click.Parameter, begun: str) -> list[str]:
        import asyncio

        from drover.sdk import AsyncClient

        async def names() -> list[str]:
            async with asyncio.timeout(_PATIENCE_SECONDS), AsyncClient(**ctx.meta.get(CLUSTER, {})) as client:
                return await read(client, ctx)

        try:
            return [name for name in asyncio.run(names()) if name.startswith(begun)]
        except (DroverError, TimeoutError):
            return []

    return complete


complete_jobs = _live(lambda client, ctx: client.names("jobs"))
complete_queues = _live(lambda client, ctx: client.names("queues"))
complete_nodes = _live(lambda client, ctx: client.names("nodes"))
complete_namespaces = _live(lambda client, ctx: client.names("namespaces"))


@_live
async def complete_replicas(client: "AsyncClient", ctx: click.Context) -> list[str]:
    name = ctx.params.get("name") or next(iter(ctx.args), None)  # An unfinished flag leaves the arguments unparsed.
    return [replica.name for replica in (await client.get(name)).replicas] if isinstance(name, str) else []
