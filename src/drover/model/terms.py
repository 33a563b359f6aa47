"""The terms on which work asks to run, and those on which it was let in."""

from msgspec import Struct


class Terms(Struct, frozen=True, kw_only=True, cache_hash=True):
    """What a PodGroup or a pod says of itself. Where it is silent, its namespace or queue decides."""

    queue: str = ""
    submitter: str = ""
    priority_class: str = ""
    preemptable: bool | None = None
    delay_tolerance: float = 0
    time_limit: float | None = None
    least_run_time: float = 0
    fault: str = ""  # Why some of them cannot be read.

    def over(self, other: "Terms") -> "Terms":
        """These, and the other's where these are silent."""
        return Terms(
            queue=self.queue or other.queue,
            submitter=self.submitter or other.submitter,
            priority_class=self.priority_class or other.priority_class,
            preemptable=other.preemptable if self.preemptable is None else self.preemptable,
            delay_tolerance=self.delay_tolerance or other.delay_tolerance,
            time_limit=self.time_limit or other.time_limit,
            least_run_time=self.least_run_time or other.least_run_time,
            fault=self.fault or other.fault,
        )


NO_TERMS = Terms()


class Ticket(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True, gc=False):
    """What a pod was placed on. It goes with the Binding, so no later edit of the job or its queue changes the deal."""

    queue: str
    submitter: str = ""
    priority: int = 0
    preemptable: bool = False
    start: float  # Of its gang, in seconds since 1970, like the times below.
    safe_until: float = 0  # It is not preempted before this.
    end: float | None = None  # It is stopped then.
    yields_to: tuple[str, ...] = ()  # Opaque marks of the waiting gangs whose reserved room it borrowed.


class Priority(Struct, frozen=True):
    """A PriorityClass."""

    value: int
    preempts: bool = True
