"""Volcano's PodGroup."""

from msgspec import field
from msgspec.structs import replace

from drover.model.gangs import GangKey, Group, Quorum
from drover.model.queues import DEFAULT
from drover.objects.meta import Meta, Wire
from drover.objects.network import NetworkTopology, SubGroupPolicy
from drover.objects.podspec import Condition
from drover.objects.terms import read_terms

KEEPS_ROOM = "drover.dev/keeps-room"  # `true` while pods that are lost will be made again at once.
SCHEDULED = "Scheduled"
UNSCHEDULABLE = "Unschedulable"


class _GroupSpec(Wire):
    queue: str = ""
    priority_class_name: str = ""
    min_member: int = 0
    min_task_member: dict[str, int] = field(default_factory=dict)
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[SubGroupPolicy, ...] = ()


class GroupCondition(Condition, kw_only=True):
    transition_id: str = field(default="", name="transitionID")


class GroupStatus(Wire, omit_defaults=False):
    phase: str = ""
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    conditions: tuple[GroupCondition, ...] = ()

    def holding(self, condition_type: str) -> GroupCondition | None:
        """The condition of that type, if it is true."""
        return next((c for c in self.conditions if c.type == condition_type and c.status == "True"), None)


class PodGroupObject(Wire):
    metadata: Meta
    spec: _GroupSpec = field(default_factory=_GroupSpec)
    status: GroupStatus = field(default_factory=GroupStatus)


def read_group(group: PodGroupObject) -> Group:
    metadata, spec = group.metadata, group.spec
    roles = tuple(sorted(item for item in spec.min_task_member.items() if item[1] > 0))
    subgroups = tuple(policy.read() for policy in spec.sub_group_policy)
    in_subgroups = sum(each.size * each.least for each in subgroups)
    terms = read_terms(metadata.annotations, metadata.labels)
    # The API server fills `default` in, so that says nothing.
    queue = terms.queue if spec.queue in ("", DEFAULT) else spec.queue
    return Group(
        key=GangKey(metadata.namespace, metadata.name),
        minimum=Quorum(max(1, spec.min_member, in_subgroups, sum(count for _, count in roles)), roles),
        created=metadata.created,
        terms=replace(terms, queue=queue, priority_class=spec.priority_class_name),
        nearness=spec.network_topology.read() if spec.network_topology else None,
        subgroups=subgroups,
        keeps_room=metadata.annotations.get(KEEPS_ROOM) == "true",
    )
