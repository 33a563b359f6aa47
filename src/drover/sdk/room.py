"""How large a job the free cards would hold. Quotas, CPU and memory are the scheduler's to weigh."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from drover.engine.wiring import pick
from drover.model.cards import IDLE, Card, Load, Use
from drover.model.topology import Topology, topology_of
from drover.objects.meta import Wire


class Room(Wire, kw_only=True):
    """On the cards of one model."""

    model: str
    cards: int
    free: int
    worker: int  # The most whole cards that a job of one replica could have.
    workers: dict[int, int]  # By the cards of each, how many replicas of one job would fit.
    share_mib: int  # The largest share.

    @property
    def largest_job(self) -> tuple[int, int]:
        """Its replicas, and the cards of each. Of jobs with as many cards, the one with the fewest replicas."""
        shapes = [(1, self.worker), *((count, each) for each, count in self.workers.items())]
        return max(shapes, key=lambda shape: (shape[0] * shape[1], shape[1]))


def room_on(cards: Sequence[Card], use: Use, topologies: Sequence[Topology], *, usable: bool) -> list[Room]:
    rooms = []
    for model, pool in dict.fromkeys((card.model, card.resource) for card in cards):
        alike = [card for card in cards if (card.model, card.resource) == (model, pool)]
        sound = [card for card in alike if usable and card.healthy]
        idle = [card for card in sound if card.id not in use]
        # Closeness decides only which cards are best, and the search for those is costly.
        rules = msgspec.structs.replace(topology_of(topologies, pool) or Topology(resource=pool), closeness=())
        sizes = range(1, len(idle) + 1)
        linked = [card for card in idle if not card.network_fault]
        rooms.append(
            Room(
                model=model,
                cards=len(alike),
                free=len(idle),
                worker=max((size for size in sizes if _fitting(rules, idle, size, distributed=False)), default=0),
                workers={size: count for size in sizes if (count := _fitting(rules, linked, size, distributed=True))},
                share_mib=max((_share_left(card, use.get(card.id, IDLE)) for card in sound), default=0),
            )
        )
    return rooms


def total_room(rooms: Iterable[Room]) -> list[Room]:
    """Of many nodes, by model."""
    by_model: dict[str, list[Room]] = {}
    for room in rooms:
        by_model.setdefault(room.model, []).append(room)
    return [
        Room(
            model=model,
            cards=sum(room.cards for room in alike),
            free=sum(room.free for room in alike),
            worker=max(room.worker for room in alike),
            workers=dict(sum((Counter(room.workers) for room in alike), Counter())),
            share_mib=max(room.share_mib for room in alike),
        )
        for model, alike in sorted(by_model.items())
    ]


def _fitting(rules: Topology, idle: Sequence[Card], size: int, *, distributed: bool) -> int:
    if (layout := rules.layout()) is None:
        return len(idle) // size
    left, count = tuple(card.index for card in idle), 0
    while picked := pick(rules, left, size, "", distributed=distributed):
        left, count = tuple(index for index in left if index not in picked.indices), count + 1
    return min(count, 1) if layout.one_pod_per_node else count


def _share_left(card: Card, used: Load) -> int:
    left = card.shareable_mib - used.memory_mib
    return left if left > 0 and card.has_room(used, Load(left, 0, 1)) else 0
