"""Gathers what jobs show about nodes, and quarantines those that `evidence.py` indicts.

Nothing is stored until then. A new operator gathers again from the jobs that still exist.
"""

import asyncio
from datetime import UTC, datetime
from typing import NoReturn

from drover.errors import DroverError
from drover.kube.cache import Cache
from drover.kube.client import Client
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.progress import Progress
from drover.objects.moving import is_moved
from drover.objects.nodehealth import NodeHealth
from drover.objects.quarantine import is_quarantined, quarantine_patch, read_quarantine
from drover.objects.resources import NODES
from drover.operator.evidence import REMEMBERED, QuarantinePolicy, Standing, Testimony, indict, testimony
from drover.operator.snapshot import Snapshot

_MOST_JOBS = 10_000
_GATHERING_SECONDS = 2.0  # A verdict on half of the news could miss the success that clears a node.
_FIRST_GATHERING_SECONDS = 15.0

log = Logger(__name__)


class Quarantiner:
    def __init__(
        self, client: Client, nodes: Cache[NodeHealth], events: Recorder, policy: QuarantinePolicy, *, confined: bool
    ) -> None:
        self._client, self._nodes, self._events, self._policy = client, nodes, events, policy
        self._confined = confined  # A taint bars everybody's pods, so it is then only for nodes that have moved.
        self._testimonies: dict[str, Testimony] = {}  # By the job's UID. They outlive the job.
        self._spared: set[str] = set()
        self._news = asyncio.Event()

    def note(self, snapshot: Snapshot, progress: Progress) -> None:
        uid, said = snapshot.job.uid, testimony(snapshot, progress)
        known = self._testimonies.get(uid)
        if said is None or said == known or snapshot.now - said.at >= REMEMBERED:
            return
        if known is not None and known.succeeded_on:
            return  # Its pods go one by one, and those that are left would tell less.
        self._testimonies[uid] = said
        if len(self._testimonies) > _MOST_JOBS:
            del self._testimonies[next(iter(self._testimonies))]
        self._news.set()

    async def run(self) -> NoReturn:
        await asyncio.sleep(_FIRST_GATHERING_SECONDS)
        while True:
            if not self._spared:  # A release makes room for those, and brings no news.
                await self._news.wait()
            await asyncio.sleep(_GATHERING_SECONDS)
            self._news.clear()
            try:
                await self._judge()
            except DroverError as error:
                log.warning("cannot quarantine a node", error=error.message)
                self._news.set()

    async def _judge(self) -> None:
        nodes = {
            node.metadata.name: node for node in self._nodes.values() if not self._confined or is_moved(node.metadata)
        }
        standings = {
            name: Standing(is_quarantined(node.spec.taints), read_quarantine(node.metadata))
            for name, node in nodes.items()
        }
        verdicts = list(indict(self._testimonies.values(), standings, self._policy, datetime.now(UTC)))
        told, self._spared = self._spared, {name for name, _, spared in verdicts if spared}
        for name, quarantine, spared in verdicts:
            node, found = nodes[name], f"{len(quarantine.evidence)} jobs in a row failed first on {name}"
            if not spared:
                await self._client.patch(NODES, name, quarantine_patch(node, quarantine))
                log.warning("node quarantined", node=name, jobs=len(quarantine.evidence))
                message = f"{found}, so it gets no new pods. See: drover node quarantined"
                self._events.record(NODES, node.metadata, "Quarantined", message, "Warning")
            elif name not in told:
                message = f"{found}. It is not quarantined, because {spared}."
                self._events.record(NODES, node.metadata, "NotQuarantined", message, "Warning")
