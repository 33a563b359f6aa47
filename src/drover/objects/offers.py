"""The resources that a node advertises for its cards, so that the kubelet admits a demand in any spelling."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from drover.model.cards import ALL, GIB, Card
from drover.objects.spellings import CARD_COUNTS, DIALECTS, MODEL, NVIDIA_GPU, Dialect, Part, spelling


class Offer(NamedTuple):
    amounts: dict[str, int]  # By card ID, so that a fault can take out that card's part.
    served: bool  # By a device plugin, with a token for each unit. The others are only numbers in the Node's capacity.

    @property
    def total(self) -> int:
        return sum(self.amounts.values())


def offers(cards: Sequence[Card]) -> dict[str, Offer]:
    """By resource name. Cards that may not be shared are offered only under their pool's own name.

    Memory in MiB is never served: a token for each would pass the kubelet's limit of 4 MiB for a message.
    """
    found: dict[str, Offer] = {}
    for card in cards:
        for name, amount, served in _offered(card):
            found.setdefault(name, Offer({}, served)).amounts[card.id] = amount
    return found


def _offered(card: Card) -> Iterator[tuple[str, int, bool]]:
    yield card.resource, 1, True
    if card.resource != NVIDIA_GPU or card.tenants == 1:
        return
    for name in CARD_COUNTS:
        yield name, 1, False
    amounts = {
        Part.COUNT: card.tenants,
        Part.MIB: card.shareable_mib,
        Part.UNITS: card.shareable_mib // card.memory_unit_mib,
        Part.PERCENT: ALL,
        Part.COMPUTE: card.compute,
    }
    for dialect in DIALECTS:
        for part, name in _names(dialect, card) if dialect.advertised else ():
            yield name, amounts[part], part in dialect.served or (part is Part.UNITS and card.memory_unit_mib == GIB)


def _names(dialect: Dialect, card: Card) -> Iterator[tuple[Part, str]]:
    for part, pattern in dialect.names.items():
        for model in card.model_names if MODEL in pattern else ("",):
            name = pattern.replace(MODEL, model.replace("-", "_"))
            if spelling(name) and len(name.partition("/")[2]) <= 63:  # The most that Kubernetes allows.
                yield part, name
