"""What each node's cards say to a pod's demands: how many such pods they hold, and how well."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from drover.engine.cards import assign_cards
from drover.engine.stock import Numbers, Shelves, State, Stock
from drover.engine.wiring import closeness, pick
from drover.model.cards import ALL, GIB, IDLE, Card, Demand, Limits, Load, Use, pod_use, total_use
from drover.model.topology import Topology, topology_of

Demands = tuple[Demand, ...]

# Penalties count in idle cards, as the waste of a node does. Each outweighs any amount of those below it.
DEGRADED = 1 << 14
WORSE_GROUP = 1 << 6
_FARTHEST = 0.9
_EMPTIEST = 0.5

_MOST_DEMANDS_CACHED = 256
_ONLY_SOUND = Limits(sound=True)


class Verdict(NamedTuple):
    """For one node, or a column for many."""

    room: Any  # Infinite where no agent lists the cards, so that only the kubelet's counts decide.
    penalty: Any = 0.0
    opens: Any = 1.0  # It takes a card that was idle.
    splits: Any = 0.0  # It takes only part of one.
    solitary: Any = 0.0  # The node takes no second pod of its gang.
    finds: Any = ALL  # For a lone share, the percentage of its card that is free before it, and after.
    leaves: Any = 0.0


_NO = Verdict(0.0)


class Verdicts:
    """Kept by state of the cards, and worked out only for states that some node is in."""

    def __init__(self, stock: Stock) -> None:
        self._stock = stock
        self._states = stock.states
        self._known: dict[tuple[Demands, bool], NDArray[np.float32]] = {}

    def of(self, demands: Demands, rows: Any, *, emptied: bool = False, counting: bool = False) -> Verdict:
        """Unless `counting`, a room of 1 may stand for more."""
        for demand in demands:
            if demand.limits and (demand.limits.ids or demand.limits.barred_ids):
                return self._by_id(demands, rows, emptied=emptied, counting=counting)
        numbers = self._stock.column(emptied=emptied)[rows]
        table = self._table(demands, counting=counting)
        unknown = np.isnan(table[0, numbers])
        if new := set(numbers[unknown].tolist()):
            batch = np.fromiter(new, np.intp)
            table[:, batch] = self._work_out(demands, batch, counting=counting)
        return Verdict._make(table[:, numbers].astype(np.float64))

    def _table(self, demands: Demands, *, counting: bool) -> NDArray[np.float32]:
        if self._states is not self._stock.states:
            self._states, self._known = self._stock.states, {}
        table = self._known.get((demands, counting))
        if table is None or table.shape[1] < len(self._states):
            if table is None and len(self._known) >= _MOST_DEMANDS_CACHED:
                del self._known[next(iter(self._known))]
            longer = np.full((len(Verdict._fields), 16 + len(self._states) * 5 // 4), np.nan, np.float32)
            if table is not None:
                longer[:, : table.shape[1]] = table
            table = self._known[demands, counting] = longer
        return table

    def _work_out(self, demands: Demands, numbers: Numbers, *, counting: bool) -> NDArray[np.float64]:
        """Arithmetic settles one simple demand, and rules out most states for any other. The rest are tried."""
        each = [_by_arithmetic(demand, self._stock.shelves(demand, numbers)) for demand in demands]
        found, first = each[0], demands[0]
        simple = len(demands) == 1 and not (first.shared and first.count > 1)
        quirk = None if first.shared else (first.resource, first.count > 1)
        builds = {self._states[number].build for number in numbers.tolist()}
        if simple and all(first.resource in build.pools and quirk not in build.quirks for build in builds):
            return found
        possible = np.logical_and.reduce([answers[0] > 0 for answers in each]).tolist()
        pools = {demand.resource for demand in demands}
        for position, number in enumerate(numbers.tolist()):
            build = self._states[number].build
            if not pools <= build.pools or (possible[position] and (not simple or quirk in build.quirks)):
                state: State = self._states[number]
                found[:, position] = by_trying(demands, build.cards, state.use, build.topologies, counting=counting)
            elif not simple:
                found[0, position] = 0
        return found

    def _by_id(self, demands: Demands, rows: Any, *, emptied: bool, counting: bool) -> Verdict:
        """States know no IDs, so the few nodes that have a named card are asked themselves."""
        limits = [demand.limits for demand in demands if demand.limits]
        columns = np.array(self.of(tuple(map(unnamed, demands)), slice(None), emptied=emptied, counting=counting))
        if any(each.ids for each in limits):
            columns[0] = 0
        for host in self._stock.hosts_of(name for each in limits for name in (*each.ids, *each.barred_ids)):
            use = {} if emptied else host.use()
            columns[:, host.row] = by_trying(demands, host.cards, use, host.topologies, counting=counting)
        return Verdict(*columns[:, rows])


def unnamed(demand: Demand) -> Demand:
    return replace(demand, limits=replace(demand.limits, ids=(), barred_ids=())) if demand.limits else demand


def copies(demand: Demand, shelves: Shelves) -> Numbers:
    """How many times each card could serve the demand. This is `Card.has_room` for all cards at once."""
    if not demand.shared:
        return (shelves.suits & shelves.idle).astype(np.intp)
    times = np.minimum(shelves.memory // np.maximum(shelves.asked, 1), shelves.tenants)
    if demand.compute:
        times = np.minimum(times, shelves.compute // demand.compute)
    if demand.compute == ALL:
        times = np.minimum(times, shelves.idle)
    held: Numbers = np.maximum(times, 0) * (shelves.suits & (shelves.compute > 0))
    return held


def _by_arithmetic(demand: Demand, shelves: Shelves) -> NDArray[np.float64]:
    times = copies(demand, shelves)
    found = np.zeros((len(Verdict._fields), len(times)))
    if not demand.shared or demand.count > 1:
        able = times > 0
        found[0] = able.sum(axis=1) // demand.count
        found[1] = DEGRADED * ((able & ~shelves.degraded).sum(axis=1) < demand.count)
        found[2] = 1
        found[5] = ALL
        return found

    # The card that `assign_cards` will choose: a sound one, one in use, the fullest.
    order = np.where(times > 0, shelves.memory + (shelves.idle << 32) + (shelves.degraded << 33), 1 << 34)
    best = np.arange(len(times)), order.argmin(axis=1)
    memory, compute, size = shelves.memory[best], shelves.compute[best], np.maximum(shelves.size[best], 1)
    left = np.maximum(memory - shelves.asked[best], 0) * (compute > demand.compute)
    found[0] = times.sum(axis=1)
    found[1] = DEGRADED * shelves.degraded[best] + _EMPTIEST * left / size
    found[2] = idle = shelves.idle[best]
    found[3] = idle & (left >= GIB)
    found[5] = np.maximum(np.minimum(memory * ALL // size, compute), 0)
    found[6] = np.maximum(np.minimum(left * ALL // size, compute - demand.compute), 0)
    return found


def by_trying(
    demands: Demands, cards: Sequence[Card], use: Use, topologies: Sequence[Topology], *, counting: bool
) -> Verdict:
    """The room is what giving out the cards, pod after pod, really comes to."""
    pools = {card.resource for card in cards}
    listed = [demand for demand in demands if demand.resource in pools]
    if not all(demand.resource in pools or _kubelet_can_judge(demand) for demand in demands):
        return _NO
    if not listed:
        return Verdict(math.inf)
    assignment = assign_cards(listed, cards, use, topologies)
    if assignment is None:
        return _NO

    taken = pod_use(assignment, listed)
    verdict = _appraise(listed, cards, use, taken, topologies)
    room = 1
    while counting and not verdict.solitary:
        use = total_use((use, taken))
        if (assignment := assign_cards(listed, cards, use, topologies)) is None:
            break
        room, taken = room + 1, pod_use(assignment, listed)
    return verdict._replace(room=room)


def _kubelet_can_judge(demand: Demand) -> bool:
    """A kubelet knows nothing of models, and passes over the amounts that stand beside the pool's own name."""
    return demand.limits in (None, _ONLY_SOUND, Limits()) and not (demand.shared and demand.resource in demand.names)


