"""What a pod takes from its node, counted as the kubelet counts it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from drover.model.nodes import CPU, MEMORY, POD_SLOTS
from drover.objects.demands import Container
from drover.objects.quantity import Quantity, millis, units
from drover.objects.spellings import is_advertised

Quantities = Mapping[str, Quantity]


def pod_requests(
    init_containers: Sequence[Container],
    containers: Sequence[Container],
    *,
    pod_level: Quantities,
    overhead: Quantities,
    granted: Mapping[str, Sequence[Quantities]],
) -> tuple[tuple[str, int], ...]:
    """`granted` is what each container has now, which differs from its spec while it is being resized."""
    total: dict[str, int] = {}
    peak: dict[str, int] = {}
    starts = [(c, not c.is_sidecar) for c in init_containers] + [(c, False) for c in containers]
    for container, transient in starts:
        for resource, amount in _container_requests(container, granted.get(container.name, ())).items():
            now = total.get(resource, 0) + amount
            peak[resource] = max(peak.get(resource, 0), now)
            if not transient:
                total[resource] = now

    for resource, quantity in pod_level.items():
        if resource in (CPU, MEMORY) or resource.startswith("hugepages-"):
            peak[resource] = _amount(resource, quantity)
    for resource, quantity in overhead.items():
        peak[resource] = peak.get(resource, 0) + _amount(resource, quantity)
    peak[POD_SLOTS] = 1
    return tuple(sorted(item for item in peak.items() if item[1] > 0 and is_advertised(item[0])))


def _container_requests(container: Container, granted: Sequence[Quantities]) -> dict[str, int]:
    asked = container.resources.limits | container.resources.requests  # A request defaults to its limit.
    amounts = {resource: _amount(resource, quantity) for resource, quantity in asked.items()}
    for quantities in granted:
        for resource, quantity in quantities.items():
            amounts[resource] = max(amounts.get(resource, 0), _amount(resource, quantity))
    return amounts


@lru_cache(maxsize=4096)
def _amount(resource: str, quantity: Quantity) -> int:
    return millis(quantity) if resource == CPU else units(quantity)
