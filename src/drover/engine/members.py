"""What belonging to a gang changes for a pod."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from drover.engine.confines import Confines
from drover.engine.gangs import Gang
from drover.engine.nodes import NodeTable
from drover.model.gangs import Quorum
from drover.model.pods import Pod, Shape


def as_members(nodes: NodeTable, gang: Gang, pods: list[Pod]) -> list[Pod]:
    """The pods, with their demands marked as distributed if several of the gang hold cards and any node cares."""
    if gang.key.lone or not nodes.stock.has_rules or sum(bool(pod.shape.demands) for pod in gang.pods.values()) < 2:
        return pods
    return [replace(pod, shape=distributed(pod.shape)) if pod.shape.demands else pod for pod in pods]


@lru_cache(maxsize=4096)
def distributed(shape: Shape) -> Shape:
    return replace(shape, demands=tuple(replace(demand, distributed=True) for demand in shape.demands))


def is_peculiar(gang: Gang, missing: Quorum) -> bool:
    """Whether its wishes, or the members that it has placed, may get it another answer than a gang of like pods."""
    return missing != gang.minimum or bool(gang.group and (gang.group.nearness or gang.group.subgroups))


def seated(nodes: NodeTable, gang: Gang, placed: Iterable[Pod] = ()) -> list[Pod]:
    """The members that are on a node, with those of `placed`, which are there tentatively."""
    members = [pod for pod in gang.pods.values() if pod.counts and not pod.finished]
    members += (pod for pod in placed if pod.uid in gang.pods)
    return [pod for pod in members if (host := nodes.hosts.get(pod.node)) and host.node]


def confines_of(nodes: NodeTable, members: Iterable[Pod], *, fragments_only: bool = False) -> Confines:
    rows = np.fromiter((nodes.hosts[pod.node].row for pod in members if pod.shape.demands), np.intp)
    return Confines(np.bincount(rows, minlength=len(nodes.present)), nodes.present, nodes.present, fragments_only)
