"""Carries out the verdicts on the node's pods."""

import time
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import NoReturn

from drover.agent import verdicts
from drover.agent.changes import Changes
from drover.agent.inventory import Inventory
from drover.agent.ledger import Ledger
from drover.agent.monitor import READ_SECONDS, Monitor
from drover.agent.nodepods import NodePods
from drover.agent.tenure import Tenure
from drover.agent.verdicts import Verdict
from drover.errors import DroverError
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.objects.offers import offers
from drover.objects.resources import PODS

log = Logger(__name__)


@dataclass
class Warden:
    inventory: Inventory
    ledger: Ledger
    tenure: Tenure
    monitor: Monitor
    pods: NodePods
    events: Recorder
    changes: Changes
    patience_seconds: float  # For a pod that is over its share. With 0, it is only warned.
    _over_since: dict[str, float] = field(default_factory=dict)
    _told: Set[tuple[str, str, bool]] = frozenset()

    async def run(self) -> NoReturn:
        while True:
            change = self.changes.next()
            await self.act(time.monotonic())
            await change.wait(READ_SECONDS)

    async def act(self, now: float) -> None:
        told = set()
        for pod, reason, message, evict in list(self._verdicts(now)):
            try:
                if (pod.uid, reason, evict) not in self._told:
                    if evict:
                        await self.pods.evict(pod, reason, message)
                        log.info("pod evicted", pod=pod.full_name, reason=reason, why=message)
                    text = f"{message} The pod is evicted." if evict else message
                    self.events.record(PODS, pod.metadata, reason, text, "Warning")
                told.add((pod.uid, reason, evict))
            except DroverError as error:
                log.warning("cannot evict a pod", pod=pod.full_name, error=error.message)
        self._told = told

    def _verdicts(self, now: float) -> Iterator[Verdict]:
        inventory, uses = self.inventory, self.ledger.uses
        cards = {card.id: card for card in inventory.cards}
        staying = [pod for pod in self.tenure.pods.values() if pod.live and not pod.metadata.deletion_timestamp]
        holders = [(pod, uses[pod.uid]) for pod in staying if pod.uid in uses]
        yield from verdicts.on_faulty_cards(holders, cards, inventory.faults)
        yield from verdicts.on_taken_cards(holders, cards, inventory.yielded)

        # A pod that is not admitted yet may still be refused, and one in the ledger may date from other settings.
        admitted = [pod for pod in staying if pod.status.start_time and pod.requests]
        strays = [pod for pod in admitted if pod.requests.keys() - self.ledger.pods.get(pod.uid, {}).keys()]
        if strays:
            served = {name for name, offer in offers(inventory.cards).items() if offer.served}
            yield from verdicts.without_their_cards(strays, served, {card.resource for card in inventory.cards})

        over = list(verdicts.over_their_shares(holders, cards, self.monitor.usage))
        self._over_since = {each.pod.uid: self._over_since.get(each.pod.uid, now) for each in over}
        for verdict in over:
            yield verdict._replace(evict=0 < self.patience_seconds <= now - self._over_since[verdict.pod.uid])
