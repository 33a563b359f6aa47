"""The state of every node's cards. Nodes whose cards are alike, and alike in use, share one state.

So a question about cards is answered once for each state, and then for all nodes by one look-up.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drover.engine.host import Host
from drover.model.cards import ALL, IDLE, Card, Demand, Load, Use
from drover.model.topology import Layout, Topology, topology_of

Numbers = NDArray[np.intp]

_SPARE_STATES = 1024
_TAKEN_WHOLE = 1 << 20  # In place of the number of tenants.


@dataclass(frozen=True, slots=True, eq=False)
class Build:
    """A set of cards and their wiring. The cards are those of the first node that had it."""

    cards: tuple[Card, ...]
    topologies: tuple[Topology, ...]
    kinds: tuple[int, ...]
    pools: frozenset[str]
    quirks: frozenset[tuple[str, bool]]  # Pools whose idle cards are not all as good: for one card, or for several.

    def layout(self, demand: Demand) -> Layout | None:
        topology = topology_of(self.topologies, demand.resource)
        return topology.layout(demand.layout) if topology else None


class State(NamedTuple):
    build: Build
    loads: tuple[Load, ...]

    @property
    def use(self) -> Use:
        return {card.id: load for card, load in zip(self.build.cards, self.loads, strict=True) if load != IDLE}


class Shelves(NamedTuple):
    """What the cards have for one demand: a row for each state asked about, and a column for each card."""

    suits: NDArray[np.bool_]
    idle: NDArray[np.bool_]
    whole: NDArray[np.bool_]
    degraded: NDArray[np.bool_]
    size: Numbers  # The MiB that shares can have.
    asked: Numbers  # The MiB that the demand comes to there.
    memory: Numbers  # This and the next two are what is left.
    compute: Numbers
    tenants: Numbers


class Stock:
    """It looks at a node only when asked, so a cluster of plain demands on plain nodes pays next to nothing."""

    def __init__(self, hosts: Sequence[Host], size: int) -> None:
        self.stale: set[int] = set()
        self.states: list[State] = []  # It becomes a new list when the states are numbered anew.
        self._hosts = hosts
        self._kinds: list[Card] = [Card(id="", index=0, vendor="", model="", product="", resource="", memory_mib=0)]
        self._kind_numbers: dict[object, int] = {}
        self._known_builds: dict[object, Build] = {}
        self._bare = self._build((), ())
        self._builds: dict[int, Build] = {}
        self._rows_by_card: dict[str, set[int]] = {}  # Some vendors' IDs repeat from node to node.
        self._cards_by_row: dict[int, tuple[Card, ...]] = {}
        self._quirks: Counter[tuple[str, bool]] = Counter()
        self._traits: dict[Demand, Numbers] = {}
        self.resize(size)

    def resize(self, size: int) -> None:
        self.states = []
        self._numbers: dict[State, int] = {}
        self._table = np.zeros((64, 4, 1), np.intp)  # By state: each card's kind, memory, compute and tenants.
        self._now = np.full(size, self._number(self._bare, ()), np.intp)
        self._emptied = self._now.copy()
        self._scraps = np.zeros(size)
        self.stale = set(self._builds)

    def set_cards(self, host: Host) -> None:
        self.stale.add(host.row)
        for card in self._cards_by_row.pop(host.row, ()):
            rows = self._rows_by_card.get(card.id, set())
            rows.discard(host.row)
            if not rows:
                self._rows_by_card.pop(card.id, None)
        self._quirks.subtract(self._builds.pop(host.row, self._bare).quirks)
        if host.cards:
            self._builds[host.row] = build = self._build(host.cards, host.topologies)
            self._quirks.update(build.quirks)
            self._cards_by_row[host.row] = host.cards
            for card in host.cards:
                self._rows_by_card.setdefault(card.id, set()).add(host.row)

    @property
    def has_rules(self) -> bool:
        """Whether any node has a layout, or a card that is not for every pod."""
        return any(count and not several for (_, several), count in self._quirks.items())

    def matters(self, demands: Sequence[Demand]) -> bool:
        """Otherwise the count of idle cards says all."""
        for demand in demands:
            if not demand.plain or self._quirks.get((demand.resource, demand.count > 1 or len(demands) > 1)):
                return True
        return False

    def column(self, *, emptied: bool = False) -> Numbers:
        """The number of each node's state: now, or if it had no pods."""
        if len(self.states) > _SPARE_STATES + 4 * len(self._now):
            self.resize(len(self._now))
        while self.stale:
            row = self.stale.pop()
            build, host = self._builds.get(row, self._bare), self._hosts[row]
            use = host.use()
            self._now[row] = self._number(build, tuple([use.get(card.id, IDLE) for card in host.cards]))
            self._scraps[row] = sum([_scrap(card, use[card.id]) for card in host.cards if card.id in use])
            if self.states[self._emptied[row]].build is not build:
                self._emptied[row] = self._number(build, (IDLE,) * len(build.cards))
        return self._emptied if emptied else self._now

    def scraps(self) -> NDArray[np.float64]:
        """What is free on each node's shared cards, in cards."""
        self.column()
        return self._scraps

    def builds(self, among: NDArray[np.bool_]) -> Iterator[tuple[Build, int]]:
        """Each with the number of those nodes that have it."""
        numbers, counts = np.unique(self.column(emptied=True)[among], return_counts=True)
        return ((self.states[number].build, int(count)) for number, count in zip(numbers, counts, strict=True))

    def listing(self, pool: str) -> NDArray[np.bool_]:
        """The nodes whose agent says which cards of the pool they have."""
        column = self.column(emptied=True)
        return np.isin(column, [number for number in np.unique(column) if pool in self.states[number].build.pools])

    def hosts_of(self, ids: Iterable[str]) -> set[Host]:
        return {self._hosts[row] for each in ids for row in self._rows_by_card.get(each, ())}

    def shelves(self, demand: Demand, numbers: Numbers) -> Shelves:
        """The demand must not name cards by ID."""
        kinds, memory, compute, tenants = self._table[numbers].transpose(1, 0, 2)
        suits, degraded, size, asked, bookable, most = self._traits_for(demand)[:, kinds]
        idle, whole = tenants == 0, tenants == _TAKEN_WHOLE
        return Shelves(
            suits > 0, idle, whole, degraded > 0, size, asked, size - memory, bookable - compute, most - tenants
        )

    def _traits_for(self, demand: Demand) -> Numbers:
        known = self._traits.get(demand)
        if known is None or known.shape[1] < len(self._kinds):
            if len(self._traits) >= _SPARE_STATES:
                self._traits.clear()
            traits = [
                (
                    demand.admits(c),
                    bool(c.degraded),
                    c.shareable_mib,
                    demand.load_on(c).memory_mib,
                    c.compute,
                    c.tenants,
                )
                for c in self._kinds
            ]
            known = self._traits[demand] = np.array(traits, np.intp).T
        return known

    def _number(self, build: Build, loads: tuple[Load, ...]) -> int:
        state = State(build, loads)
        number = self._numbers.get(state)
        if number is not None:
            return number
        number = self._numbers[state] = len(self.states)
        self.states.append(state)
        length, _, width = self._table.shape
        if number == length or len(loads) > width:
            more = ((0, length if number == length else 0), (0, 0), (0, max(0, len(loads) - width)))
            self._table = np.pad(self._table, more)
        self._table[number, :, : len(loads)] = (
            build.kinds,
            [load.memory_mib for load in loads],
            [load.compute for load in loads],
            [_TAKEN_WHOLE if load.whole else max(load.tenants, load != IDLE) for load in loads],
        )
        return number

    def _build(self, cards: tuple[Card, ...], topologies: tuple[Topology, ...]) -> Build:
        kinds = tuple(map(self._kind, cards))
        key = kinds, tuple(card.index for card in cards), topologies
        if key not in self._known_builds:
            if len(self._known_builds) >= _SPARE_STATES:
                self._known_builds.clear()  # Like nodes then share a little less, which is only slower.
            ruled = {card.resource for card in cards if card.healthy and (card.degraded or card.network_fault)}
            ruled |= {topology.resource for topology in topologies if topology.layouts}
            wired = ruled | {topology.resource for topology in topologies if topology.closeness}
            quirks = frozenset((*((pool, False) for pool in ruled), *((pool, True) for pool in wired)))
            self._known_builds[key] = Build(cards, topologies, kinds, frozenset(c.resource for c in cards), quirks)
        return self._known_builds[key]

    def _kind(self, card: Card) -> int:
        """Cards of one kind differ in nothing that a demand can ask for but their IDs."""
        sharing = card.memory_mib, card.tenants, card.compute, card.reserved_mib, card.memory_unit_mib
        health = card.healthy, bool(card.network_fault), bool(card.degraded)
        number = self._kind_numbers.setdefault(
            (card.resource, card.model, card.product, sharing, health), len(self._kinds)
        )
        if number == len(self._kinds):
            self._kinds.append(card)
        return number


def _scrap(card: Card, load: Load) -> float:
    if load.whole or load.tenants >= card.tenants or not card.healthy:
        return 0
    return max(0, min(1 - load.memory_mib / max(1, card.shareable_mib), (card.compute - load.compute) / ALL))
