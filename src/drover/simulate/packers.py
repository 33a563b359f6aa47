"""Other ways to choose a node, as baselines. They keep the engine's rules of what fits, and pods' preferences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from drover.engine.cluster import Cluster
from drover.engine.eligibility import Column
from drover.engine.nodes import NodeTable, Rows
from drover.engine.ranking import Ranking
from drover.engine.room import fits
from drover.engine.stock import Numbers
from drover.model.cards import ALL, Demand, cards_needed
from drover.model.nodes import CPU
from drover.model.pods import Shape
from drover.simulate.workload import Job

TOP = 100  # Marks are whole numbers up to this, as kube-scheduler's are. Equal ones go to the earlier node.


def best_fit(_: Sequence[Job]) -> Cluster:
    return engine_with(_BestFit)


def spread(_: Sequence[Job]) -> Cluster:
    return engine_with(_Spread)


def engine_with(ranking: Callable[[NodeTable], Ranking]) -> Cluster:
    cluster = Cluster(explains=False)  # As for the default policy, so that only the choice of node differs.
    cluster.ranking = ranking(cluster.nodes)
    return cluster


class Baseline(Ranking):
    def note(self, shape: Shape) -> None:
        """None of them learns."""

    def _score(self, shape: Shape, rows: Rows) -> Any:
        nodes = self._nodes
        asked = np.atleast_1d(np.arange(len(nodes.present))[rows])
        fitting, scores = fits(nodes, shape, asked), np.zeros(len(asked))
        if len(able := asked[fitting]):
            scores[fitting] = nodes.eligibility(shape.rules).liking[able] + (1 + self._marks(shape, able)) / (TOP + 2)
        return scores[0] if isinstance(rows, int) else scores

    def _marks(self, shape: Shape, rows: Numbers) -> Any:
        raise NotImplementedError

    def _left(self, shape: Shape, rows: Numbers) -> tuple[Column, Column]:
        """CPU and cards, once the pod is there."""
        nodes = self._nodes
        taken: Any = sum(cards_needed(shape.demands).values())
        if lone_share(shape):
            verdict = nodes.verdicts.of(shape.demands, rows)
            taken = (verdict.finds - verdict.leaves) / ALL
        cards = nodes.idle_cards[rows] + nodes.stock.scraps()[rows] - taken
        return nodes.free[CPU][rows] - float(shape.request(CPU)), np.maximum(cards, 0)


class _BestFit(Baseline):
    """The least CPU and cards left, each as a part of what the largest node has."""

    def _marks(self, shape: Shape, rows: Numbers) -> Any:
        cpu, cards = self._left(shape, rows)
        left = cpu / max(1, self._nodes.capacity[CPU].max()) + cards / max(1, self._nodes.cards.max())
        return np.floor(TOP * np.maximum(1 - left / 2, 0))


class _Spread(Baseline):
    """The largest part of the node's own CPU and cards left."""

    def _marks(self, shape: Shape, rows: Numbers) -> Any:
        cpu, cards = self._left(shape, rows)
        left = cpu / np.maximum(1, self._nodes.capacity[CPU][rows]) + cards / np.maximum(1, self._nodes.cards[rows])
        return np.floor(TOP * np.minimum(left / 2, 1))


def lone_share(shape: Shape) -> Demand | None:
    demands = shape.demands
    return demands[0] if len(demands) == 1 and demands[0].shared and demands[0].count == 1 else None
