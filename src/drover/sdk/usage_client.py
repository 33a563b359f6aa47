"""The client's methods for card-hours. They take the right to view the namespace, or all of them."""

from collections.abc import Sequence
from datetime import date

from drover import sdk
from drover.kube.client import Client as KubeClient


class UsageMethods:
    _kube: KubeClient
    namespace: str

    async def card_hours(
        self,
        *,
        since: str | date | None = None,
        until: str | date | None = None,
        by: str | Sequence[str] = ("user", "queue"),
        user: str | None = None,
        queue: str | None = None,
        all_namespaces: bool = False,
    ) -> "sdk.CardHours":
        """Held, used and idle, and the waits, from the first day of `since` to the last of `until`, in UTC.

        By default that is the last 30 days. `by` is any of user, queue, namespace, model, day, week and month.
        """
        question = sdk.card_hours.ask(since, until, by, user, queue)
        return await sdk.card_hours.read_card_hours(self._kube, None if all_namespaces else self.namespace, question)

    async def idle(self, *, all_namespaces: bool = False) -> "list[sdk.IdleInfo]":
        """The jobs and other pods that hold cards which are flagged as idle now."""
        return await sdk.idle.list_idle(self._kube, None if all_namespaces else self.namespace)
