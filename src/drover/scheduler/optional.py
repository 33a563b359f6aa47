"""Watches of resources that a cluster need not have, or need not let the scheduler read."""

import asyncio
from typing import Any

from drover.errors import DroverError, Unreachable
from drover.kube.cache import LONGEST_PAUSE_SECONDS, Cache
from drover.logs import Logger

_RETRY_SECONDS = 60

log = Logger(__name__)


async def start_optional(cache: Cache[Any], what: str, tasks: asyncio.TaskGroup) -> None:
    """Return once it has been listed, or the server has refused that."""
    if refusal := await _list(cache):
        log.info(f"going on without {what}", why=refusal.message)
    tasks.create_task(_follow(cache))


async def _follow(cache: Cache[Any]) -> None:
    while not cache.synced.is_set():
        await asyncio.sleep(_RETRY_SECONDS)
        await _list(cache)
    await cache.run()


async def _list(cache: Cache[Any]) -> DroverError | None:
    while True:
        try:
            await cache.refresh()
        except Unreachable:
            await asyncio.sleep(LONGEST_PAUSE_SECONDS)
        except DroverError as error:
            return error
        else:
            return None
