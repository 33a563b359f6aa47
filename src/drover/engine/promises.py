"""Room that is promised to gangs which still wait. It is kept by stand-ins: pods that exist only in the engine."""

from dataclasses import dataclass

from msgspec.structs import replace

from drover.engine.accounts import Account, Charge
from drover.model.gangs import GangKey
from drover.model.pods import Pod
from drover.model.queues import Amounts


@dataclass(frozen=True, slots=True)
class Hold:
    """Room that is being vacated for a gang. Nobody else gets it."""

    seats: tuple[Pod, ...]  # Its pods, each on its node.
    charge: Charge
    exiting: frozenset[str]  # The UIDs of the pods that it waits for.
    epoch: int


@dataclass(slots=True, eq=False)
class Reservation:
    """Where and when a gang is expected to start. Others use that room only if they will be out of its way."""

    gang: GangKey
    start: float | None  # None if it waits for work that declares no limit.
    seats: tuple[Pod, ...]  # Empty if it lacks only quota.
    accounts: frozenset[Account]
    need: Amounts
    leavers: tuple[Pod, ...]  # Those whose room or quota it will have.
    review_at: float | None  # When one of them will have run so long that it is taken to have no end.
    basis: object  # What it was worked out from.
    made: float
    firm: bool = False  # It has kept someone waiting, so it no longer goes to whoever is first in turn.
    contested: bool = False  # Another gang would have it otherwise.


def stand_in(pod: Pod) -> Pod:
    """It takes the pod's room, and is nobody's neighbour."""
    return replace(pod, uid=f"held:{pod.uid}", shape=pod.shape.untied, labels={}, company=None, claims=())
