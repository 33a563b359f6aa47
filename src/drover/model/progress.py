"""How far a job has come. The operator keeps this in the job's status, and remembers nothing else about it."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field

from drover.model.job import Replica
from drover.model.notices import Outbox

VERSION = 1
VERSION_WITH_STALL = 2  # A reader of version 1 knows neither that state nor that cause.


class State(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    STALLED = "Stalled"  # Its pods run, but it has shown no progress for its stall timeout.
    RESTARTING = "Restarting"
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"

    @property
    def ended(self) -> bool:
        return self in (State.SUCCEEDED, State.FAILED)

    @property
    def runs(self) -> bool:
        return self in (State.RUNNING, State.STALLED)

    @property
    def for_other_tools(self) -> "State":
        """Kubeflow's, Volcano's and arena's clients know no stall, and take a job whose pods run for Running."""
        return State.RUNNING if self.runs else self


class Cause(StrEnum):
    """Why a replica was lost."""

    ERROR = "Error"
    OUT_OF_MEMORY = "OutOfMemory"
    OVER_LIMIT = "OverLimit"
    BAD_IMAGE = "BadImage"
    POLICY = "Policy"  # One of the job's own rules applied.
    STALLED = "Stalled"

    EVICTED = "Evicted"
    PREEMPTED = "Preempted"
    TIME_LIMIT = "TimeLimit"
    DELETED = "Deleted"
    NODE_LOST = "NodeLost"
    REFUSED = "Refused"
    CARD_FAULT = "CardFault"
    CARD_DEGRADED = "CardDegraded"
    UNPLACED = "Unplaced"

    @property
    def is_own(self) -> bool:
        """Whether the job brought it on itself. Only then does it cost a retry."""
        return self in _OWN


_OWN = (Cause.ERROR, Cause.OUT_OF_MEMORY, Cause.OVER_LIMIT, Cause.BAD_IMAGE, Cause.POLICY, Cause.STALLED)


class _Stored(Struct, kw_only=True, rename="camel", omit_defaults=True):
    pass


class Failure(_Stored, kw_only=True):
    replica: str
    pod: str  # Empty if it was gone before the operator saw why.
    attempt: int
    cause: Cause
    message: str
    at: datetime
    node: str = ""
    container: str = ""
    exit_code: int | None = None
    last_lines: list[str] = field(default_factory=list)
    logs: str = ""  # The ConfigMap that holds the log tail of each replica at that moment.


class Countdown(_Stored, kw_only=True):
    """One of a role's rules, by its place among them, that will apply unless the replica runs again first."""

    rule: int
    due: datetime


class Attempt(_Stored, kw_only=True):
    """One run of the whole gang. Every pod carries the number of the attempt that it was made for."""

    number: int
    not_before: datetime | None = None  # No pod is replaced until then.
    stop_old_pods_at: datetime | None = None
    sizes: dict[str, int] = field(default_factory=dict)  # What its pods were told of the job's size.
    seen: dict[str, int] = field(default_factory=dict)  # By role: so many pods existed, so one that is missing is lost.
    running_since: datetime | None = None
    succeeded: dict[str, set[int]] = field(default_factory=dict)
    given_up: dict[str, set[int]] = field(default_factory=dict)
    countdowns: dict[str, Countdown] = field(default_factory=dict)  # By replica.
    replacing: dict[str, str] = field(default_factory=dict)  # By replica, the UID of a pod that has to go.
    crashes: dict[str, int] = field(default_factory=dict)  # By pod UID and container: those paid for.
    troubled_since: datetime | None = None
    goal_met_since: datetime | None = None
    stalled_since: datetime | None = None  # While it is Stalled, its last sign of progress.

    @property
    def done_count(self) -> int:
        return sum(map(len, (*self.succeeded.values(), *self.given_up.values())))

    def has_succeeded(self, replica: Replica) -> bool:
        return replica.number in self.succeeded.get(replica.role, ())

    def is_done(self, replica: Replica) -> bool:
        return self.has_succeeded(replica) or replica.number in self.given_up.get(replica.role, ())


class Progress(_Stored, kw_only=True):
    version: int
    state: State
    attempt: Attempt
    reason: str = ""
    message: str = ""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    suspended_at: datetime | None = None  # The last time.
    retries: int = 0
    streak: int = 0  # Restarts in quick succession, which lengthen the pause before the next.
    incidents: int = 0
    first_failure: Failure | None = None  # The replica that failed first, the last time that any did.
    earlier_failures: list[Failure] = field(default_factory=list)
    avoid_nodes: list[str] = field(default_factory=list)
    cut_off: list[int] = field(default_factory=list)  # The last attempts that left pods on a lost node.
    not_acted_on: dict[str, str] = field(default_factory=dict)
    outcomes: dict[str, str] = field(default_factory=dict)  # How each job that it waited for ended.
    code_revision: str = ""  # What the first fetch of the job's code got, which every later one must get too.
    outbox: Outbox | None = None

    @classmethod
    def new(cls) -> "Progress":
        return cls(version=VERSION, state=State.PENDING, attempt=Attempt(number=1))

    @property
    def fence(self) -> int:
        """The last attempt before this one whose pods may still be running somewhere, or 0."""
        return max((number for number in self.cut_off if number < self.attempt.number), default=0)

    @property
    def failures(self) -> list[Failure]:
        """Oldest first."""
        return [*self.earlier_failures, *filter(None, [self.first_failure])]
