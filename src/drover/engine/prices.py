"""What a placement costs the pods to come, if they are like those that came. `docs/packing.md` explains the parts."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from drover.engine.eligibility import Column, Mask
from drover.engine.leftovers import Leftovers
from drover.engine.nodes import NodeTable, Rows
from drover.engine.room import fits
from drover.engine.verdicts import Verdict, unnamed
from drover.engine.weights import CARD, fraction
from drover.model.cards import ALL, Card, Demand, cards_needed
from drover.model.nodes import CPU, MEMORY, Rules
from drover.model.pods import Shape

# For each card at stake, in the unit of best fit: one more idle card on the node.
_LEFTOVER = 600
_STRANDED = 300
_SCARCE = 100
_KEPT = np.float64(1600)  # For a node. A plain number times one of NumPy's booleans is slow.

_KEPT_UNASKED = 4  # The largest nodes, for pods larger than any yet.
_NOTHING = 1e-9


class _Want(NamedTuple):
    shape: Shape
    pods: float
    cards: float  # Of one pod.


class Prices:
    """Good for as long as the nodes stay the same ones. A part that would be equal on every node is left out."""

    def __init__(self, nodes: NodeTable, counts: Mapping[Shape, float]) -> None:
        self._nodes = nodes
        self.rows = len(nodes.present)
        demands: dict[Demand, float] = {}
        for shape, pods in counts.items():
            for demand in shape.demands:
                demands[demand] = demands.get(demand, 0) + pods
        self._leftovers = Leftovers(nodes, demands) if any(demand.shared for demand in demands) else None

        # Without shares the stock is not asked, so that it need not keep up with every placement.
        builds = sorted(nodes.stock.builds(nodes.present), key=lambda each: -each[1]) if self._leftovers else []
        samples = list({card.model: card for build, _ in builds for card in build.cards}.values())
        sizes = {demand: _size(demand, samples) for demand in demands}
        wants = [_Want(shape, pods, sum(map(sizes.__getitem__, shape.demands))) for shape, pods in counts.items()]
        free = self._free_cards(slice(None))
        self._hunger = hunger if (hunger := _Hunger(nodes, wants)).threatens(free) else None
        self._scarcity = _scarcity(nodes, wants)
        self._kept = np.where(_kept(nodes, wants, float(free.sum())), nodes.cards, np.nan)
        self.rebates = bool(self._leftovers or self._hunger or self._scarcity is not None)
        """Whether a price can be negative."""

    def of(self, shape: Shape, rows: Rows, verdict: Verdict | None) -> Any:
        """It is negative where the pod uses up what would have been lost."""
        demands, idle = shape.demands, self._nodes.idle_cards[rows]
        taken: Any = demands[0].count if len(demands) == 1 else sum(cards_needed(demands).values())
        price = _KEPT * ((idle == self._kept[rows]) & (idle > taken))
        if verdict and len(demands) == taken == 1 and demands[0].shared:
            taken = (verdict.finds - verdict.leaves) / ALL
            if self._leftovers:
                price = price + _LEFTOVER * self._leftovers.change(rows, verdict.finds, verdict.leaves)
        if self._hunger:
            price = price + _STRANDED * self._hunger.change(shape, rows, self._free_cards(rows), taken)
        if demands and self._scarcity is not None:
            price = price + _SCARCE * taken * self._scarcity[rows]
        return price

    def _free_cards(self, rows: Rows) -> Any:
        idle = self._nodes.idle_cards[rows]
        return idle + self._nodes.stock.scraps()[rows] if self._leftovers else idle


class _Hunger:
    """How many of a node's free cards would stay unused, were it filled with one shape until its CPU ran out."""

    def __init__(self, nodes: NodeTable, wants: list[_Want]) -> None:
        self._free = nodes.free
        cpu, memory = (sum(want.pods * want.shape.request(name) for want in wants) for name in (CPU, MEMORY))
        self._cpu_per_byte = cpu / memory if memory and MEMORY in nodes.free else 0
        needs = np.array([want.shape.request(CPU) / want.cards for want in wants])
        parts = np.array([want.pods * want.cards for want in wants])
        self._cpu_per_card = np.unique(np.append(needs, 0))
        unfed = np.maximum(needs - self._cpu_per_card[:, None], 0) / np.maximum(needs, _NOTHING)
        self._unfed = (unfed * parts).sum(axis=1) / parts.sum()

    def threatens(self, cards: Column) -> bool:
        """Otherwise every node has enough for the hungriest shape."""
        return bool(self._stranded(self._food(slice(None), 0, 0), cards).any())

    def change(self, shape: Shape, rows: Rows, cards: Any, taken: Any) -> Any:
        after = self._food(rows, float(shape.request(CPU)), float(shape.request(MEMORY)))
        return self._stranded(after, abs(cards - taken)) - self._stranded(self._food(rows, 0, 0), cards)

    def _food(self, rows: Rows, less_cpu: float, less_memory: float) -> Any:
        """CPU is of use only as far as there is the usual memory to go with it."""
        cpu = self._free[CPU][rows] - less_cpu
        if not self._cpu_per_byte:
            return cpu
        return np.minimum(cpu, (self._free[MEMORY][rows] - less_memory) * self._cpu_per_byte)

    def _stranded(self, cpu: Any, cards: Any) -> Any:
        return cards * np.interp(cpu / (cards + _NOTHING), self._cpu_per_card, self._unfed)


