"""The client's methods for nodes: their cards' faults, cordons, drains and quarantine."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from drover import sdk
from drover.kube.client import Client as KubeClient
from drover.objects.duration import seconds_in

if TYPE_CHECKING:
    from drover.sdk import deadlines, quarantine  # noqa: F401 - so that a checker finds them


class NodeMethods:
    _kube: KubeClient
    namespace: str

    async def nodes(self) -> list[sdk.NodeInfo]:
        return await sdk.nodes.list_nodes(self._kube, self.namespace)

    async def faults(self, node: str | None = None, *, ended: bool = False) -> list[sdk.FaultInfo]:
        """Those that stand on the cards of one node, or of all. With `ended`, also the latest that have."""
        return await sdk.health.list_faults(self._kube, node, ended=ended)

    async def cordon_card(self, node: str, *cards: int | str, reason: str = "") -> list[int]:
        """Give the cards with these indices or IDs to no new pod. Returns their indices once that holds."""
        return await sdk.health.order_cards(self._kube, node, cards, cordon=True, reason=reason)

    async def uncordon_card(self, node: str, *cards: int | str) -> list[int]:
        """Lift their cordon, and forget their faults. Those that the driver still shows come back."""
        return await sdk.health.order_cards(self._kube, node, cards, cordon=False)

    async def drain(self, *nodes: str, by: str | datetime | timedelta, reason: str = "") -> list[sdk.DrainInfo]:
        """Have them empty by a time such as `now`, `2h` or `18:00`. One that names no zone is in this machine's."""
        return await sdk.drains.drain(self._kube, nodes, sdk.deadlines.read_deadline(by, datetime.now(UTC)), reason)

    async def undrain(self, *nodes: str) -> list[str]:
        """Call their drains off, or put them back in service afterwards. Returns those that had one."""
        return await sdk.drains.undrain(self._kube, nodes)

    async def drains(self, *nodes: str) -> list[sdk.DrainInfo]:
        """Of those nodes, or of all."""
        return await sdk.drains.list_drains(self._kube, nodes)

    async def wait_drained(self, *nodes: str, timeout: str | float | None = None) -> list[sdk.DrainInfo]:
        """Until their time has come and they are empty. Conflict if a drain is called off meanwhile."""
        patience = None if timeout is None else seconds_in("timeout", timeout)
        return await sdk.drains.wait_drained(self._kube, nodes, patience)

    async def release(self, *nodes: str) -> list[str]:
        """End the quarantine of these nodes, which `nodes` shows. Returns those that were in one."""
        return await sdk.quarantine.release(self._kube, nodes)
