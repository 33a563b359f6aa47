"""Why a gang waits."""

from enum import StrEnum

from msgspec import Struct


class Code(StrEnum):
    CAPACITY = "Capacity"  # Too little is free now.
    FRAGMENTED = "Fragmented"  # Enough is free, but not in pieces that its pods can use.
    NEVER_FITS = "NeverFits"  # It would not fit if every node were empty.
    CONSTRAINT = "Constraint"  # Selectors, affinity, taints or host ports keep it from the nodes it needs.
    TOPOLOGY = "Topology"  # There is room, but not as close together in the network as it demands.
    VOLUME = "Volume"
    UNSUPPORTED = "Unsupported"
    INCOMPLETE = "Incomplete"  # Members, or the PodGroup, do not exist yet.
    GATED = "Gated"
    BIND_FAILED = "BindFailed"
    QUOTA = "Quota"
    TURN = "Turn"  # There is room, but it is kept for a gang ahead.
    PREEMPTING = "Preempting"  # Its room is held while those that had it exit.
    DELAYED = "Delayed"  # It tolerates delay, and waits for fragments.
    MAINTENANCE = "Maintenance"  # The nodes that it needs are to be empty before it would end.
    QUEUE_CLOSED = "QueueClosed"
    QUEUE_RULE = "QueueRule"  # Its queue does not exist, or does not allow its priority or time limit.


class Reason(Struct, frozen=True):
    """Both texts are whole sentences. Neither names anything in another namespace."""

    code: Code
    message: str
    remedy: str = ""  # Given only where it is known to work.

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}" if self.remedy else self.message
