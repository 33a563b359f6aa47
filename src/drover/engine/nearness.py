"""Keeps a gang, or a subgroup of one, within the nearest network domain that holds it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

import numpy as np

from drover.engine.asks import size
from drover.engine.eligibility import Column, Mask
from drover.engine.network import Tier
from drover.engine.nodes import NodeTable
from drover.engine.room import Supply, total
from drover.engine.verdicts import DEGRADED
from drover.model.network import Nearness
from drover.model.pods import Pod

_MOST_DOMAINS_TRIED = 64


class Party:
    """Pods that should be close together: at least `needed` of those that wait, and those that are seated."""

    def __init__(
        self, nodes: NodeTable, nearness: Nearness, waiting: Sequence[Pod], needed: int, seated: Sequence[Pod]
    ) -> None:
        self.nodes = nodes
        self.nearness = nearness
        self.ladder = nodes.network.ladder(nearness, nodes.present)
        # A mere preference is not given up for the sake of a launcher, which moves no data.
        self._everyone = nearness.binding or not any(pod.shape.demands for pod in (*waiting, *seated))
        self.shapes = Counter(pod.shape for pod in waiting if self._everyone or pod.shape.demands)
        self.needed = needed - (len(waiting) - self.shapes.total())
        self.anchors = [nodes.hosts[pod.node].row for pod in seated if self._everyone or pod.shape.demands]

    def place(self, attempt: Callable[[], bool]) -> bool:
        """Make the attempt within one domain after another until it succeeds."""
        if self.shapes and self.ladder:
            for among in self._choices():
                with self._confined(among):
                    for within in self._domains():
                        with self._confined(within):
                            if attempt():
                                return True
        return not self.nearness.binding and attempt()

    def held(self, tier: Tier, supply: Supply) -> tuple[Column, Column]:
        """By domain, the most of the waiting pods that it could hold, and how many like them it has room for."""
        rooms = {shape: np.bincount(tier.domains, supply.room_by_node(shape)) for shape in self.shapes}
        held = np.sum([np.minimum(rooms[shape], count) for shape, count in self.shapes.items()], axis=0)
        for resource in {name for shape in rooms for name, _ in shape.requests} if len(rooms) > 1 else ():
            # Unlike pods draw on the same room. The smallest of them are the most that a domain's sum allows.
            amounts = np.cumsum(sorted(float(shape.request(resource)) for shape in self.shapes.elements()))
            if total(self.shapes, resource):
                free = np.bincount(tier.domains, supply.of(resource))
                held = np.minimum(held, np.searchsorted(amounts, free, side="right"))
        open_to_it = np.arange(len(held)) > 0
        for domain in set(tier.domains[self.anchors].tolist()):
            open_to_it &= np.arange(len(held)) == domain
        return held * open_to_it, np.sum(list(rooms.values()), axis=0)

    def _confined(self, within: Mask) -> AbstractContextManager[None]:
        assert self.nodes.confines is not None
        return self.nodes.confined(self.nodes.confines.narrowed(within, cardless_too=self._everyone))

    def _choices(self) -> Iterator[Mask]:
        """Being nearer is no reason to take a degraded card, or a node that the pods would rather avoid."""
        nodes, largest = self.nodes, max(self.shapes, key=size)
        room = Supply(nodes).room_by_node(largest)
        liking = nodes.eligibility(largest.rules).liking * (room > 0)
        shunned = (room > 0) & (liking < liking.max())
        if nodes.stock.matters(largest.demands):
            shunned |= (room > 0) & (nodes.verdicts.of(largest.demands, slice(None)).penalty >= DEGRADED)
        if shunned.any() and room[~shunned].sum() >= self.needed:
            yield ~shunned
        yield nodes.present

    def _domains(self) -> Iterator[Mask]:
        """Nearest tier first. In a tier: by the pods' own preferences, then all of them together, then the tightest."""
        supply, largest = Supply(self.nodes), max(self.shapes, key=size)
        room = supply.room_by_node(largest)
        liking = self.nodes.eligibility(largest.rules).liking * (room > 0)
        for position, tier in enumerate(self.ladder):
            held, spare = self.held(tier, supply)
            liked = np.zeros(len(held))
            np.maximum.at(liked, tier.domains, liking)
            order = np.lexsort((spare, -held, -liked))
            for domain in order[held[order] >= max(1, self.needed)][:_MOST_DOMAINS_TRIED]:
                within = tier.domains == domain
                if position:
                    yield self._gathered(self.ladder[:position], within, room)
                yield within
        if not self.nearness.binding:
            yield self._gathered(self.ladder, self.nodes.present, room)

    def _gathered(self, nearer: Sequence[Tier], within: Mask, room: Column) -> Mask:
        """No domain of the nearer tiers holds the party, so it takes as few of them as it can."""
        for tier in reversed(nearer):
            within = within & self._fewest(tier, room * within)
        return within

    def _fewest(self, tier: Tier, room: Column) -> Mask:
        """The fewest domains that have room between them, with those that the party is in already."""
        rooms = np.bincount(tier.domains, room)
        rooms[0] = 0
        chosen = np.zeros(len(rooms), np.bool_)
        chosen[tier.domains[self.anchors]] = True
        left = self.shapes.total() - rooms[chosen].sum()
        rooms[chosen] = 0
        while left > 0 and rooms.any():
            domain = np.where(rooms >= left, rooms, np.inf).argmin() if rooms.max() >= left else rooms.argmax()
            chosen[domain], left, rooms[domain] = True, left - rooms[domain], 0
        return chosen[tier.domains]