def _appraise(
    demands: Sequence[Demand], cards: Sequence[Card], use: Use, taken: Use, topologies: Sequence[Topology]
) -> Verdict:
    given = [card for card in cards if card.id in taken]
    after = {card.id: use.get(card.id, IDLE) + taken[card.id] for card in given}
    left = {
        c.id: c.shareable_mib - load.memory_mib
        for c in given
        if not (load := after[c.id]).whole and load.compute < c.compute
    }
    penalty = DEGRADED * any(card.degraded for card in given) + _EMPTIEST * max(
        (left.get(card.id, 0) / max(1, card.shareable_mib) for card in given), default=0
    )
    solitary = False
    for pool, demand in {demand.resource: demand for demand in demands if not demand.shared}.items():
        if topology := topology_of(topologies, pool):
            suitable = [card for card in cards if demand.admits(card)]
            chosen = [card.index for card in given if card.resource == pool and taken[card.id].whole]
            penalty += _wiring_penalty(topology, demand, suitable, use, chosen)
            layout = topology.layout(demand.layout)
            solitary |= bool(demand.distributed and layout and layout.one_pod_per_node)
    opened = [card.id for card in given if card.id not in use]
    verdict = Verdict(1, penalty, bool(opened), any(left.get(each, 0) >= GIB for each in opened), solitary)
    if len(demands) == len(given) == 1 and demands[0].shared:
        card = given[0]
        return verdict._replace(finds=_free(card, use.get(card.id, IDLE)), leaves=_free(card, after[card.id]))
    return verdict


def _free(card: Card, load: Load) -> int:
    """In percent."""
    memory = (card.shareable_mib - load.memory_mib) * ALL // max(1, card.shareable_mib)
    return max(0, min(memory, card.compute - load.compute))


def _wiring_penalty(topology: Topology, demand: Demand, cards: Sequence[Card], use: Use, chosen: list[int]) -> float:
    """By the layout's preference, and by how much better the node could have done when it was empty."""
    every, idle = tuple(card.index for card in cards), tuple(card.index for card in cards if card.id not in use)
    now = pick(topology, idle, len(chosen), demand.layout, distributed=demand.distributed)
    ideal = pick(topology, every, len(chosen), demand.layout, distributed=demand.distributed)
    best = closeness(topology, ideal.indices) if ideal else 0
    loss = max(0, 1 - closeness(topology, chosen) / best) if best > 0 else 0
    return WORSE_GROUP * (now.rank if now else 0) + _FARTHEST * loss
