"""The best published packing policy, as a baseline. It knows the mix of jobs in advance."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from drover.engine.cards import assign_cards
from drover.engine.cluster import Cluster
from drover.engine.eligibility import Column
from drover.engine.host import Host
from drover.engine.nodes import NodeTable
from drover.engine.stock import Numbers
from drover.engine.verdicts import copies, unnamed
from drover.engine.weights import CARD, fraction
from drover.model.cards import ALL, Assignment, Demand, cards_needed
from drover.model.nodes import CPU
from drover.model.pods import Shape
from drover.simulate.packers import TOP, Baseline, engine_with, lone_share
from drover.simulate.site import CARD_MIB
from drover.simulate.workload import Job

_TYPICAL = 0.95


def fgd(jobs: Sequence[Job]) -> Cluster:
    return engine_with(lambda nodes: _Fgd(nodes, typical(jobs)))


class Kind(NamedTuple):
    cpu: int
    each: int  # Thousandths of each card.
    cards: int
    models: tuple[str, ...]


def typical(jobs: Iterable[Job]) -> dict[Kind, float]:
    """The commonest kinds of pod that make up 95% of all, with frequencies that sum to 1."""
    counts: Counter[Kind] = Counter()
    for piece, pods in Counter(piece for job in jobs for piece in job.pods).items():
        amount = min(CARD, piece.card_mib * CARD // CARD_MIB) or piece.cards
        counts[Kind(piece.cpu, min(amount, CARD), -(-amount // CARD), piece.models)] += pods
    chosen: dict[Kind, int] = {}
    covered, enough = 0, _TYPICAL * counts.total()
    for kind in sorted(counts, key=lambda kind: (counts[kind], kind), reverse=True):
        if covered >= enough:
            break
        chosen[kind] = counts[kind]
        covered += counts[kind]
    return {kind: pods / covered for kind, pods in chosen.items()}


class _Fgd(Baseline):
    """Fragmentation gradient descent (Weng et al., USENIX ATC 2023).

    A node's fragmentation is the free amount of its cards that a typical pod could not use. The pod goes to the node,
    and a share to the card, where that grows least.
    """

    def __init__(self, nodes: NodeTable, kinds: dict[Kind, float]) -> None:
        super().__init__(nodes)
        self._kinds = {kind: part for kind, part in kinds.items() if kind.cards}  # The others can use none.
        self._sizes = sorted({(kind.each, kind.cards) for kind in self._kinds})
        self._each, self._cards = np.array(self._sizes, np.intp).reshape(-1, 2).T
        self._cpus = np.unique([kind.cpu for kind in self._kinds])
        self._models: dict[tuple[str, ...], int] = {}
        # By a node's models and how many of `_cpus` it has: the frequency of each size among the kinds that it suits.
        self._parts = np.zeros((0, len(self._cpus) + 1, len(self._sizes)))
        self._log: list[int] | None = None

    def cards(self, host: Host, shape: Shape) -> Assignment | None:
        if (share := lone_share(shape)) and host.cards:
            self._catch_up()
            best = int(self._share_marks(shape, share, np.array([host.row])).argmax())
            if chosen := assign_cards(shape.demands, host.cards[best : best + 1], host.use()):
                return chosen
        return super().cards(host, shape)

    def _marks(self, shape: Shape, rows: Numbers) -> Any:
        self._catch_up()
        if share := lone_share(shape):
            return self._share_marks(shape, share, rows).max(axis=1, initial=0)
        free = self._free[rows]
        idle = free == CARD
        after = np.where(idle & (idle.cumsum(axis=1) <= sum(cards_needed(shape.demands).values())), 0, free)
        return self._gain(shape, rows, after)

    def _share_marks(self, shape: Shape, share: Demand, rows: Numbers) -> Column:
        """For each card of each node."""
        shelves = self._nodes.stock.shelves(unnamed(share), self._nodes.stock.column()[rows])
        at, card = np.nonzero(copies(share, shelves))
        after = self._free[rows[at]]
        asked = np.maximum(shelves.asked[at, card] * CARD // shelves.size[at, card], share.compute * CARD // ALL)
        after[np.arange(len(at)), card] -= asked
        marks = np.full(shelves.size.shape, -1.0)
        marks[at, card] = self._gain(shape, rows[at], after)
        return marks

    def _gain(self, shape: Shape, rows: Numbers, after: Numbers) -> Any:
        cpu = self._nodes.free[CPU][rows] - float(shape.request(CPU))
        growth = self._fragmentation(rows, cpu, after) - self._now[rows]
        return np.floor(TOP / (1 + np.exp(np.round(growth, 6) / CARD)))

    def _fragmentation(self, rows: Numbers, cpu: Column, free: Numbers) -> Any:
        enough = (free[:, None, :] >= self._each[:, None]).astype(np.float32)
        usable = (enough @ free[:, :, None].astype(np.float32))[..., 0] * (
            enough @ np.ones(free.shape[1], np.float32) >= self._cards
        )
        parts = self._parts[self._model[rows], np.searchsorted(self._cpus, cpu, "right")]
        return free.sum(axis=1) - (parts * usable).sum(axis=1)

    def _catch_up(self) -> None:
        nodes = self._nodes
        changed = set(nodes.log[self._read :]) if self._log is nodes.log else None
        if changed is None or any(len(nodes.rows[row].cards) > self._free.shape[1] for row in changed):
            changed, size = set(range(len(nodes.rows))), len(nodes.present)
            self._free: Numbers = np.zeros((size, max((len(host.cards) for host in nodes.rows), default=0)), np.intp)
            self._model, self._now = np.zeros(size, np.intp), np.zeros(size)
        self._log = nodes.log
        self._read: int = len(nodes.log)
        if not changed:
            return
        for row in changed:
            host = nodes.rows[row]
            use = host.use()
            free = [CARD * c.healthy - (fraction(c, use[c.id]) * c.healthy if c.id in use else 0) for c in host.cards]
            self._free[row] = free + [0] * (self._free.shape[1] - len(free))
            self._model[row] = self._model_of(host)
        rows = np.fromiter(changed, np.intp)
        self._now[rows] = self._fragmentation(rows, nodes.free[CPU][rows], self._free[rows])

    def _model_of(self, host: Host) -> int:
        number = self._models.setdefault(tuple(host.models), len(self._models))
        if number == len(self._parts):
            parts = np.zeros(self._parts.shape[1:])
            for kind, part in self._kinds.items():
                if not kind.models or any(card.is_model(name) for card in host.models.values() for name in kind.models):
                    parts[np.searchsorted(self._cpus, kind.cpu) + 1 :, self._sizes.index((kind.each, kind.cards))] += (
                        part
                    )
            self._parts = np.concatenate((self._parts, parts[None]))
        return number
