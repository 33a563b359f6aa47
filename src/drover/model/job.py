"""The one internal form of every kind of job."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any, Generic, NamedTuple, TypeVar

from drover.model.network import Nearness, Subgroups

Spec_co = TypeVar("Spec_co", covariant=True)


class RestartPolicy(StrEnum):
    NEVER = "Never"
    ON_FAILURE = "OnFailure"
    ALWAYS = "Always"
    EXIT_CODE = "ExitCode"


class CleanPolicy(StrEnum):
    NONE = "None"
    RUNNING = "Running"
    ALL = "All"


class Action(Enum):
    """What can follow the loss of a replica."""

    FAIL = auto()
    RESTART_GANG = auto()
    RESTART_ROLE = auto()
    RESTART_PARTITION = auto()
    REPLACE = auto()  # That pod alone.
    RESTART_IN_PLACE = auto()  # The kubelet does it; it only has to be counted.
    GO_ON = auto()  # Without that replica.
    COMPLETE = auto()

    @property
    def ends_attempt(self) -> bool:
        return self in (Action.FAIL, Action.RESTART_GANG, Action.COMPLETE)


class Move(Enum):
    """How a job leaves a card that has gone bad."""

    STAY = auto()
    GRACEFUL = auto()
    FORCED = auto()  # Its pods get no grace period.


class Event(Enum):
    POD_FAILED = auto()
    POD_TAKEN_AWAY = auto()
    POD_PENDING = auto()
    ROLE_FAILED = auto()  # Its containers have crashed more than `Role.most_crashes` times.
    ROLE_COMPLETED = auto()


@dataclass(frozen=True, kw_only=True)
class Rule:
    """The user's own answer to an event, in the kinds that let them give one. It overrides the restart policy."""

    action: Action
    events: Collection[Event] = ()
    exit_code: int | None = None
    delay_seconds: float = 0  # It lapses if the replica is running again by then.
    reason: str = ""  # For a job that it fails.


class Replica(NamedTuple):
    role: str
    number: int

    def __str__(self) -> str:
        return f"{self.role.lower()}-{self.number}"


@dataclass(frozen=True)
class Prerequisite:
    """A role's pods are made only once `needed` of these roles each have so many replicas ready."""

    ready: Mapping[str, int]
    needed: int


@dataclass(frozen=True, kw_only=True)
class Role:
    name: str
    replicas: int
    restart: RestartPolicy
    template: Mapping[str, Any]  # The user's pod template, unknown fields and all.
    path: tuple[str | int, ...]  # Where that stands in the manifest.
    container: str  # The one whose exit decides the replica's fate.
    serves: bool = False  # It never ends by itself, as a parameter server does not, so nobody waits for that.
    rejoins: bool = False  # Its peers can take in a lone replacement, so its loss restarts nobody else.
    hosts_peers: bool = False  # Its first replica keeps what all meet through, so that one cannot rejoin.
    knows_size: bool = False  # Though replicas can rejoin, more or fewer of them takes a restart.
    dispensable: bool = False  # A failure that is not retried ends that replica, and not the job.
    vetoes: bool = False  # Its loss counts even after the goal is met.
    after: Prerequisite | None = None
    rules: tuple[Rule, ...] = ()  # The first that matches applies.
    most_crashes: int | None = None
    partition_size: int = 1

    def can_rejoin(self, replica: Replica) -> bool:
        return self.rejoins and not (self.hosts_peers and replica.number == 0)

    def members(self) -> tuple[Replica, ...]:
        return tuple(Replica(self.name, number) for number in range(self.replicas))


@dataclass(frozen=True)
class Goal:
    """The job has succeeded once `needed` of these replicas have."""

    replicas: Collection[Replica]
    needed: int
    needed_by_role: Mapping[str, int] = field(default_factory=dict)
    once_all_ended: bool = False

    @classmethod
    def all_of(cls, *replicas: Replica) -> "Goal":
        return cls(replicas, len(replicas))


@dataclass(frozen=True, kw_only=True)
class RunPolicy:
    clean: CleanPolicy = CleanPolicy.NONE
    ttl_seconds: int | None = None
    deadline_seconds: int | None = None
    retries: int | None = None  # None is no limit.
    counts_restarts_in_place: bool = True
    suspended: bool = False
    managed_elsewhere: bool = False


@dataclass(frozen=True, kw_only=True)
class FaultPolicy:
    on_fault: Move = Move.GRACEFUL
    on_degraded: Move = Move.STAY
    restart: Action | None = None  # RESTART_GANG or REPLACE, in place of what the lost replica's role says.
    widens: bool = False  # A lone replacement that finds no room restarts the gang.
    retries_all: bool = False  # Whatever the restart policy.
    peers_pinned: bool = False  # A replica that starts is told its peers' cards, even of those that have not started.


@dataclass(frozen=True, kw_only=True)
class GangPolicy:
    least: int  # Replicas that must start together.
    least_by_role: Mapping[str, int] = field(default_factory=dict)
    queue: str = ""
    priority_class: str = ""
    least_resources: Mapping[str, str | int] = field(default_factory=dict)
    nearness: Nearness | None = None
    subgroups: tuple[Subgroups, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Job(Generic[Spec_co]):
    namespace: str
    name: str
    uid: str
    annotations: Mapping[str, str]
    roles: Mapping[str, Role]  # In rank order.
    goals: tuple[Goal, ...]  # Any one of them is enough.
    quorum: int  # It is Running once so many replicas have started.
    policy: RunPolicy
    gang: GangPolicy
    spec: Spec_co  # As the user wrote it; only the job's kind looks inside.
    labels: Mapping[str, str] = field(default_factory=dict)
    faults: FaultPolicy = FaultPolicy()
    not_acted_on: Mapping[str, str] = field(default_factory=dict)  # Settings that have no effect, each with why.
    addresses: Mapping[str, str] = field(default_factory=dict)  # The cluster IPs of its Services, once they exist.
    fence: int = 0  # See kinds/fences.py.

    @property
    def size(self) -> int:
        return sum(role.replicas for role in self.roles.values())

    def count(self, role: str) -> int:
        return self.roles[role].replicas if role in self.roles else 0

    def members(self) -> Iterator[Replica]:
        for role in self.roles.values():
            yield from role.members()

    def has(self, replica: Replica) -> bool:
        return replica.number < self.count(replica.role)
