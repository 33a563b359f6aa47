"""Publishes how much of the cluster's budget uploads take. A user sees one namespace, and so cannot add it up."""

import asyncio

from drover.errors import DroverError
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.logs import Logger
from drover.objects.installation import PUBLIC_NAMESPACE
from drover.objects.meta import Named
from drover.objects.resources import CONFIG_MAPS
from drover.objects.uploads import SETTINGS_NAME, SIZE_LABEL, USED_KEY, Settings, chunk_size

PAUSE_SECONDS = 1.0

log = Logger(__name__)


async def publish_use(client: Client) -> None:
    changed = asyncio.Event()
    all_chunks = Selection(labels=SIZE_LABEL, metadata_only=True)
    chunks = Cache(client, CONFIG_MAPS, all_chunks, into=Named, on_change=lambda old, new: changed.set())
    by_name = Selection(PUBLIC_NAMESPACE, fields=f"metadata.name={SETTINGS_NAME}")
    settings = Cache(client, CONFIG_MAPS, by_name, into=Settings, on_change=lambda old, new: changed.set())
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(chunks.run())
        tasks.create_task(settings.run())
        await chunks.synced.wait()
        while await changed.wait():
            changed.clear()
            used = str(sum(chunk_size(chunk.metadata) for chunk in chunks.values()))
            if (found := settings.get(SETTINGS_NAME, PUBLIC_NAMESPACE)) and found.data.get(USED_KEY) != used:
                try:
                    await client.patch(
                        CONFIG_MAPS, SETTINGS_NAME, {"data": {USED_KEY: used}}, namespace=PUBLIC_NAMESPACE
                    )
                except DroverError as error:
                    log.warning("cannot publish the size of uploads", error=error.message)
                    changed.set()
            await asyncio.sleep(PAUSE_SECONDS)
