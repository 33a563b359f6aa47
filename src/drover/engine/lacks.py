"""Why the cards themselves refuse pods: shares, models and layouts, which no count of cards can show."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from drover.engine.eligibility import Mask
from drover.engine.room import Supply
from drover.engine.stock import Shelves
from drover.engine.verdicts import copies, unnamed
from drover.engine.wording import memory
from drover.model.cards import ALL, Demand, Limits, cards_needed
from drover.model.pods import Shape
from drover.model.topology import Layout
from drover.model.words import agreeing, counted, listed


class Lack(NamedTuple):
    needs: str
    has: str
    scattered: bool = False  # There is enough in sum.


def card_lack(supply: Supply, shape: Shape, count: int, allowed: Mask, where: str) -> Lack | None:
    """None if the cards hold the pods, or if plain counts say why they do not."""
    demands = shape.demands
    if not supply.nodes.stock.matters(demands):
        return None
    counts = Shape(requests=tuple(request for request in shape.requests if shape.is_card(request[0])))
    room = supply.room(replace(counts, demands=demands), allowed)
    if room >= count or (all(demand.plain for demand in demands) and supply.room(counts, allowed) < count):
        return None

    pods = "" if count == 1 else f" for each of {count} pods"
    if len(demands) == 1:
        return Lack(
            _wanted(demands[0]) + pods, *_Survey(supply, demands[0], counts, count, room, allowed, where).says()
        )
    for demand in demands:
        alone = Shape(requests=tuple((name, 1) for name in demand.names or (demand.resource,)), demands=(demand,))
        if not _is_invalid(supply, demand, allowed) and (fit := supply.room(alone, allowed)) < count:
            survey = _Survey(supply, demand, replace(alone, demands=()), count, fit, allowed, where)
            return Lack(f"{_wanted(demand)} in container {demand.container}{pods}", *survey.says())
    together = replace(demands[0], count=cards_needed(demands)[demands[0].resource])
    if rule := _is_invalid(supply, together, allowed):
        return Lack(f"{_wanted(together)} in all its containers{pods}", rule)
    has = f"only {_such_pods(room)}" if room else "no node's cards have room for all of them together"
    wanted = listed([f"{_wanted(demand)} in {demand.container}" for demand in demands])
    return Lack(wanted + pods, has + where, scattered=True)


def _wanted(demand: Demand) -> str:
    """`2 GiB and 10% compute on 1 t4 card`"""
    models = (demand.model,) if demand.model else demand.limits.models if demand.limits else ()
    kind = f"{listed([model[:63] for model in models], last='or')} card" if models else "card"
    cards = counted(demand.count, kind) if models or demand.shared else f"{demand.count} {demand.resource}"
    if demand.limits and replace(demand.limits, models=()) != Limits():
        cards += " that its annotations allow"
    if not demand.shared:
        return cards
    if demand.memory_percent:
        amount = f"{demand.memory_percent}% of the memory"
    else:
        amount = memory(demand.memory_mib, up=True) if demand.memory_mib else _in_units(demand)
    compute = f" and {demand.compute}% compute" if demand.compute else ""
    return f"{amount}{compute} on {'each of ' if demand.count > 1 else ''}{cards}"


def _in_units(demand: Demand) -> str:
    """The unit is each node's own, so the amount goes by its resource's name."""
    return f"{demand.memory_units} {next((name for name in demand.names if 'mem' in name), 'units of memory')}"


def _such_pods(count: int) -> str:
    return f"{counted(count, 'such pod')} {agreeing(count, 'fits', 'fit')}"


def _layouts(supply: Supply, demand: Demand, allowed: Mask) -> list[Layout | None]:
    builds = (build for build, _ in supply.nodes.stock.builds(allowed) if demand.resource in build.pools)
    return [] if demand.shared else list(dict.fromkeys(build.layout(demand) for build in builds))


def _is_invalid(supply: Supply, demand: Demand, allowed: Mask) -> str:
    """The rule, if no node's layout lets a pod have that many cards."""
    layouts = _layouts(supply, demand, allowed)
    if not layouts or any(not each or each.split(demand.count, distributed=demand.distributed) for each in layouts):
        return ""
    rules = []
    for layout in filter(None, layouts):
        counts = sorted({split.count for split in layout.splits if not (split.lone and demand.distributed)})
        pod = "a pod of a job with several" if layout.split(demand.count, distributed=False) else "a pod"
        rules.append(f"on a {layout.name} node {pod} may have only {listed([*map(str, counts)] or ['0'], 16, 'or')}")
    return listed(rules)