def _size(demand: Demand, samples: list[Card]) -> float:
    """In cards, of the commonest kind that it may use."""
    card = next(filter(demand.admits, samples), None)
    return demand.count * (fraction(card, demand.load_on(card)) / CARD if card else 1)


def _scarcity(nodes: NodeTable, wants: list[_Want]) -> Column | None:
    """Each shape's demand is spread over the cards that it may use. With 1, a card is as sought after as the mean."""
    asked: dict[tuple[Rules, Demand], float] = {}
    for shape, pods, cards in wants:
        key = shape.rules, shape.demands[0]
        asked[key] = asked.get(key, 0) + pods * cards
    pressure = np.zeros(len(nodes.present))
    for (rules, demand), cards in asked.items():
        usable = nodes.eligibility(rules).allowed & (nodes.capacity.get(demand.resource, 0) > 0)
        if not demand.plain:
            one = replace(unnamed(demand), count=1)
            usable &= nodes.verdicts.of((one,), slice(None), emptied=True).room > 0
        pressure += usable * (cards / max(1, nodes.cards[usable].sum()))
    pressure *= nodes.cards.sum() / sum(asked.values())
    return pressure - 1 if len(np.unique(pressure[nodes.cards > 0])) > 1 else None


def _kept(nodes: NodeTable, wants: list[_Want], free_cards: float) -> Mask:
    """Untouched nodes, enough for the pods of several cards that are to be expected before the cluster is full."""
    untouched = np.flatnonzero((nodes.idle_cards == nodes.cards) & (nodes.cards > 1))
    rows = untouched[np.lexsort((-untouched, nodes.free[CPU][untouched], nodes.cards[untouched]))]  # Smallest first.
    kept = np.zeros_like(nodes.present)
    kept[rows[-_KEPT_UNASKED:]] = True
    asked = sum(want.pods * want.cards for want in wants)
    several = [want for want in wants if want.cards > 1]
    for shape, pods, cards in sorted(several, key=lambda want: (-want.cards, -want.shape.request(CPU))):
        expected = pods * free_cards / asked
        wanted = cards * (expected + math.sqrt(expected))  # One standard deviation more.
        able = rows[(fits(nodes, shape, slice(None)) & ~kept)[rows]]
        kept[able[: np.searchsorted(nodes.cards[able].cumsum(), wanted) + 1]] = True
    return kept
