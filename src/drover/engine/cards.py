"""Which of a node's cards each container gets. The scheduler, the extender and the agent all choose here."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from drover.engine.wiring import pick
from drover.model.cards import IDLE, Assignment, Card, Demand, Grant, Use, cards_needed, pod_use, total_use
from drover.model.topology import Topology, topology_of

_MOST_STEPS = 2000

_Part = list[Demand]
"""What is chosen at one stroke: one share, or all the demands for whole cards of one kind."""

_Grants = dict[Demand, tuple[Grant, ...]]


def assign_cards(
    demands: Sequence[Demand], cards: Sequence[Card], use: Use | None = None, topologies: Sequence[Topology] = ()
) -> Assignment | None:
    """Give a pod its cards, or None if they do not fit beside `use`. Of equally good cards, earlier ones go first.

    Whole cards keep to the layout and lie as close as they can. A share goes to the fullest card that holds it.
    A plain init container borrows from the containers that start after it, never from a sidecar beside it.
    """
    if len(demands) == 1 and (only := demands[0]).plain:
        idle = [card for card in cards if not (use and card.id in use) and only.admits(card)]
        chosen = _best_whole(only, only.count, idle, topologies)
        return {only.container: tuple([Grant(card.index, card.id) for card in chosen])} if chosen else None
    if len(demands) == 1 and (only := demands[0]).shared and only.count == 1:
        used = use or {}
        fitting = (c for c in cards if only.admits(c) and c.has_room(used.get(c.id, IDLE), only.load_on(c)))
        best = min(fitting, key=lambda card: _emptiness(card, used), default=None)
        return {only.container: _dealt([only], [best])[only]} if best else None
    grants = _Search(demands, cards, use or {}, topologies).run(_parts(demands), {})
    return None if grants is None else _by_container(demands, grants)


def _emptiness(card: Card, use: Use) -> tuple[bool, bool, int, int]:
    used = use.get(card.id, IDLE)
    return bool(card.degraded), used == IDLE, card.shareable_mib - used.memory_mib, -used.compute


def _parts(demands: Sequence[Demand]) -> list[_Part]:
    """Those that last come first, and among them the hardest."""
    kinds: dict[object, _Part] = {}
    for demand in demands:
        kinds.setdefault(demand if demand.shared else (demand.resource, demand.model), []).append(demand)

    def ease(part: _Part) -> tuple[object, ...]:
        first = part[0]
        memory = (-first.memory_percent, -first.memory_units, -first.memory_mib)
        return all(demand.transient for demand in part), first.shared, not first.model, memory, -first.compute

    return sorted(kinds.values(), key=ease)


def _by_container(demands: Sequence[Demand], grants: _Grants) -> Assignment:
    assignment: dict[str, tuple[Grant, ...]] = {}
    for demand in demands:
        if demand in grants:
            assignment[demand.container] = assignment.get(demand.container, ()) + grants[demand]
    return assignment


def _best_whole(demand: Demand, count: int, idle: Sequence[Card], topologies: Sequence[Topology]) -> list[Card] | None:
    if len(idle) < count:
        return None
    sound = [card for card in idle if not card.degraded]
    if len(sound) < len(idle):
        if best := _best_whole(demand, count, sound, topologies):
            return best
        idle = sorted(idle, key=lambda card: bool(card.degraded))
    topology = topology_of(topologies, demand.resource)
    by_index = {card.index: card for card in idle} if topology else {}
    if topology is None or len(by_index) < len(idle):  # Slices of one chip have the same index.
        return list(idle[:count])
    picked = pick(topology, tuple(by_index), count, demand.layout, distributed=demand.distributed)
    return [by_index[index] for index in picked.indices] if picked else None


class _Search:
    """Each part takes its best cards, and others only if a later part would then find none."""

    def __init__(
        self, demands: Sequence[Demand], cards: Sequence[Card], use: Use, topologies: Sequence[Topology]
    ) -> None:
        self._demands = demands
        self._cards = cards
        self._use = use
        self._topologies = topologies
        self._steps = 0

    def run(self, parts: Sequence[_Part], grants: _Grants) -> _Grants | None:
        if not parts:
            return grants
        for chosen in self._choices(parts[0], grants):
            self._steps += 1
            found = self.run(parts[1:], grants | _dealt(parts[0], chosen))
            if found is not None or self._steps > _MOST_STEPS:
                return found
        return None

    def _choices(self, part: _Part, grants: _Grants) -> Iterator[Sequence[Card]]:
        demand, count = part[0], cards_needed(part)[part[0].resource]
        own = self._taken(self._demands, grants) if grants else {}
        beside = self._taken(self._running_beside(part), grants) if grants else {}
        use = total_use((self._use, beside)) if beside else self._use
        fitting = [c for c in self._cards if demand.admits(c) and c.has_room(use.get(c.id, IDLE), demand.load_on(c))]

        topology = topology_of(self._topologies, demand.resource)
        if demand.shared:
            fitting.sort(key=lambda card: (not (demand.transient and card.id in own), _emptiness(card, use)))
        else:
            fitting.sort(key=lambda card: card.id not in own)
            borrowed = _best_whole(demand, count, [card for card in fitting if card.id in own], self._topologies)
            if best := borrowed or _best_whole(demand, count, fitting, self._topologies):
                yield best
            if topology and topology.layouts:
                return
        yield from self._unlike_sets(fitting, count, grants)

    def _running_beside(self, part: _Part) -> list[Demand]:
        """A plain init container runs beside the sidecars before it, and its own other demands."""
        if not all(demand.transient for demand in part):
            return list(self._demands)
        before = self._demands[: self._demands.index(part[-1])]
        return [demand for demand in before if not demand.transient]

    def _taken(self, demands: Sequence[Demand], grants: _Grants) -> Use:
        return pod_use(_by_container(demands, grants), demands)

    def _unlike_sets(self, cards: Sequence[Card], count: int, grants: _Grants) -> Iterator[Sequence[Card]]:
        """Sets that differ only in cards which no demand can tell apart are one."""
        kinds: dict[object, int] = {}
        known: dict[str, int] = {}

        def kind(card: Card) -> int:
            if card.id not in known:
                given = tuple(any(grant.id == card.id for grant in each) for each in grants.values())
                admitted = tuple(demand.admits(card) for demand in self._demands)
                traits = (self._use.get(card.id), card.shareable_mib, card.compute, card.tenants, given, admitted)
                known[card.id] = kinds.setdefault(traits, len(kinds))
            return known[card.id]

        seen: set[tuple[int, ...]] = set()
        for chosen in islice(combinations(cards, min(count, len(cards) + 1)), _MOST_STEPS):
            if (key := tuple(sorted(map(kind, chosen)))) not in seen:
                seen.add(key)
                yield chosen


def _dealt(part: _Part, chosen: Sequence[Card]) -> _Grants:
    grants: _Grants = {}
    for demand in part:
        loads = ((card, demand.load_on(card)) for card in chosen[: demand.count])
        grants[demand] = tuple(Grant(card.index, card.id, load.memory_mib, load.compute) for card, load in loads)
        if not demand.transient:
            chosen = chosen[demand.count :]
    return grants
