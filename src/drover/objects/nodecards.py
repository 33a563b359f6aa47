"""NodeCards: a node's cards as its agent sees them, under the node's name.

Every user may read it, so it names pods only by UID.
"""

from datetime import datetime, timedelta
from typing import Annotated

import msgspec
from msgspec import field

from drover.model.cards import Card, Load
from drover.model.faults import Fault
from drover.model.topology import Topology
from drover.objects.meta import Meta, Wire

# Keys of `details`: a card's own, and then a node's.
FIRMWARE = "firmware"
ASCEND_FIRMWARE = "ascendFirmware"
ASCEND_FIRMWARE_WANTED = "ascendFirmwareWanted"  # By the driver, as ranges: `[6.4.0,6.4.99],[7.0.0,7.7.99]`.

NEEDS_DRIVER_LABEL = "drover.dev/needs-nvidia-driver"
"""On a Node. Its value is the node's system as the tags of NVIDIA's driver images spell it, such as `ubuntu22.04`."""

MEASURED_EVERY = timedelta(minutes=2)
_LATENESS = timedelta(minutes=1)


class Activity(Wire):
    compute_percent: int = 0
    memory_mib: int = 0


class Measured(Wire):
    """An agent that dies leaves its last word behind, so that is believed only while it is renewed."""

    at: datetime
    unread: Annotated[list[str], msgspec.Meta(description="The cards whose driver does not tell their use.")] = field(
        default_factory=list
    )
    idle_since: Annotated[
        dict[str, datetime], msgspec.Meta(description="By ID, the cards that have long been held but idle.")
    ] = field(default_factory=dict)

    @property
    def good_until(self) -> datetime:
        return self.at + MEASURED_EVERY + _LATENESS


class Inventory(Wire):
    cards: list[Card] = field(default_factory=list)
    drivers: Annotated[dict[str, str], msgspec.Meta(description="Driver version by vendor.")] = field(
        default_factory=dict
    )
    holders: Annotated[
        dict[str, list[str]], msgspec.Meta(description="By card ID, the UIDs of the pods that hold it.")
    ] = field(default_factory=dict)
    shares: Annotated[
        dict[str, dict[str, Load]],
        msgspec.Meta(description="By card ID and then by UID, what each holder has, unless it is the whole card."),
    ] = field(default_factory=dict)
    faults: Annotated[
        list[Fault], msgspec.Meta(description="Those that stand, and then the latest that have ended.")
    ] = field(default_factory=list)
    use: Annotated[
        dict[str, Activity],
        msgspec.Meta(description="By card ID, roughly what it is doing. An idle card is left out."),
    ] = field(default_factory=dict)
    measured: Measured | None = None  # Only while a card is held.
    notes: Annotated[list[str], msgspec.Meta(description="What the agent leaves to others, and why.")] = field(
        default_factory=list
    )
    topologies: list[Topology] = field(default_factory=list)
    details: Annotated[dict[str, str], msgspec.Meta(description="Facts that only a vendor's code reads.")] = field(
        default_factory=dict
    )


class NodeCards(Wire):
    metadata: Meta
    status: Inventory = field(default_factory=Inventory)  # Not a subresource, so one write makes it whole.
