"""Keeps the node's NodeCards equal to what the agent knows, and writes it only when it differs."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from drover.agent.changes import Changes
from drover.errors import Conflict, DroverError
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.logs import Logger
from drover.objects import nodecards
from drover.objects.meta import Meta, Named, OwnerReference
from drover.objects.resources import NODE_CARDS, NODES

_PAUSE_SECONDS = 0.1  # After a write, so that a burst of pods makes few.
_RETRY_SECONDS = 2.0

log = Logger(__name__)


class Publisher:
    def __init__(self, client: Client, node: str, status: Callable[[], nodecards.Inventory], changes: Changes) -> None:
        self._client = client
        self._node = node
        self._status = status
        self._changes = changes
        self._cache = Cache(
            client,
            NODE_CARDS,
            Selection(fields=f"metadata.name={node}"),
            into=nodecards.NodeCards,
            on_change=lambda old, new: changes.announce(),
        )

    @property
    def cards_are_published(self) -> bool:
        published = self._cache.get(self._node)
        cards = published.status.cards if published else []
        return self._cache.synced.is_set() and cards == self._status().cards

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._cache.run())
            await self._cache.synced.wait()
            await self._publish_changes()

    async def _publish_changes(self) -> NoReturn:
        while True:
            change = self._changes.next()
            try:
                if await self._publish():
                    await asyncio.sleep(_PAUSE_SECONDS)
            except DroverError as error:
                report = log.debug if isinstance(error, Conflict) else log.warning  # The watch lags, and catches up.
                report("cannot publish the node's cards", error=error.message)
                await change.wait(_RETRY_SECONDS)
            else:
                await change.wait()

    async def _publish(self) -> bool:
        """A node that never had cards gets no object."""
        status = self._status()
        published = self._cache.get(self._node)
        if published.status == status if published else not (status.cards or status.notes):
            return False
        body = {"apiVersion": NODE_CARDS.api_version, "kind": NODE_CARDS.kind, "status": status}
        if published:
            await self._client.replace(NODE_CARDS, self._node, {**body, "metadata": published.metadata})
        else:
            await self._client.create(NODE_CARDS, {**body, "metadata": await self._owned_by_node()})
        return True

    async def _owned_by_node(self) -> Meta:
        uid = (await self._client.get(NODES, self._node, into=Named)).metadata.uid
        owner = OwnerReference(api_version=NODES.api_version, kind=NODES.kind, name=self._node, uid=uid)
        return Meta(name=self._node, owner_references=[owner])
