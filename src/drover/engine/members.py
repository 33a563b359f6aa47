"""What belonging to a gang changes for a pod."""

from functools import lru_cache

from msgspec.structs import replace

from drover.engine.gangs import Gang
from drover.engine.nodes import NodeTable
from drover.model.gangs import Quorum
from drover.model.pods import Pod, Shape


def as_members(nodes: NodeTable, gang: Gang, pods: list[Pod]) -> list[Pod]:
    """The pods, with their demands marked as distributed if several of the gang hold cards."""
    if gang.key.lone or sum(bool(pod.shape.demands) for pod in gang.pods.values()) < 2:
        return pods
    return [replace(pod, shape=distributed(pod.shape)) if pod.shape.demands else pod for pod in pods]


@lru_cache(maxsize=4096)
def distributed(shape: Shape) -> Shape:
    return replace(shape, demands=tuple(replace(demand, distributed=True) for demand in shape.demands))


def is_peculiar(gang: Gang, missing: Quorum) -> bool:
    """Whether its wishes, or the members that it has placed, may get it another answer than a gang of like pods."""
    return gang.group is not None and bool(gang.group.nearness or gang.group.subgroups or missing != gang.minimum)
