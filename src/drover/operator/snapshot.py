"""All that a decision about one job may depend on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from drover.model.faults import Fault
from drover.model.job import Job, Replica
from drover.model.progress import Attempt, Progress
from drover.objects.jobpods import JobPod
from drover.objects.loglines import Stamped


class Why(NamedTuple):
    reason: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    job: Job[object]
    progress: Progress
    now: datetime
    pods: Sequence[JobPod] = ()  # Of every attempt.
    unschedulable: Why | None = None  # The scheduler's word on the job's PodGroup.
    obstacle: Why | None = None  # Why the API server last refused to make one of the job's children.
    pod_warnings: Mapping[str, Why] = field(default_factory=dict)  # By pod UID: what only an event tells.
    card_faults: Mapping[str, Sequence[Fault]] = field(default_factory=dict)  # By node. Some have lately ended.
    tails: Mapping[Replica, Sequence[Stamped]] = field(default_factory=dict)  # Read only when a replica is lost.

    def current(self, attempt: Attempt) -> dict[Replica, JobPod]:
        """The pods that stand for the job's replicas in this attempt. Any other has to go."""
        return {
            pod.replica: pod
            for pod in self.pods
            if pod.attempt == attempt.number
            and self.job.has(pod.replica)
            and attempt.replacing.get(str(pod.replica)) != pod.metadata.uid
        }
