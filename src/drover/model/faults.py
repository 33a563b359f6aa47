"""What can be wrong with a card, in the same terms for every vendor."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class Level(StrEnum):
    """What Drover does about a fault, from the mildest to the gravest."""

    NOTICE = "Notice"  # It is shown and counted. An application's own error is one.
    DEGRADED = "Degraded"  # The card works, but worse. It stays in service, and a job may ask to be moved.
    RESTART = "Restart"  # The card stays in service, but jobs that were on it when this began restart.
    DRAIN = "Drain"  # The card takes no new pod. Those on it stay.
    FATAL = "Fatal"  # The card is out of service, and the jobs on it restart elsewhere.

    @property
    def gravity(self) -> int:
        return list(Level).index(self)

    @property
    def withholds(self) -> bool:
        return self in (Level.DRAIN, Level.FATAL)


class Scope(StrEnum):
    CARD = "Card"
    NETWORK = "Network"  # The card's own network port. It matters only to jobs of several pods.
    NODE = "Node"  # Something else in the machine. It is listed once for each card.


class Fault(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    card: str  # Its ID.
    code: str  # The vendor's, such as `Xid79`; or `Lost` or `Cordoned`. A card has each code at most once.
    level: Level
    message: str  # A sentence.
    since: datetime
    scope: Scope = Scope.CARD
    vendor_level: str = ""  # Where the vendor has levels of its own, such as `SeparateNPU`.
    ended: datetime | None = None

    @property
    def key(self) -> tuple[str, str]:
        return (self.card, self.code)

    @property
    def withholds(self) -> bool:
        """The card is given to no new pod at all."""
        return self.level.withholds and self.scope is not Scope.NETWORK
