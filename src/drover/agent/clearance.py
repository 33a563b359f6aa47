"""Answers `PreStartContainer`: the last check, each time that a container with cards is about to start."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from drover.agent.changes import Changes
from drover.agent.equipment import Equipment
from drover.agent.inventory import Inventory
from drover.agent.kubelet.checkpoint import Allocation, read_checkpoint
from drover.agent.ledger import Ledger
from drover.agent.nodepods import NodePods
from drover.agent.stamp import cards_given, is_misdelivered, is_stamped
from drover.agent.tenure import Tenure
from drover.agent.vendor import Host
from drover.errors import Conflict, DroverError, NotFound, TimedOut
from drover.kube.events import Recorder
from drover.model.cards import card_ids
from drover.objects.resources import PODS

WAIT_SECONDS = 25.0  # The kubelet waits 30, and asks again after a refusal.


@dataclass(frozen=True)
class Clearance:
    host: Host
    inventory: Inventory
    equipment: Equipment
    ledger: Ledger
    tenure: Tenure
    pods: NodePods
    plugin_folder: Path
    events: Recorder
    changes: Changes

    async def pre_start(self, resource: str, device_ids: Sequence[str]) -> None:
        # There are several when a container reuses the IDs of an init container.
        allocations = [
            allocation
            for allocation in read_checkpoint(self.plugin_folder)
            if allocation.resource == resource and allocation.device_ids == frozenset(device_ids)
        ]
        if not allocations:
            raise NotFound(f"The kubelet's checkpoint does not say which container has {', '.join(device_ids)}.")
        for allocation in filter(is_misdelivered, allocations):
            await self._delete_pod(allocation)
        ours = list(filter(is_stamped, allocations))
        for allocation in ours:
            await self._prepare(allocation)
        for uid in {allocation.pod_uid for allocation in ours}:
            await self._wait_for_sole_hold(uid)

    async def _delete_pod(self, allocation: Allocation) -> None:
        """The kubelet would replay the wrong answer for ever, so the only way on is a new pod."""
        message = f"Container {allocation.container} was given the cards of another, so its pod is being deleted."
        if pod := (await self.pods.fresh()).get(allocation.pod_uid):
            self.events.record(PODS, pod.metadata, "WrongCards", message, "Warning")
            await self.pods.delete(pod)
        raise Conflict(message)

    async def _prepare(self, allocation: Allocation) -> None:
        """The answer may date from before a reboot, since which device nodes may have come to mean other cards."""
        pod = (await self.pods.fresh()).get(allocation.pod_uid)
        if pod is None or pod.uid not in self.ledger.pods:
            raise NotFound("The pod has ended or was deleted, so it no longer has cards.")
        given, then = cards_given(allocation), allocation.access
        grants = [grant for grant in self.ledger.pods[pod.uid].get(allocation.container, ()) if grant.id in given]
        if len(grants) == len(given) and {card.id for card in self.inventory.cards}.issuperset(given):
            await self.equipment.prepare(pod, allocation.container, grants)
            now = self.equipment.access(pod, allocation.container, grants)
            sources = (*then.files.values(), *then.devices.values())
            if then.devices.keys() <= now.devices.keys() and all(self.host.path(path).exists() for path in sources):
                return
        raise DroverError("The node's cards or driver have changed since the pod arrived.", "Create it again.")

    async def _wait_for_sole_hold(self, uid: str) -> None:
        """The kubelet hands on the cards of a pod that was deleted by force while its processes still run."""
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                while (change := self.changes.next()) and self._shares_a_card(uid):
                    await change.wait()
        except TimeoutError:
            raise TimedOut("A deleted pod still runs on this pod's cards. It starts once that has exited.") from None
        self.tenure.note_start(uid)

    def _shares_a_card(self, uid: str) -> bool:
        if not self.tenure.holds(uid):
            raise NotFound("The pod has ended or was deleted, so it no longer has cards.")
        holders = self.ledger.holders()
        return any(holders[card] != [uid] for card in card_ids(self.ledger.pods[uid]))
