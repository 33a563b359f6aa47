"""The client's methods for queues. Anyone may read them; changing them takes an administrator's rights."""

from collections.abc import Sequence
from typing import Unpack

from drover.kube.client import Client as KubeClient
from drover.sdk.links import People
from drover.sdk.queue_settings import QueueSettings
from drover.sdk.queues import QueueInfo, create_queue, delete_queue, list_queues, relink, set_queue


class QueueMethods:
    _kube: KubeClient
    namespace: str

    async def queues(self) -> list[QueueInfo]:
        """Each parent comes before its children."""
        return await list_queues(self._kube)

    async def queue(self, name: str) -> QueueInfo:
        return (await list_queues(self._kube, name))[0]

    async def create_queue(
        self,
        name: str,
        *,
        users: Sequence[str] = (),
        groups: Sequence[str] = (),
        service_accounts: Sequence[str] = (),
        **settings: Unpack[QueueSettings],
    ) -> QueueInfo:
        """Such as `create_queue("vision", deserved={"a100": 8}, groups=["vision-team"])`."""
        subjects = People(users, groups, service_accounts).subjects(self.namespace)
        return await create_queue(self._kube, name, settings, subjects)

    async def set_queue(self, name: str, **settings: Unpack[QueueSettings]) -> QueueInfo:
        """What is not named stays, in a quota too, and None takes it away."""
        return await set_queue(self._kube, name, settings)

    async def delete_queue(self, name: str, *, force: bool = False) -> QueueInfo:
        """With `force`, even if it has work."""
        return await delete_queue(self._kube, name, force=force)

    async def link(
        self, queue: str, *, users: Sequence[str] = (), groups: Sequence[str] = (), service_accounts: Sequence[str] = ()
    ) -> QueueInfo:
        """A service account is `NAMESPACE/NAME`. The group of everyone is `system:authenticated`."""
        subjects = People(users, groups, service_accounts).subjects(self.namespace)
        return await relink(self._kube, queue, subjects, linked=True)

    async def unlink(
        self, queue: str, *, users: Sequence[str] = (), groups: Sequence[str] = (), service_accounts: Sequence[str] = ()
    ) -> QueueInfo:
        """If one of them is not linked, none is unlinked."""
        subjects = People(users, groups, service_accounts).subjects(self.namespace)
        return await relink(self._kube, queue, subjects, linked=False)
