"""Keeps a queue's pods to its groups of nodes."""

from functools import lru_cache

from msgspec.structs import replace

from drover.engine.queues import Chain
from drover.model.nodes import Fence, Requirement
from drover.model.pods import Pod, Shape
from drover.model.queues import NodeGroups

GROUP_LABEL = "volcano.sh/nodegroup-name"
_WEIGHT = 100  # As much as a pod can give a preference of its own.


def fenced(pod: Pod, chain: Chain) -> Pod:
    shape = pod.shape
    for queue in chain:
        if queue.node_groups:
            shape = _within(shape, queue.name, queue.node_groups)
    return replace(pod, shape=shape)


@lru_cache(maxsize=1024)
def _within(shape: Shape, queue: str, groups: NodeGroups) -> Shape:
    musts = _requirements(groups.required, groups.barred)
    fences = (Fence((musts,), f"outside the node groups of queue {queue}"),) if musts else ()
    wishes = tuple((_WEIGHT, (each,)) for each in _requirements(groups.preferred, groups.shunned))
    rules = replace(shape.rules, fences=shape.rules.fences + fences, preferences=shape.rules.preferences + wishes)
    return replace(shape, rules=rules)


def _requirements(inside: tuple[str, ...], outside: tuple[str, ...]) -> tuple[Requirement, ...]:
    sides = (("In", inside), ("NotIn", outside))
    return tuple(Requirement(GROUP_LABEL, operator, names) for operator, names in sides if names)
