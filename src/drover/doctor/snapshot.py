"""All that the checks know of a cluster.

A bundle holds it whole, so no field may carry free text: see `discretion.py`.
"""

from datetime import datetime
from typing import TypeVar

from msgspec import Struct, field

from drover.install.neighbours import Neighbour, Role
from drover.install.standing import Standing
from drover.model.faults import Level, Scope
from drover.objects.meta import Wire

T = TypeVar("T")

AGENT, OPERATOR, SCHEDULER = "agent", "operator", "scheduler"


class Unread(Wire, tag_field="part", tag="unread"):
    """In place of a part that could not be read."""

    why: str
    failed: bool = False  # Through the fault of the API server, and not for want of a right or an object.


class CannotTell(Exception):
    """A check needs a part that could not be read, or one read needs another."""


def known(part: T | Unread) -> T:
    if isinstance(part, Unread):
        raise CannotTell(part.why)
    return part


class Site(Wire):
    """What the chart tells every user."""

    version: str
    image: str
    move_over: Standing = field(default_factory=Standing)


class Definition(Wire):
    """One of the chart's CRDs, as the cluster has it."""

    name: str
    lacks: list[str]  # The chart's fields that its schema would drop.
    terminating: bool = False


class Right(Struct, frozen=True, omit_defaults=True):
    account: str
    verb: str
    group: str
    resource: str  # With any subresource, as `pods/binding`.
    namespace: str = ""
    name: str = ""


class Record(Wire):
    """Helm's latest record of the release."""

    revision: int
    status: str
    at: datetime | None = None


class Rights(Wire):
    """Those that the release gave its service accounts."""

    held: list[Right]
    lost: list[Right]


class Workload(Wire):
    kind: str
    name: str
    component: str
    wanted: int
    made: int
    image: str
    flags: list[str]
    node_selector: dict[str, str]


class OwnPod(Wire):
    name: str
    component: str
    container: str
    uid: str
    node: str
    image: str
    created: datetime
    ready_since: datetime | None = None
    leaving: bool = False
    waiting: str = ""  # Kubernetes' code, such as `CrashLoopBackOff`.
    restarts: int = 0
    last_end: str = ""  # Such as `OOMKilled`.
    last_ended: datetime | None = None


class Event(Wire):
    """A warning in Drover's namespace."""

    subject: str
    reason: str
    gist: str
    at: str


class Lease(Wire):
    name: str
    holder: str
    seconds: int
    renewed: datetime | None = None


class Webhook(Wire):
    has_certificate: bool
    answers: bool


class Node(Wire):
    name: str
    ready: bool
    kubelet: str
    labels: dict[str, str]
    allocatable: dict[str, int]  # Only what has to do with cards.
    system: dict[str, str]
    quarantined: bool = False
    moved: bool = False


class Card(Wire):
    id: str
    index: int
    vendor: str
    model: str
    resource: str
    healthy: bool
    firmware: str = ""


class Fault(Wire):
    card: str
    code: str
    level: Level
    scope: Scope
    since: datetime
    ended: datetime | None = None


class Inventory(Wire):
    """What a node's agent has published."""

    cards: list[Card]
    drivers: dict[str, str]
    holders: dict[str, list[str]]
    faults: list[Fault]
    notes: list[str]
    firmware: str = ""  # Ascend's is the node's, and NVIDIA's each card's.
    firmware_wanted: str = ""


class Tenant(Wire):
    """A pod that is bound, has not ended, and asks for cards."""

    name: str  # With its namespace.
    uid: str
    node: str
    running: bool
    pools: list[str]
    whole: bool
    annotated: list[str]  # The IDs that the scheduler counts as its cards.


class Snapshot(Wire, kw_only=True):
    at: datetime  # By the API server's clock.
    command: str
    kubernetes: str
    namespace: str
    site: Site | Unread | None
    unserved: list[str] | Unread  # The chart's CRDs that the API server does not serve.
    definitions: list[Definition] | Unread
    record: Record | Unread
    missing: list[str] | Unread  # What Helm installed, and is gone.
    rights: Rights | Unread
    pod_security: str | Unread
    workloads: list[Workload] | Unread
    pods: list[OwnPod] | Unread
    events: list[Event] | Unread
    leases: list[Lease] | Unread
    webhook: Webhook | Unread | None
    nodes: list[Node] | Unread
    inventories: dict[str, Inventory] | Unread
    tenants: list[Tenant] | Unread
    neighbours: list[Neighbour] | Unread
    moved_namespaces: list[str] | Unread

    @property
    def move_over(self) -> Standing:
        return site.move_over if (site := known(self.site)) else Standing()

    @property
    def foreign_definitions(self) -> set[str]:
        """The CRDs that are another project's. Drover takes them as they are."""
        return {each.name for each in known(self.neighbours) if each.role is Role.DEFINITION}

    @property
    def is_absent(self) -> bool:
        """Whether Drover is known not to be installed. Its CRDs outlive it."""
        if isinstance(self.site, Site):
            return False
        if not isinstance(self.workloads, Unread):
            return not self.workloads
        return not isinstance(self.unserved, Unread) and "nodecards.drover.dev" in self.unserved

    def workload(self, component: str) -> Workload | None:
        return next((each for each in known(self.workloads) if each.component == component), None)

    def pods_of(self, component: str) -> list[OwnPod]:
        return [pod for pod in known(self.pods) if pod.component == component and not pod.leaving]

    def ready_agents(self) -> dict[str, datetime]:
        """By node, since when. Only their word on cards is current."""
        up = {node.name for node in known(self.nodes) if node.ready}
        return {pod.node: pod.ready_since for pod in self.pods_of(AGENT) if pod.ready_since and pod.node in up}
