"""What the job commands share: an open SDK client."""

import asyncio
import functools
import gc
from collections.abc import Awaitable, Callable
from typing import Any

import click

from drover.cli.completing import CLUSTER
from drover.cli.flags import cluster_options
from drover.sdk import AsyncClient

_OBJECTS_BETWEEN_COLLECTIONS = 500_000  # A long list is many objects and no garbage.


def with_client(action: Callable[..., Awaitable[int | None]]) -> Callable[..., None]:
    """Makes a command of an async function whose first argument is the client. What it returns is the exit code."""

    @cluster_options
    @functools.wraps(action)
    def command(**flags: Any) -> None:
        run_with_client(functools.partial(action, **flags))

    return command


def run_with_client(action: Callable[[AsyncClient], Awaitable[int | None]]) -> None:
    """For a command that has `cluster_options`, and does not always need a cluster."""
    ctx = click.get_current_context()

    async def run() -> int | None:
        async with AsyncClient(**ctx.meta.get(CLUSTER, {})) as client:
            return await action(client)

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    ctx.exit(asyncio.run(run()) or 0)
