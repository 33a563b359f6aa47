"""A Node, as far as the operator reads it, and its Lease."""

from datetime import datetime

from msgspec import field

from drover.objects.meta import Named, Wire

LEASE_NAMESPACE = "kube-node-lease"
UNREACHABLE_TAINT = "node.kubernetes.io/unreachable"


class StoredTaint(Wire):
    """With all its fields, since a Node's taints can only be written whole."""

    key: str
    effect: str
    value: str = ""
    time_added: str | None = None


class _Spec(Wire):
    unschedulable: bool = False
    taints: list[StoredTaint] = field(default_factory=list)


class _Condition(Wire):
    type: str
    status: str = ""
    last_transition_time: datetime | None = None


class _Status(Wire):
    conditions: list[_Condition] = field(default_factory=list)


class NodeHealth(Named):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)

    @property
    def unreachable_since(self) -> datetime | None:
        ready = (each for each in self.status.conditions if (each.type, each.status) == ("Ready", "Unknown"))
        return next((each.last_transition_time for each in ready), None)


class _LeaseSpec(Wire):
    renew_time: datetime | None = None


class NodeLease(Named):
    spec: _LeaseSpec = field(default_factory=_LeaseSpec)
