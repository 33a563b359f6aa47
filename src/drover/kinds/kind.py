"""What a kind of job must say about itself. The operator does the rest, in the same way for all."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from typing import ClassVar, Generic, TypeVar

import msgspec

from drover.kinds import names
from drover.model.job import Job, Replica
from drover.model.progress import Progress, State
from drover.objects import crd, resources
from drover.objects.jobs import JobObject
from drover.objects.meta import Json
from drover.objects.nesting import MOST_LEVELS, is_too_deep
from drover.objects.resources import Resource
from drover.objects.schema import InvalidField, check, schema_of, without_nulls

Spec = TypeVar("Spec")

# What a Child may be. The operator watches these, and the chart grants it each.
CHILD_RESOURCES = (
    resources.POD_GROUPS,
    resources.SERVICES,
    resources.CONFIG_MAPS,
    resources.SECRETS,
    resources.CLAIMS,
    resources.SERVICE_ACCOUNTS,
    resources.ROLES,
    resources.ROLE_BINDINGS,
    resources.NETWORK_POLICIES,
    resources.DEPLOYMENTS,
    resources.AUTOSCALERS,
)

# What `kubectl get -o wide` adds to every kind's own columns.
WHY_COLUMNS = (
    crd.column("Reason", ".status.drover.reason", wide=True),
    crd.column("Message", ".status.drover.message", wide=True),
)


@dataclass(frozen=True)
class Site:
    """What the administrator chose at install time."""

    image: str  # Drover's own, for the containers that it adds to a job.
    image_pull_policy: str = "IfNotPresent"
    scheduler: str = "drover"
    cluster_domain: str = ""  # Added to the addresses in TF_CONFIG.
    rdma_resource: str = "rdma/hca"
    tensorboard_image: str = ""  # By default, Drover's own.
    keep_demands: bool = False  # Another product serves the cards, and needs demands as they were written.
    pull_secrets: tuple[str, ...] = ()  # For Drover's image, by their names in each job's own namespace.
    mps: bool = False  # The agents cap shares of compute with MPS.
    rerouted: tuple[str, ...] = ()  # Other schedulers of the cluster. A pod that names one gets `scheduler`.


class Generated(Enum):
    SSH_PRIVATE_KEY = auto()
    SSH_PUBLIC_KEY = auto()
    TOKEN = auto()


@dataclass(frozen=True)
class Child:
    """An object that a job needs beside its pods. The operator makes it, keeps it, and lets it go with the job."""

    resource: Resource
    name: str
    fields: Json  # All but `apiVersion`, `kind` and what the operator adds to `metadata`.
    replica: Replica | None = None  # The pod that it goes with, if a clean policy deletes that.
    while_active: bool = False  # It goes when the job ends or is suspended.
    addressed: bool = False  # A Service whose cluster IP the pods are told, so none is made before it has one.
    shaped_for: Replica | None = None  # While that one's pod is another operator's work, so is this.
    generated: Mapping[str, Generated] = field(default_factory=dict)  # A Secret's keys that the operator fills, once.


Tally = Mapping[str, Counter[str]]
"""By role, how many replicas are in each pod phase."""


class Kind(ABC, Generic[Spec]):
    resource: ClassVar[Resource]
    short_names: ClassVar[tuple[str, ...]] = ()
    spec_type: type[Spec]

    def read(self, stored: JobObject, *, strict: bool = False) -> Job[Spec]:
        """Raises InvalidField. With `strict`, so does a field that the API server would drop as unknown."""
        if is_too_deep(stored.spec):
            raise InvalidField(("spec",), f"is nested more than {MOST_LEVELS} levels deep, which is the limit")
        check(stored.spec, schema_of(self.spec_type), ("spec",), strict=strict)
        job = self.interpret(stored, msgspec.convert(without_nulls(stored.spec), self.spec_type))
        return replace(job, labels=stored.metadata.labels)

    def pod_name(self, job: Job[Spec], replica: Replica) -> str:
        return names.object_name(job.name, str(replica))

    def fenced(self, job: Job[Spec], fence: int) -> Job[Spec]:
        """The job as its pods are to be made after an attempt that lost a node. See fences.py."""
        return replace(job, fence=fence)

    def group_name(self, job: Job[Spec]) -> str:
        """The name of the job's PodGroup."""
        return job.name

    @abstractmethod
    def interpret(self, stored: JobObject, spec: Spec) -> Job[Spec]:
        """Check the rules that a schema cannot, and give the job its internal form."""

    @abstractmethod
    def shape_pod(self, job: Job[Spec], replica: Replica, pod: Json, site: Site) -> None:
        """Add the kind's labels, ports and environment to a copy of the role's template."""

    @abstractmethod
    def children(self, job: Job[Spec], running: Sequence[Replica], site: Site) -> Iterable[Child]:
        """Called at every look, so what changes with the `running` replicas is kept current."""

    @abstractmethod
    def status(self, stored: JobObject, job: Job[Spec] | None, progress: Progress, tally: Tally, now: datetime) -> Json:
        """What the kind's own clients expect; an invalid job has no `job`. `now` alone must not change it."""

    @abstractmethod
    def foreign_state(self, stored: Json) -> tuple[State, str, str]:
        """The state, reason and message in a status that the kind's upstream controller wrote."""

    @abstractmethod
    def definition(self) -> Json:
        """The kind's CRD."""
