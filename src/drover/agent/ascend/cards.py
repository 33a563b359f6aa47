"""Chips and their slices as Drover's cards, under the names that Huawei's device plugin gives them."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from drover.agent.ascend.chips import Chip, Slice
from drover.model.cards import Card, vendors_name

VENDOR = "ascend"
PREFIX = "huawei.com/"
_MIXED = {"Atlas 300V": "-V", "Atlas 300V Pro": "-VPro", "Atlas 300I Pro": "-IPro"}


class Unit(NamedTuple):
    """What a container can be given: a chip, or one slice of it."""

    card: Card
    chip: Chip
    slice: Slice | None = None

    @property
    def name(self) -> str:
        return vendors_name(self.card.id)

    @property
    def number(self) -> int:
        """That of its device node."""
        return self.slice.number if self.slice else self.chip.physical


def units_of(chips: Collection[Chip], node: str) -> dict[str, Unit]:
    """By card ID. Where a node has several kinds of inference card, each kind is a pool."""
    mixed = len({chip.product for chip in chips} & _MIXED.keys()) > 1
    return {
        unit.card.id: unit
        for chip in chips
        for unit in _units(chip, node, _MIXED.get(chip.product, "") if mixed else "")
    }


def _units(chip: Chip, node: str, variant: str) -> Iterator[Unit]:
    kind = chip.family.kind
    whole = f"{kind}{variant}-{chip.physical}@{node}"
    details = {"npuID": str(chip.address[0]), "chipID": str(chip.address[1]), "deviceIP": chip.ip, "dieID": chip.die}
    if chip.super_pod:
        details |= {"superPodID": str(chip.super_pod.number), "superDeviceID": str(chip.super_pod.device)}
    for part in chip.slices or (None,):
        card = Card(
            id=f"{kind}-{part.suffix}-{part.number}-{chip.physical}@{node}" if part else whole,
            index=chip.physical,
            vendor=VENDOR,
            model=f"{chip.family.value}-{part.cores}c" if part else chip.family.value,
            product=chip.name if chip.name.startswith("Ascend") else f"Ascend {chip.name}",
            resource=f"{PREFIX}{kind}-{part.suffix}" if part else f"{PREFIX}{kind}{variant}",
            memory_mib=(part or chip).memory_mib,
            bus_id=chip.bus_id,
            parent=whole if part else "",
            details={key: value for key, value in details.items() if value},
        )
        yield Unit(card, chip, part)
