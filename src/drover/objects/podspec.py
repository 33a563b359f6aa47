"""The fields of a Pod that bear on where it goes."""

from datetime import datetime

from msgspec import field

from drover.model.nodes import Requirement, Toleration
from drover.objects.demands import Container, Requirements
from drover.objects.meta import Meta, Wire
from drover.objects.nodes import NodeSelector, SelectorTerm
from drover.objects.quantity import Quantity

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class _Part(Wire, gc=False):
    """Decoded JSON has no cycles, and walking every pod's parts would stall the collector for most of a second."""


class Present(_Part):
    """A part whose content does not matter."""


class Port(_Part):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class PodContainer(Container, kw_only=True, gc=False):
    ports: tuple[Port, ...] = ()


class Preference(_Part):
    weight: int = 1
    preference: SelectorTerm = field(default_factory=SelectorTerm)


class NodeAffinity(_Part):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[Preference, ...] = field(default=(), name=_PREFERRED)


class LabelSelector(_Part):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    def read(self) -> tuple[Requirement, ...]:
        exact = (Requirement(key, "In", (value,)) for key, value in sorted(self.match_labels.items()))
        return (*exact, *self.match_expressions)


class AffinityTerm(_Part):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class WeightedTerm(_Part):
    weight: int = 1
    pod_affinity_term: AffinityTerm = field(default_factory=AffinityTerm)


class PodAffinity(_Part):
    required: tuple[AffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[WeightedTerm, ...] = field(default=(), name=_PREFERRED)


class Affinities(_Part):
    node_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    pod_affinity: PodAffinity = field(default_factory=PodAffinity)
    pod_anti_affinity: PodAffinity = field(default_factory=PodAffinity)


class SpreadConstraint(_Part):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    max_skew: int = 1
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    when_unsatisfiable: str = "DoNotSchedule"


class ClaimSource(_Part):
    claim_name: str = ""


class Volume(_Part):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None


class Gate(_Part):
    name: str = ""


class PodSpec(_Part):
    scheduler_name: str = "default-scheduler"
    node_name: str = ""
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30
    init_containers: tuple[PodContainer, ...] = ()
    containers: tuple[PodContainer, ...] = ()
    resources: Requirements | None = None
    overhead: dict[str, Quantity] | None = None
    host_network: bool = False
    node_selector: dict[str, str] | None = None
    affinity: Affinities | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    scheduling_gates: tuple[Gate, ...] = ()
    resource_claims: tuple[Present, ...] = ()
    volumes: tuple[Volume, ...] = ()


class Condition(_Part):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Ended(_Part):
    finished_at: datetime | None = None


class ContainerState(_Part):
    terminated: Ended | None = None


class ContainerStatus(_Part):
    name: str = ""
    state: ContainerState | None = None
    resources: Requirements | None = None
    allocated_resources: dict[str, Quantity] | None = None


class PodStatus(_Part):
    phase: str = "Pending"
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    # No fields of Kubernetes': `trim_pod` works them out from what it drops. In seconds since 1970, or 0.
    bound_at: float = 0
    ended_at: float = 0


class PodObject(_Part):
    metadata: Meta
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)
