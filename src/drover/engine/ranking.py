"""Which node is best for a pod."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drover.engine import ties
from drover.engine.eligibility import Column
from drover.engine.host import Host
from drover.engine.mix import Mix
from drover.engine.nodes import NodeTable, Rows
from drover.engine.prices import Prices
from drover.engine.room import fits_counts, within
from drover.engine.verdicts import WORSE_GROUP
from drover.model.cards import Assignment
from drover.model.neighbours import Company
from drover.model.nodes import CPU
from drover.model.pods import Shape

_MOST_SHAPES_CACHED = 512
_FEW_ROWS = 3  # Up to here, scalars are quicker than the smallest array.
_TIE_BREAK = 1e-3
_HALF_STEP = WORSE_GROUP / 2 - 1


def score(nodes: NodeTable, shape: Shape, rows: Rows, prices: Prices | None = None) -> Any:
    """Higher is better, and 0 does not fit. The pod's preferences decide; among equals, the least waste."""
    idle_cards, free_cpu = nodes.idle_cards[rows], nodes.free[CPU][rows]
    fit, verdict = fits_counts(nodes, shape, rows), None
    if shape.demands and nodes.stock.matters(shape.demands):
        verdict = nodes.verdicts.of(shape.demands, rows)
        # A share fills a card that is in use.
        waste = verdict.penalty + idle_cards * np.maximum(verdict.opens, _TIE_BREAK)
        fit = fit & (verdict.room > 0)
    elif shape.demands:
        waste = idle_cards  # Best fit: the fullest node that has room keeps empty ones whole.
    else:
        # Keep off card nodes; failing that, take the least of the CPU that idle cards will need.
        waste = idle_cards * (float(shape.request(CPU)) / (free_cpu + 1)) + (nodes.cards[rows] > 0)
    if prices and not (verdict or prices.rebates):
        waste = waste + prices.of(shape, rows, None)
    elif prices:
        # No price outweighs a slow card or a worse ring, so the rest is squeezed in between two of those.
        grave = verdict.penalty // WORSE_GROUP * WORSE_GROUP if verdict else 0
        rest = waste - grave + prices.of(shape, rows, verdict)
        waste = grave + _HALF_STEP + _HALF_STEP * rest / (_HALF_STEP + abs(rest))
    busy = 1 - free_cpu / (nodes.capacity[CPU][rows] + 1)
    liking = nodes.eligibility(shape.rules).liking[rows]
    return (liking + 1 / (2 + waste + _TIE_BREAK * busy)) * fit


@dataclass(slots=True)
class _Scores:
    values: Column
    log: list[int]
    read: int  # How much of the log is reflected in the values.


class Ranking:
    """Keeps every node's score for each recent shape, and scores again only the nodes that changed."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._known: dict[Shape, _Scores] = {}
        self._mix = Mix()
        self._prices: Prices | None = None

    def note(self, shape: Shape) -> None:
        """A pod with cards has arrived."""
        if self._mix.note(shape):
            self._mix.step(int(self._nodes.cards.sum()))
            self._prices, self._known = None, {}

    def forget(self) -> None:
        """The nodes or their cards are no longer the same."""
        if self._prices:
            self._prices, self._known = None, {}

    def cards(self, host: Host, shape: Shape) -> Assignment | None:
        return host.pick_cards(shape)

    def best(self, shape: Shape) -> int | None:
        values = self.scores(shape)
        row = int(values.argmax())
        return row if values[row] > 0 else None

    def leading(self, shape: Shape, most: int) -> list[int]:
        """The rows that fit, best first."""
        values = self.scores(shape)
        rows = np.flatnonzero(values)
        return [int(row) for row in rows[np.argsort(-values[rows], kind="stable")[:most]]]

    def scores(self, shape: Shape) -> Column:
        nodes, scores = self._nodes, self._untied_scores(shape.untied)
        if shape.ties:
            scores = _with_ties(nodes, shape, shape.ties.company, scores)
        return scores * within(nodes, nodes.confines, shape) if nodes.confines else scores

    def _untied_scores(self, shape: Shape) -> Column:
        nodes, log = self._nodes, self._nodes.log
        known = self._known.get(shape)
        if known is None or known.log is not log or len(log) - known.read > len(nodes.present) // 8:
            if known is None and len(self._known) >= _MOST_SHAPES_CACHED:
                del self._known[next(iter(self._known))]
            known = self._known[shape] = _Scores(self._score(shape, slice(None)), log, len(log))
            return known.values

        changed = set(log[known.read :])
        known.read = len(log)
        if len(changed) <= (1 if nodes.stock.matters(shape.demands) else _FEW_ROWS):
            for row in changed:
                known.values[row] = self._score(shape, row)
        else:
            rows = np.fromiter(changed, np.intp)
            known.values[rows] = self._score(shape, rows)
        return known.values

    @property
    def prices(self) -> Prices | None:
        """None until enough pods have arrived."""
        if self._mix.counts and not (self._prices and self._prices.rows == len(self._nodes.present)):
            self._prices = Prices(self._nodes, self._mix.counts)
        return self._prices

    def _score(self, shape: Shape, rows: Rows) -> Any:
        return score(self._nodes, shape, rows, self.prices)


def _with_ties(nodes: NodeTable, shape: Shape, company: Company, scores: Column) -> Column:
    """Never cached: one pod changes the answer for its whole domain."""
    allowed = scores > 0
    for _, _, barred in ties.bars(nodes, shape):
        allowed &= ~barred
    if company.preferences or company.preferred_spread:
        # A score's whole part is the liking for the node. That for its pods goes between it and the waste.
        _, rank = np.unique(ties.liking(nodes, shape.rules, company), return_inverse=True)
        thrift, liking = np.modf(scores)
        scores = liking + (rank + thrift) / (rank.max() + 1)
    return np.where(allowed, scores, 0.0)
