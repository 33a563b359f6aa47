"""Answers `PreStartContainer`: the last check, each time that a container with cards is about to start."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from drover.agent.changes import Changes
from drover.agent.choose import can_hold
from drover.agent.equipment import Equipment
from drover.agent.inventory import Inventory
from drover.agent.kubelet.checkpoint import Allocation, read_checkpoint
from drover.agent.ledger import Ledger
from drover.agent.nodepods import NodePods
from drover.agent.pods import Pod
from drover.agent.processes import is_leftover
from drover.agent.stamp import cards_given, is_misdelivered, is_stamped
from drover.agent.tenure import Tenure
from drover.agent.vendor import Host
from drover.errors import Conflict, DroverError, NotFound, TimedOut
from drover.kube.events import Recorder
from drover.objects.resources import PODS

WAIT_SECONDS = 25.0  # The kubelet waits 30, and asks again after a refusal.
_POLL_SECONDS = 0.25  # The driver announces nothing when a process leaves a card.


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
        checkpoint = read_checkpoint(self.plugin_folder)
        # There are several when a container reuses the IDs of an init container.
        allocations = [each for each in checkpoint if each.resource == resource and each.device_ids == set(device_ids)]
        if not allocations:
            raise NotFound(f"The kubelet's checkpoint does not say which container has {', '.join(device_ids)}.")
        for allocation in filter(is_misdelivered, allocations):
            await self._delete_pod(allocation)
        ours = [each for each in allocations if is_stamped(each) and _stands_for_its_container(each, checkpoint)]
        if not ours:
            return
        pods = await self.pods.fresh()
        for uid in {allocation.pod_uid for allocation in ours}:
            await self._wait_for_room(uid, pods)
        for allocation in ours:
            await self._prepare(allocation, pods[allocation.pod_uid])

    async def _delete_pod(self, allocation: Allocation) -> None:
        """The kubelet would replay the wrong answer for ever, so the only way on is a new pod."""
        message = f"Container {allocation.container} was given the cards of another, so its pod is being deleted."
        if pod := (await self.pods.fresh()).get(allocation.pod_uid):
            self.events.record(PODS, pod.metadata, "WrongCards", message, "Warning")
            await self.pods.delete(pod)
        raise Conflict(message)

    async def _prepare(self, allocation: Allocation, pod: Pod) -> None:
        """The answer may date from before a reboot, since which device nodes may have come to mean other cards."""
        assignment = self.ledger.pods.get(pod.uid, {})
        given, then = cards_given(allocation), allocation.access
        grants = [grant for grant in assignment.get(allocation.container, ()) if grant.id in given]
        if len(grants) == len(given) and {card.id for card in self.inventory.cards}.issuperset(given):
            await self.equipment.prepare(pod, allocation.container, grants)
            now = self.equipment.access(pod, allocation.container, grants)
            sources = (*then.files.values(), *then.devices.values())
            if then.devices.keys() <= now.devices.keys() and all(self.host.path(path).exists() for path in sources):
                if missing := self.equipment.missing_annotations(pod, assignment):
                    await self.pods.annotate(pod, missing)
                self.tenure.note_start(pod.uid)
                return
        raise DroverError("The node's cards or driver have changed since the pod arrived.", "Create it again.")

    async def _wait_for_room(self, uid: str, pods: Mapping[str, Pod]) -> None:
        obstacle: str | None = "The card's driver does not answer."
        told = False
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                while (change := self.changes.next()) and (obstacle := await self._obstacle(uid, pods)):
                    if not told:
                        self.events.record(PODS, pods[uid].metadata, "WaitingForCard", obstacle)
                        told = True
                    await change.wait(_POLL_SECONDS)
        except TimeoutError:
            raise TimedOut(f"{obstacle} The container starts once that is over.") from None

    async def _obstacle(self, uid: str, pods: Mapping[str, Pod]) -> str | None:
        """The kubelet hands on the cards of a pod that was deleted by force while its processes still run."""
        if uid not in pods or not self.tenure.holds(uid):
            raise NotFound("The pod has ended or was deleted, so it no longer has cards.")
        live = {other for other, pod in {**self.tenure.pods, **pods}.items() if pod.live}
        uses = self.ledger.uses
        for card in (card for card in self.inventory.cards if card.id in uses[uid]):
            loads = {other: use[card.id] for other, use in uses.items() if card.id in use}
            gone = [other for other in loads if other not in pods or not pods[other].live]
            if gone and not can_hold(card, loads.values()):
                # Only by its UID, since it may be another tenant's.
                return f"A deleted pod still runs on card {card.index}. Its UID is {gone[0]}."
            if loads[uid].whole:
                vendor = self.inventory.vendor_of(card)
                for process in await self.inventory.ask(vendor, vendor.processes, card):
                    if is_leftover(self.host, process.pid, live):
                        return f"Process {process.pid}, of a pod that has ended, is still on card {card.index}."
        return None


def _stands_for_its_container(allocation: Allocation, checkpoint: Sequence[Allocation]) -> bool:
    """The kubelet calls for each resource that a share is spelt in. Their answers are equal, so one is checked."""
    return not any(
        (other.pod_uid, other.container) == (allocation.pod_uid, allocation.container)
        and other.resource < allocation.resource
        and other.access.env == allocation.access.env
        for other in checkpoint
    )
