"""Finds nodes for the pods that an ask is missing.

For like pods the answer is exact. For unlike pods it is bin packing, so ever dearer ways are tried in turn:
the hardest shape first; then whichever shape failed first; then, for a small gang, a bounded search.
A gang with required ties goes to `seating` before any of those.
"""

from collections import Counter
from collections.abc import Sequence

from drover.engine.asks import Ask, choose, size, smallest_first
from drover.engine.room import Supply
from drover.engine.seating import seat
from drover.engine.transaction import Transaction
from drover.model.pods import Pod, Shape

_MOST_ORDERS = 4
_LARGEST_SEARCHED_GANG = 32
_SEARCH_STEPS = 500
_SEARCH_WIDTH = 16


def fit(transaction: Transaction, ask: Ask) -> bool:
    """Place all that are missing, or nothing."""
    if ask.missing.pods == 1 and len(ask.ready) == 1:
        return transaction.place_best(ask.ready[0])

    supply = Supply(transaction.cluster.nodes)
    rooms = {shape: supply.room(shape) for shape in {pod.shape for pod in ask.ready}}
    first = choose(ask.ready, ask.missing, rooms.__getitem__)
    if first is None:
        return False
    if (ask.tied and seat(transaction, ask, first)) or _pack(transaction, first, rooms):
        return True
    if len(first) == len(ask.ready):
        return False
    smallest = choose(smallest_first(ask.ready), ask.missing, rooms.__getitem__)
    return smallest is not None and smallest != first and _pack(transaction, smallest, rooms)


def _pack(transaction: Transaction, pods: Sequence[Pod], rooms: dict[Shape, int]) -> bool:
    need = Counter(pod.shape for pod in pods)
    if len(need) <= 1 and not any(map(_has_crossing_ties, need)):
        return _place_in_order(transaction, pods) is None
    if Supply(transaction.cluster.nodes).shortage(need):
        return False

    # A shape has little room when it is large, or when few nodes suit it.
    hardest_first = sorted(sorted(need, key=size, reverse=True), key=rooms.__getitem__)
    hardest_first.sort(key=_follows)
    order = hardest_first
    for _ in range(_MOST_ORDERS):
        failed = _place_in_order(transaction, _arranged(pods, order))
        if failed is None:
            return True
        order = [failed, *(shape for shape in order if shape != failed)]
    return len(pods) <= _LARGEST_SEARCHED_GANG and _Search(transaction, _arranged(pods, hardest_first)).run()


def _has_crossing_ties(shape: Shape) -> bool:
    """With domains of two kinds to keep apart in, even like pods can stand in each other's way."""
    if shape.ties is None:
        return False
    company = shape.ties.company
    return len({term.key for term in (*company.apart, *(spread.term for spread in company.spread))}) > 1


def _follows(shape: Shape) -> bool:
    """It needs other pods to be placed before it."""
    return bool(shape.ties and any(term.pods not in shape.ties.selected_by for term in shape.ties.company.near))


def _arranged(pods: Sequence[Pod], order: Sequence[Shape]) -> list[Pod]:
    places = {shape: place for place, shape in enumerate(order)}
    return sorted(pods, key=lambda pod: places[pod.shape])


def _place_in_order(transaction: Transaction, pods: Sequence[Pod]) -> Shape | None:
    """Give each pod its best node. If one has none, place none and return its shape."""
    mark = len(transaction.placements)
    for pod in pods:
        if not transaction.place_best(pod):
            transaction.roll_back(keep=mark)
            return pod.shape
    return None


class _Search:
    """Depth first, over each pod's best nodes. It skips nodes and partial answers just like ones it has tried."""

    def __init__(self, transaction: Transaction, pods: Sequence[Pod]) -> None:
        self._transaction = transaction
        self._pods = pods
        self._mark = len(transaction.placements)
        self._nodes = nodes = transaction.cluster.nodes
        shapes = {pod.shape for pod in pods}
        self._free = [nodes.free[name] for name in {name for shape in shapes for name, _ in shape.requests}]
        self._by_cards = any(nodes.stock.matters(shape.demands) for shape in shapes)
        self._allowed = [nodes.eligibility(shape.rules).allowed for shape in shapes]
        terms = (term for shape in shapes if shape.ties for term in shape.ties.required())
        self._domains = [nodes.domains(key) for key in {term.key for term in terms}]
        self._tried: set[object] = set()

    def run(self) -> bool:
        placements = self._transaction.placements[self._mark :]
        depth = len(placements)
        if depth == len(self._pods):
            return True
        state = frozenset(Counter((placed.pod.node, placed.pod.shape) for placed in placements).items())
        if state in self._tried or len(self._tried) >= _SEARCH_STEPS:
            return False
        self._tried.add(state)

        pod = self._pods[depth]
        for row in self._distinct(self._transaction.cluster.ranking.leading(pod.shape, _SEARCH_WIDTH)):
            self._transaction.place(pod, row)
            if self.run():
                return True
            self._transaction.roll_back(keep=self._mark + depth)
        return False

    def _distinct(self, rows: Sequence[int]) -> list[int]:
        kinds: dict[object, int] = {}
        for row in rows:
            free = tuple(column[row] for column in self._free)
            allowed = tuple(mask[row] for mask in self._allowed)
            domains = tuple(column[row] for column in self._domains)
            cards = self._nodes.stock.column()[row] if self._by_cards else None
            kinds.setdefault((free, allowed, domains, cards, frozenset(self._nodes.rows[row].ports)), row)
        return list(kinds.values())
