"""Writes demands in Drover's own spelling, in place of those that a kubelet could not count."""

from collections.abc import Sequence
from copy import deepcopy

from msgspec import convert

from drover.model.cards import Demand
from drover.objects.demands import Container, Requirements, read_demands
from drover.objects.meta import Json
from drover.objects.spellings import CARD, CARD_COMPUTE, CARD_MEMORY, CARD_MEMORY_PERCENT, NVIDIA_GPU, is_advertised

_MOST_GIB = 255  # No card has more, so a larger number of units is meant in MiB.


def countable(pod_spec: Json) -> Json:
    """The spec with demands that a kubelet counts rightly and tells the agent of; the same object if it has them.

    HAMi's `nvidia.com/gpu` is a slot, where the kubelet counts real cards. And amounts with no count reach no
    device plugin. Raises InvalidInput for a demand that no card could meet.
    """
    rewritten = pod_spec
    for key in ("initContainers", "containers"):
        for position, container in enumerate(pod_spec.get(key) or ()):
            for demand in read_demands([], [convert(container, Container)]):
                dropped, added = _changes(demand)
                if not added:
                    continue
                rewritten = deepcopy(pod_spec) if rewritten is pod_spec else rewritten
                resources = rewritten[key][position]["resources"]
                for side in ("limits", "requests") if resources.get("requests") else ("limits",):
                    kept = {name: amount for name, amount in resources.get(side, {}).items() if name not in dropped}
                    resources[side] = kept | added
    return rewritten


def _changes(demand: Demand) -> tuple[Sequence[str], dict[str, str]]:
    if not all(map(is_advertised, demand.names)):
        return (*demand.names, NVIDIA_GPU), _limits_for(demand)
    if demand.bare and not 0 < demand.memory_units <= _MOST_GIB:
        return (), {CARD: "1"}
    return (), {}


def _limits_for(demand: Demand) -> dict[str, str]:
    """In Drover's own spelling. Raises InvalidInput if no card could meet them."""
    share = {CARD_MEMORY: demand.memory_mib, CARD_MEMORY_PERCENT: demand.memory_percent, CARD_COMPUTE: demand.compute}
    amounts = {CARD: demand.count or 1, **share} if any(share.values()) else {NVIDIA_GPU: demand.count}
    limits = {name: str(amount) for name, amount in amounts.items() if amount}
    read_demands([], [Container(name="main", resources=Requirements(limits=dict(limits)))], {})
    return limits
