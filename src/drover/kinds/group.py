"""The PodGroup that makes a job's pods a gang."""

from collections import Counter
from typing import Any

from drover.kinds import nearness
from drover.kinds.addons import terms
from drover.kinds.kind import Child, Kind
from drover.model.job import Job, Role
from drover.model.nodes import CPU, POD_SLOTS
from drover.objects.demands import template_containers
from drover.objects.meta import Json
from drover.objects.podgroups import KEEPS_ROOM
from drover.objects.requests import pod_requests
from drover.objects.resources import POD_GROUPS


def pod_group(kind: Kind[Any], job: Job[Any], *, keeps_room: bool = True) -> Child:
    gang, asked = job.gang, terms.read(job)
    spec = {
        "minMember": gang.least,
        "minTaskMember": {role.lower(): count for role, count in gang.least_by_role.items()},
        "minResources": dict(gang.least_resources) or _least_resources(job),
        "queue": asked.queue,
        "priorityClassName": asked.priority_class,
        **nearness.group_fields(job),
    }
    fields: Json = {"spec": {name: value for name, value in spec.items() if value}}
    fields["metadata"] = {"annotations": terms.write(asked) | {KEEPS_ROOM: str(keeps_room).lower()}}
    return Child(POD_GROUPS, kind.group_name(job), fields, while_active=True)


def _least_resources(job: Job[Any]) -> dict[str, str]:
    """What the fewest replicas that may start ask for, taken in rank order."""
    total: Counter[str] = Counter()
    left = job.gang.least
    for role in job.roles.values():
        count = min(left, job.gang.least_by_role.get(role.name, role.replicas))
        left -= count
        total.update({resource: amount * count for resource, amount in _requests(role) if resource != POD_SLOTS})
    return {resource: f"{amount}m" if resource == CPU else str(amount) for resource, amount in total.items() if amount}


def _requests(role: Role) -> tuple[tuple[str, int], ...]:
    return pod_requests(*template_containers(role.template), pod_level={}, overhead={}, granted={})
