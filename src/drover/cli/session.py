"""What the job commands share: an open SDK client."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any

import click

from drover.cli.completing import CLUSTER
from drover.cli.flags import cluster_options
from drover.sdk import AsyncClient


def with_client(action: Callable[..., Awaitable[int | None]]) -> Callable[..., None]:
    """Makes a command of an async function whose first argument is the client. What it returns is the exit code."""

    @cluster_options
    @functools.wraps(action)
    def command(**flags: Any) -> None:
        ctx = click.get_current_context()

        async def run() -> int | None:
            async with AsyncClient(**ctx.meta.get(CLUSTER, {})) as client:
                return await action(client, **flags)

        ctx.exit(asyncio.run(run()) or 0)

    return command
