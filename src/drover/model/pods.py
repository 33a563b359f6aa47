"""Pods, as far as placing them goes."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from drover.model.cards import Demand, Use
from drover.model.gangs import GangKey
from drover.model.neighbours import Company, Labels, Ties
from drover.model.nodes import Rules
from drover.model.reasons import Reason
from drover.model.terms import NO_TERMS, Terms, Ticket

ANY_ADDRESS = "0.0.0.0"


class HostPort(Struct, frozen=True):
    port: int
    protocol: str = "TCP"
    address: str = ANY_ADDRESS

    def clashes(self, other: "HostPort") -> bool:
        if (self.port, self.protocol) != (other.port, other.protocol):
            return False
        return self.address == other.address or ANY_ADDRESS in (self.address, other.address)

    def __str__(self) -> str:
        return f"{self.port}/{self.protocol}"


class Shape(Struct, frozen=True, kw_only=True, cache_hash=True):
    """All that decides where a pod fits. Pods of one shape are interchangeable, so answers are cached by it."""

    requests: tuple[tuple[str, int], ...]  # As the kubelet counts them, cards and a pod slot included. None is 0.
    demands: tuple[Demand, ...] = ()
    ports: tuple[HostPort, ...] = ()
    rules: Rules = Rules()
    ties: Ties | None = None  # They depend on other pods, so the engine adds them for each turn.

    @property
    def untied(self) -> "Shape":
        return replace(self, ties=None) if self.ties else self

    def request(self, resource: str) -> int:
        for name, amount in self.requests:
            if name == resource:
                return amount
        return 0

    def is_card(self, resource: str) -> bool:
        return any(resource == demand.resource or resource in demand.names for demand in self.demands)


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


_ENDED = frozenset((Phase.SUCCEEDED, Phase.FAILED))


class Life(Struct, frozen=True, kw_only=True, gc=False):
    """How a pod ends, and what happens then."""

    endless: bool = False  # Its containers are always restarted.
    replaced: bool = False  # A controller makes another if it is deleted.
    deadline: float | None = None  # The kubelet stops it after so many seconds.
    grace: int = 30  # Between SIGTERM and SIGKILL.


class Pod(Struct, frozen=True, kw_only=True, gc=False):
    uid: str
    namespace: str
    name: str
    shape: Shape
    ours: bool = True  # It names this scheduler.
    group: str = ""
    role: str = ""
    quorum: int = 0  # Of a gang that has no PodGroup.
    priority: int = 0
    preempts: bool = True
    terms: Terms = NO_TERMS
    life: Life = Life()
    created: float = 0.0
    labels: Labels = {}
    company: Company | None = None
    claims: tuple[str, ...] = ()
    obstacle: Reason | None = None  # Something in the pod itself keeps it from being placed.

    node: str = ""
    cards: Use = {}  # As its annotation has them.
    reserved: bool = False  # `node` and `cards` are our decision, which the API server has yet to confirm.
    phase: Phase = Phase.PENDING
    terminating: bool = False
    gone_by: float = 0.0  # If it is terminating, when its grace ends.
    ticket: Ticket | None = None  # Only a pod that Drover placed has one.
    nominated: str = ""  # The node on which room is held for it.

    @property
    def gang(self) -> GangKey:
        return GangKey(self.namespace, self.group or self.name, not self.group)

    @property
    def finished(self) -> bool:
        return self.phase in _ENDED

    @property
    def waits(self) -> bool:
        return self.ours and not (self.node or self.terminating or self.finished)

    @property
    def holds(self) -> bool:
        return bool(self.node) and not self.finished

    @property
    def start(self) -> float:
        return self.ticket.start if self.ticket else self.created

    @property
    def end(self) -> float | None:
        """By when it will have been stopped, if anything says so."""
        limit = self.ticket.end if self.ticket else None
        if self.life.deadline is None:
            return limit
        deadline = max(self.start, self.created) + self.life.deadline
        return deadline if limit is None else min(limit, deadline)

    @property
    def counts(self) -> bool:
        """Towards its gang's minimum."""
        return bool(self.node) and not self.terminating and self.phase is not Phase.FAILED
