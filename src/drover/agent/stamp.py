"""Variables in each answer to `Allocate`, which say whom it was meant for and what it gives.

The kubelet checkpoints the answer under the container that really got it. So the checkpoint shows whether
the agent identified that container rightly, and is enough to rebuild the ledger.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from drover.agent.kubelet.checkpoint import Allocation
from drover.model.cards import Assignment, Card, Grant

RECIPIENT = "DROVER_CARDS_FOR"
CARDS = "DROVER_CARDS"
SHARES = "DROVER_CARD_SHARES"  # For each card, `MIB:PERCENT`.


def stamp(pod_uid: str, container: str, grants: Sequence[Grant]) -> dict[str, str]:
    shares = ",".join(f"{grant.memory_mib}:{grant.compute}" for grant in grants if grant.memory_mib)
    variables = {RECIPIENT: f"{pod_uid}/{container}", CARDS: ",".join(grant.id for grant in grants), SHARES: shares}
    return {name: value for name, value in variables.items() if value}


def is_stamped(allocation: Allocation) -> bool:
    """If not, another device plugin made it."""
    return RECIPIENT in allocation.access.env


def is_misdelivered(allocation: Allocation) -> bool:
    return is_stamped(allocation) and allocation.access.env[RECIPIENT] != f"{allocation.pod_uid}/{allocation.container}"


def cards_given(allocation: Allocation) -> list[str]:
    return allocation.access.env.get(CARDS, "").split(",")


def recover(allocations: Iterable[Allocation], by_device_id: Mapping[str, Card]) -> dict[str, Assignment]:
    """What the checkpoint says that pods hold, by UID. Vendors' own plugins name cards in their device IDs."""
    by_id = {card.id: card for card in by_device_id.values()}
    pods: dict[str, dict[str, tuple[Grant, ...]]] = {}
    for allocation in allocations:
        if is_stamped(allocation):
            cards = [by_id.get(id_) for id_ in cards_given(allocation)]
        else:
            cards = [by_device_id.get(id_) for id_ in sorted(allocation.device_ids)]
        shares = re.findall(r"([0-9]+):([0-9]+)", allocation.access.env.get(SHARES, "")) or [(0, 0)] * len(cards)
        given = [
            Grant(card.index, card.id, *map(int, share)) for card, share in zip(cards, shares, strict=False) if card
        ]
        if given and not is_misdelivered(allocation):
            containers = pods.setdefault(allocation.pod_uid, {})
            containers[allocation.container] = tuple(dict.fromkeys((*containers.get(allocation.container, ()), *given)))
    return dict(pods)
