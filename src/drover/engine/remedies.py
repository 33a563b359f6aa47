"""Changes that would let a gang start. Each is tried before it is offered.

Only for like pods is that trial exact, so a gang of unlike pods, or one with ties, is offered none.
"""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from drover.engine.eligibility import Rule
from drover.engine.room import Need, Supply
from drover.model.cards import Demand
from drover.model.pods import Shape
from drover.model.words import counted

_MOST_ON_A_NODE = 64
_MEMORY_STEP_MIB = 256
_WITHOUT = {
    Rule.SELECTOR: "Without its nodeSelector it would start now.",
    Rule.AFFINITY: "Without its required node affinity it would start now.",
    Rule.CORDON: "Were no node cordoned, it would start now.",
    Rule.TAINT: "If it tolerated the nodes' taints it would start now.",
}


def less(supply: Supply, need: Need) -> str:
    """Asking less of the cards."""
    (shape, count), *others = need.items()
    if others or _tied(shape) or not shape.demands:
        return ""
    if len(shape.demands) > 1 and supply.nodes.stock.matters(shape.demands):
        return ""
    change = _any_model(supply, shape, count) or (_smaller_share if shape.demands[0].shared else _fewer_cards)(
        supply, shape, count
    )
    return f"With {change} it would {'fit the cluster' if supply.emptied else 'start now'}." if change else ""


def _fewer_cards(supply: Supply, shape: Shape, count: int) -> str:
    demand = shape.demands[0]
    resource = demand.names[0] if demand.names else demand.resource

    def too_many(cards: int, demands: tuple[Demand, ...] = ()) -> bool:
        requests = tuple((name, cards if name == resource else amount) for name, amount in shape.requests)
        return supply.room(replace(shape, requests=requests, demands=demands)) < count

    most = min(shape.request(resource) - 1, int(supply.of(resource).max()), 1 << 30)
    cards = bisect_left(range(1, most + 1), True, key=too_many)
    if supply.nodes.stock.matters(shape.demands):  # A layout may allow 4 and not 3.
        fewer = range(min(cards, int(supply.nodes.cards.max()), _MOST_ON_A_NODE), 0, -1)
        cards = next((each for each in fewer if not too_many(each, (replace(demand, count=each),))), 0)
    return f"{counted(cards, 'card')} a pod" if cards else ""


def _any_model(supply: Supply, shape: Shape, count: int) -> str:
    demand = shape.demands[0]
    if not demand.model and not (demand.limits and demand.limits.models):
        return ""
    anyhow = replace(demand, model="", limits=demand.limits and replace(demand.limits, models=()), bare=False)
    return "any model of card" if _would_hold(supply, shape, anyhow, count, ()) else ""


def _smaller_share(supply: Supply, shape: Shape, count: int) -> str:
    demand = shape.demands[0]
    names = [name for name, _ in shape.requests if shape.is_card(name)]
    if demand.resource in names:  # The kubelet takes each for a whole card, whatever its size.
        return ""

    def most(field: str, step: int = 1) -> int:
        def too_much(amount: int) -> bool:
            return not _would_hold(supply, shape, replace(demand, **{field: amount}), count, names)

        return step * bisect_left(range(step, getattr(demand, field), step), True, key=too_much)

    each = "" if demand.count == 1 else " on each card"
    if mib := most("memory_mib", _MEMORY_STEP_MIB):
        return f"{mib} MiB{each}"
    if units := most("memory_units"):
        return f"{units} in place of {demand.memory_units}{each}"
    if percent := most("memory_percent"):
        return f"{percent}% of the memory{each}"
    return f"{compute}% compute{each}" if (compute := most("compute")) else ""


def _would_hold(supply: Supply, shape: Shape, demand: Demand, count: int, names: Sequence[str]) -> bool:
    """Where an agent lists the cards and the node offers the names, what fits the cards fits the kubelet's counts."""
    nodes = supply.nodes
    among = nodes.eligibility(shape.rules).allowed & nodes.stock.listing(demand.resource)
    for name in names:
        among &= supply.of(name) > 0
    requests = tuple(request for request in shape.requests if not shape.is_card(request[0]))
    return supply.room(replace(shape, requests=requests, demands=(demand,)), among) >= count


def fewer_rules(supply: Supply, need: Need) -> str:
    (shape, count), *others = need.items()
    if others or _tied(shape):
        return ""
    barred = supply.nodes.eligibility(shape.rules).barred
    for rule, remedy in _WITHOUT.items():
        if rule not in barred:
            continue
        among = supply.nodes.present.copy()
        for other in barred.keys() - {rule}:
            among &= ~barred[other]
        if supply.room(shape, among) >= count:
            return remedy
    return ""


def _tied(shape: Shape) -> bool:
    return bool(shape.ties and shape.ties.required())
