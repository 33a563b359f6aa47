"""How much of a shared card will in the end stay unused, by how much of it is free."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from drover.engine.eligibility import Column
from drover.engine.nodes import NodeTable, Rows
from drover.engine.weights import CARD, fraction
from drover.model.cards import ALL, Card, Demand

_OFFERS = 40  # With many more, a rare small share would seem to fill every gap.


class Leftovers:
    """A table for each kind of card, since a share in MiB is a different part of each."""

    def __init__(self, nodes: NodeTable, demands: Mapping[Demand, float]) -> None:
        numbers, by_row = np.unique(nodes.stock.column(emptied=True), return_inverse=True)
        tables = [np.zeros(ALL + 1)]  # For nodes that share no card.
        known: dict[tuple[str, int], int] = {}
        chosen = np.zeros(len(numbers), np.intp)
        for position, number in enumerate(numbers):
            cards = nodes.stock.states[number].build.cards
            if card := next((each for each in cards if each.healthy and each.shareable_mib), None):
                chosen[position] = known.setdefault((card.model, card.shareable_mib), len(tables))
                if chosen[position] == len(tables):
                    tables.append(expected_leftover(_percents(card, demands)))
        self._tables = np.concatenate(tables)
        self._starts = chosen[by_row] * (ALL + 1)

    def change(self, rows: Rows, before: Any, after: Any) -> Any:
        """In cards, when the free percentage of one card on each of the nodes goes from `before` to `after`."""
        starts = self._starts[rows]
        return self._tables[starts + after.astype(np.intp)] - self._tables[starts + before.astype(np.intp)]


def expected_leftover(pods_by_percent: Mapping[int, float]) -> Column:
    """By the free percentage. A card is offered some pods drawn from the mix, and takes those that lessen its loss."""
    sizes, pods = np.array(list(pods_by_percent), np.intp), np.array(list(pods_by_percent.values()))
    chances, free = (pods / pods.sum())[:, None], np.arange(ALL + 1)
    after = np.where(free >= sizes[:, None], free - sizes[:, None], free)
    leftover: Column = free / ALL
    for _ in range(_OFFERS):
        leftover = (chances * np.minimum(leftover, leftover[after])).sum(axis=0)
    leftover[ALL] = 0  # An idle card is not lost.
    return leftover


def _percents(card: Card, demands: Mapping[Demand, float]) -> dict[int, float]:
    found: dict[int, float] = {}
    for demand, pods in demands.items():
        if demand.admits(card):
            percent = max(1, fraction(card, demand.load_on(card)) * ALL // CARD)
            found[percent] = found.get(percent, 0) + pods
    return found or {ALL: 1}
