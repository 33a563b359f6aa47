"""Other device plugins that serve the same cards. The agent gives way to them.

They are known by their sockets, and by what the kubelet's checkpoint has of their device lists. To ask one for its
list would take health reports away from the kubelet: NVIDIA's plugin sends each to only one listener.
"""

import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple, NoReturn

from drover.agent.inventory import Inventory
from drover.agent.kubelet.checkpoint import read_checkpoint, read_registered
from drover.agent.kubelet.folder import Folder
from drover.agent.kubelet.plugin import SLOT_PREFIX
from drover.agent.pods import Pod
from drover.errors import DroverError
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.cards import Card
from drover.objects.resources import NODES
from drover.objects.spellings import spelling

ABSENCE_SECONDS = 30.0  # Before one counts as removed. It may only be restarting, or the kubelet may.
_POLL_SECONDS = 2.0

log = Logger(__name__)


class Neighbour(NamedTuple):
    vendor: str
    resource: str
    sharing: bool  # Or else it hands out whole cards, under IDs that tell which.

    @property
    def note(self) -> str:
        if self.sharing:
            return f"Another device plugin shares the {self.vendor} cards, as {self.resource}, so Drover stands aside."
        return f"The vendor's device plugin serves {self.resource}, so Drover leaves that name to it."


def in_checkpoint(registered: Mapping[str, Collection[str]], by_device_id: Mapping[str, Card]) -> Iterator[Neighbour]:
    vendors = {card.resource: card.vendor for card in by_device_id.values()}
    for resource, ids in registered.items():
        first = min(ids, default=SLOT_PREFIX)
        if first.startswith(SLOT_PREFIX):
            continue
        if resource in vendors and not by_device_id.keys().isdisjoint(ids):
            yield Neighbour(vendors[resource], resource, sharing=False)
        elif (found := spelling(resource)) and found.pool in vendors:
            yield Neighbour(vendors[found.pool], resource, sharing=True)
        elif card := next((c for id_, c in by_device_id.items() if re.match(rf"{re.escape(id_)}\W", first)), None):
            yield Neighbour(card.vendor, resource, sharing=True)


class Neighbours:
    def __init__(self, inventory: Inventory, folder: Folder, events: Recorder) -> None:
        self._inventory = inventory
        self._folder = folder
        self._events = events
        self._seen_at: dict[Neighbour, float] = {}
        self._present: set[Neighbour] = set()

    @property
    def notes(self) -> list[str]:
        aside = {each.vendor for each in self._present if each.sharing}
        return sorted(each.note for each in self._present if each.sharing or each.vendor not in aside)

    async def run(self, pods: Callable[[], Mapping[str, Pod]]) -> NoReturn:
        while True:
            change = self._folder.files.next()
            try:
                self.look(time.monotonic(), pods())
            except DroverError as error:
                log.warning("cannot look for other device plugins", error=error.message)
            await change.wait(_POLL_SECONDS if self._present else None)

    def look(self, now: float, pods: Mapping[str, Pod], *, starting: bool = False) -> None:
        """At the start, one that the checkpoint remembers is given time to come back: the node may have rebooted."""
        inventory, sockets = self._inventory, self._folder.other_plugins()
        seen = {
            Neighbour(card.vendor, card.resource, sharing=False)
            for card in inventory.found
            if not sockets.isdisjoint(inventory.vendor_of(card).plugin_sockets(card.resource))
        }
        if sockets or starting:
            seen.update(in_checkpoint(read_registered(self._folder.path), inventory.by_device_id()))
        if starting or self._present:
            seen.update(self._with_tenants(pods))
        self._seen_at.update(dict.fromkeys(seen, now))
        present = {each for each, seen_at in self._seen_at.items() if now - seen_at < ABSENCE_SECONDS}
        if present == self._present:
            return
        before, self._present = self.notes, present
        inventory.leave_to_others(
            frozenset(each.vendor for each in present if each.sharing),
            frozenset(each.resource for each in present if not each.sharing),
        )
        for note in (note for note in self.notes if note not in before):
            log.warning("another device plugin serves this node", what=note)
            self._events.record(NODES, inventory.node, "OtherDevicePlugin", note, "Warning")

    def _with_tenants(self, pods: Mapping[str, Pod]) -> Iterator[Neighbour]:
        """A plugin that shared counts as there until its pods have ended, since what they hold cannot be told."""
        by_device_id = self._inventory.by_device_id()
        for each in read_checkpoint(self._folder.path):
            if each.pod_uid in pods and pods[each.pod_uid].live:
                yield from (
                    found for found in in_checkpoint({each.resource: each.device_ids}, by_device_id) if found.sharing
                )
