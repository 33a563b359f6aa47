"""What pods count for in quotas, and what the cluster has to give."""

from collections.abc import Iterable

import numpy as np

from drover.engine.eligibility import Mask
from drover.engine.host import Host
from drover.engine.nodes import NodeTable
from drover.engine.room import Supply
from drover.engine.weights import CARD, Weight, weigh
from drover.model.nodes import CPU
from drover.model.pods import Pod, Shape
from drover.model.queues import MODEL_PREFIX, Amounts

_MOST_CACHED = 4096
_MOST_MASKS_CACHED = 512


class Tariff:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.pools: set[str] = set()
        """The resources that count cards, of any model."""
        self._amounts: dict[object, Amounts] = {}
        self._least: dict[Shape, Amounts] = {}
        self._suiting: dict[Shape, Mask] = {}
        self._capacity: dict[str, int] = {}

    def forget(self) -> None:
        """The nodes or their cards have changed."""
        self._least, self._suiting, self._capacity = {}, {}, {}

    def counts_cards(self, key: str) -> bool:
        return key in self.pools or key.startswith(MODEL_PREFIX)

    def cards(self, amounts: Amounts) -> int:
        cards = 0
        for pool in self.pools:
            cards += amounts.get(pool, 0)
        return cards

    def weight(self, amounts: Amounts) -> int:
        """In card-hours, work without cards counts as a thousandth of one, so that it takes turns too."""
        return self.cards(amounts) or 1

    def of(self, pod: Pod) -> Amounts:
        """Of a pod that is on its node. Equal answers are one object, which nobody may change."""
        host = self._nodes.hosts[pod.node]
        return self._on(host, pod.shape, weigh(host, pod.shape, pod.cards))

    def least(self, shape: Shape) -> Amounts:
        """What such a pod counts for wherever it goes. A model is named only if it can have no other."""
        if shape not in self._least:
            if len(self._least) >= _MOST_CACHED:
                self._least.clear()
            rows = np.flatnonzero(self.suiting(shape)) if shape.demands else ()
            hosts = {tuple(host.models): host for host in (self._nodes.rows[row] for row in rows)}
            first, *others = [self._on(host, shape, weigh(host, shape)) for host in hosts.values() or [Host("", 0)]]
            least = {key: min((amount, *(each.get(key, 0) for each in others))) for key, amount in first.items()}
            self._least[shape] = {key: amount for key, amount in least.items() if amount}
        return self._least[shape]

    def suiting(self, shape: Shape) -> Mask:
        """The nodes that could take such a pod if they were empty."""
        known = self._suiting.get(shape)
        if known is None or len(known) != len(self._nodes.present):
            if len(self._suiting) >= _MOST_MASKS_CACHED:
                self._suiting.clear()
            known = self._suiting[shape] = Supply(self._nodes, emptied=True).room_by_node(shape) > 0
        return known

    def capacity(self, key: str) -> int:
        if key not in self._capacity:
            self._capacity[key] = self._count(key)
        return self._capacity[key]

    def _count(self, key: str) -> int:
        if not key.startswith(MODEL_PREFIX):
            return _thousandths(key, int(Supply(self._nodes, emptied=True).of(key).sum()))
        model = key.removeprefix(MODEL_PREFIX)
        cards = (card for host in self._nodes.hosts.values() if host.node for card in host.cards)
        return CARD * sum(card.healthy and model in card.model_names for card in cards)

    def _on(self, host: Host, shape: Shape, weights: list[Weight]) -> Amounts:
        key = shape.requests, *weights
        if key not in self._amounts:
            if len(self._amounts) >= _MOST_CACHED:
                self._amounts.clear()
            pools = {weight.resource for weight in weights}
            amounts = {name: _thousandths(name, amount) for name, amount in shape.requests if name not in pools}
            for pool, model, thousandths in weights:
                names = host.models[model].model_names if model else ()
                for name in (pool, *(MODEL_PREFIX + name for name in names)):
                    amounts[name] = amounts.get(name, 0) + thousandths
            self.pools |= pools
            self._amounts[key] = amounts
        return self._amounts[key]


def summed(parts: Iterable[Amounts]) -> dict[str, int]:
    total: dict[str, int] = {}
    for part in parts:
        for key, amount in part.items():
            total[key] = total.get(key, 0) + amount
    return total


def _thousandths(resource: str, amount: int) -> int:
    return amount if resource == CPU else 1000 * amount
