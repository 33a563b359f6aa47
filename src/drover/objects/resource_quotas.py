"""Whether a ResourceQuota has room for several pods. The API server judges only one at a time."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import field
from msgspec.structs import replace

from drover.model.nodes import CPU, POD_SLOTS
from drover.objects.demands import Container, Requirements
from drover.objects.meta import Named, Wire
from drover.objects.quantity import Quantity, millis, units
from drover.objects.requests import pod_requests
from drover.objects.resources import Resource

RESOURCE_QUOTAS = Resource("", "v1", "resourcequotas", "ResourceQuota")


class _Scope(Wire):
    scope_name: str
    operator: str = "Exists"
    values: list[str] = field(default_factory=list)


class _Selector(Wire):
    match_expressions: list[_Scope] = field(default_factory=list)


class _QuotaSpec(Wire):
    scopes: list[str] = field(default_factory=list)
    scope_selector: _Selector = field(default_factory=_Selector)


class _QuotaStatus(Wire):
    hard: dict[str, Quantity] = field(default_factory=dict)
    used: dict[str, Quantity] = field(default_factory=dict)


class ResourceQuota(Named):
    spec: _QuotaSpec = field(default_factory=_QuotaSpec)
    status: _QuotaStatus = field(default_factory=_QuotaStatus)


class _PodSpec(Wire):
    containers: list[Container]
    init_containers: list[Container] = field(default_factory=list)
    resources: Requirements = field(default_factory=Requirements)
    overhead: dict[str, Quantity] = field(default_factory=dict)
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None


class _PodStatus(Wire):
    qos_class: str = ""


class ChargedPod(Wire):
    """As a dry run gives it back, with the defaults of the namespace's LimitRange."""

    spec: _PodSpec
    status: _PodStatus = field(default_factory=_PodStatus)


def shortfall(quotas: Iterable[ResourceQuota], pods: Sequence[tuple[ChargedPod, int]]) -> str:
    """Takes each pod with the number of its like. Empty if all of them fit."""
    for quota in quotas:
        needed: Counter[str] = Counter()
        for pod, count in pods:
            if _applies(quota, pod):
                needed.update({name: amount * count for name, amount in _charges(pod.spec).items()})
        for name, hard in sorted(quota.status.hard.items()):
            read = millis if name.endswith(CPU) else units
            used = quota.status.used.get(name, 0)
            if needed[name] > max(0, read(hard) - read(used)):
                together = f"its {sum(count for _, count in pods)} pods need {name}={_written(name, needed[name])}"
                return f"exceeded quota {quota.metadata.name}: {together} together, and {used} of {hard} is used"
    return ""


def _applies(quota: ResourceQuota, pod: ChargedPod) -> bool:
    """A scope that is not known here counts as not met, which leaves the word to the API server."""
    ends, frugal = pod.spec.active_deadline_seconds is not None, pod.status.qos_class == "BestEffort"
    priority = pod.spec.priority_class_name
    plain = {"Terminating": ends, "NotTerminating": not ends, "BestEffort": frugal, "NotBestEffort": not frugal}

    def is_met(scope: _Scope) -> bool:
        if scope.scope_name != "PriorityClass":
            return plain.get(scope.scope_name, False)
        holds = priority in scope.values if scope.operator.endswith("In") else bool(priority)
        return holds == (scope.operator in ("In", "Exists"))

    scopes = [*(_Scope(scope_name=name) for name in quota.spec.scopes), *quota.spec.scope_selector.match_expressions]
    return all(map(is_met, scopes))


def _charges(spec: _PodSpec) -> Mapping[str, int]:
    def as_limits(containers: Iterable[Container]) -> list[Container]:
        return [replace(each, resources=Requirements(limits=each.resources.limits)) for each in containers]

    given = (spec.init_containers, spec.containers)
    requests = pod_requests(*given, pod_level=spec.resources.requests, overhead=spec.overhead, granted={})
    limits = pod_requests(*map(as_limits, given), pod_level=spec.resources.limits, overhead=spec.overhead, granted={})
    return {
        **{name: amount for name, amount in requests if "/" not in name},
        **{f"requests.{name}": amount for name, amount in requests},
        **{f"limits.{name}": amount for name, amount in limits if "/" not in name},
        f"count/{POD_SLOTS}": 1,
    }


def _written(name: str, amount: int) -> str:
    scales = {"": 1000, "m": 1} if name.endswith(CPU) else {"Gi": 1 << 30, "Mi": 1 << 20, "": 1}
    return next(f"{amount // scale}{suffix}" for suffix, scale in scales.items() if not amount % scale)