class _Survey:
    """What the allowed nodes have for one demand."""

    def __init__(
        self, supply: Supply, demand: Demand, counts: Shape, pods: int, room: int, allowed: Mask, where: str
    ) -> None:
        self._supply, self._demand, self._counts, self._allowed, self._where = supply, demand, counts, allowed, where
        self._pods, self._room = pods, room
        self._shelves = self._look(demand, emptied=supply.emptied)

    def says(self) -> tuple[str, bool]:
        """The words, and whether there is enough in sum."""
        demand, suits = self._demand, self._shelves.suits
        if demand.limits and (demand.limits.ids or demand.limits.barred_ids) and suits.any():
            state = "" if self._supply.emptied else " now"
            return f"with the cards that it names by ID, {_such_pods(self._room)}{state}{self._where}", False
        if not suits.any():
            return self._none_suits(), False
        if rule := _is_invalid(self._supply, demand, self._allowed):
            return rule, False
        if self._supply.room(Shape(requests=(), demands=(demand,)), self._listed()) >= self._pods:
            name = next((n for n, amount in self._counts.requests if self._kubelet_room(n, amount) < self._pods), "it")
            return f"the cards have room{self._where}, but their nodes offer too little of {name}", False
        return self._for_a_share() if demand.shared else self._for_whole_cards()

    def _look(self, demand: Demand, *, emptied: bool) -> Shelves:
        stock = self._supply.nodes.stock
        return stock.shelves(unnamed(demand), stock.column(emptied=emptied)[self._allowed])

    def _listed(self) -> Mask:
        return self._allowed & self._supply.nodes.stock.listing(self._demand.resource)

    def _kubelet_room(self, name: str, amount: int) -> int:
        return self._supply.room(Shape(requests=((name, amount),)), self._listed())

    def _none_suits(self) -> str:
        demand = self._demand
        if demand.bare and self._look(replace(demand, bare=False), emptied=True).suits.any():
            return "no node's agent would hear of a container that gives these amounts with no count of cards"
        models: Counter[str] = Counter()
        for build, nodes in self._supply.nodes.stock.builds(self._allowed):
            for card in build.cards:
                models[card.model] += nodes * (card.healthy and not (demand.distributed and card.network_fault))
        others = [f"{count} {model}" for model, count in (+models).most_common()]
        place = f"there is no such card{self._where}" if self._where else "the cluster has no such card"
        return f"{place}{self._cut_off()}" + (f", only {listed(others)}" if others else "")

    def _for_whole_cards(self) -> tuple[str, bool]:
        demand, shelves, where = self._demand, self._shelves, self._where + self._cut_off()
        each = (shelves.suits & shelves.idle).sum(axis=1)
        free, enough = int(each.sum()), bool(each.sum() >= demand.count * self._pods)
        layouts = list(filter(None, _layouts(self._supply, demand, self._allowed)))
        if each.max() < demand.count and (enough or self._supply.emptied):
            but = f"no node has more than {each.max()}"
        elif not enough:
            have = f"there {agreeing(free, 'is', 'are')} {free}" if self._supply.emptied else ""
            return (have or f"{free} of {shelves.suits.sum()} {agreeing(free, 'is', 'are')} free") + where, False
        elif (each // demand.count).sum() < self._pods or not layouts:
            but = f"only {_such_pods(self._room)}"
        else:
            but = self._by_layout(layouts)
        if self._supply.emptied:
            return f"{'' if but.startswith('no node') else 'even on empty nodes '}{but}{where}", True
        return f"{free} {agreeing(free, 'is', 'are')} free{where}, but {but}", True

    def _by_layout(self, layouts: list[Layout]) -> str:
        fit = f"only {_such_pods(self._room)}" if self._room else "no pod fits"
        alone = [layout.name for layout in layouts if layout.one_pod_per_node and self._demand.distributed]
        together = Shape(requests=(), demands=(replace(self._demand, distributed=False),))
        if alone and self._supply.room(together, self._listed()) >= self._pods:
            return f"{fit}, since a {listed(alone, last='or')} node takes one pod of a job"
        names = listed([layout.name for layout in layouts], last="or")
        return f"{fit}, since a pod's cards must lie together as a {names} node is wired"

    def _cut_off(self) -> str:
        if not self._demand.distributed:
            return ""
        anyhow = self._look(replace(self._demand, distributed=False), emptied=self._supply.emptied)
        count = int((anyhow.suits & anyhow.idle & ~self._shelves.suits).sum())
        return f", not counting {counted(count, 'card')} with a network fault" if count else ""

    def _for_a_share(self) -> tuple[str, bool]:
        demand, shelves, where = self._demand, self._shelves, self._where
        shareable = shelves.suits & (shelves.size > 0)
        able = (copies(demand, shelves) > 0).sum(axis=1)
        if not shareable.any():
            return f"no card may be shared{where}", False
        if not (shareable & (shelves.size >= shelves.asked)).any():
            return f"the largest{where} has {memory(shelves.size[shareable].max(), up=False)} to share", False
        if self._supply.emptied and (most := shelves.compute[shareable].max()) < demand.compute:
            return f"no card{where} lets shares book more than {most}%", False
        if self._supply.emptied:
            few = able.max() < demand.count
            has = f"no node has more than {able.max()}" if few else f"even on empty cards only {_such_pods(self._room)}"
            return has + where, False

        usable = shareable & ~shelves.whole
        left, wanted = np.maximum(shelves.memory, 0) * usable, demand.count * self._pods
        free = f"{memory(left.sum(), up=False)} of {memory(shelves.size[shareable].sum(), up=False)} is free{where}"
        if left.sum() < shelves.asked[shareable].min() * wanted:
            return free, False
        roomy = usable & (shelves.memory >= shelves.asked)
        if not roomy.any():
            return f"{free}, but no card has more than {memory(left.max(), up=False)}", True
        enough = bool((shelves.compute * usable).sum() >= max(1, demand.compute) * wanted)
        if able.any():
            few = able.max() < demand.count
            but = f"no node has more than {able.max()} with room" if few else f"only {_such_pods(self._room)}"
            return f"{free}, but {but}", enough
        if not (roomy & (shelves.tenants > 0)).any():
            return f"{free}, but each card with that much has as many tenants as it may", False
        if demand.compute == ALL:
            return f"{free}, but all of a card's compute takes an idle card, and none is", False
        most = shelves.compute[roomy & (shelves.tenants > 0)].max()
        return f"{free}, but no card with that much has more than {most}% compute left", enough
