"""Takes a snapshot, by reading what the scheduler reads."""

from collections.abc import Collection, Iterable
from typing import TypeVar

from msgspec.structs import replace

from drover.kube.client import Client
from drover.kube.errors import NotServed
from drover.model.gangs import GangKey, Group
from drover.model.pods import Pod
from drover.objects import resources
from drover.objects.gang_markers import PluginGroupObject
from drover.objects.meta import Named
from drover.objects.network import HyperNodeObject
from drover.objects.nodecards import Inventory, NodeCards
from drover.objects.nodes import NodeObject, read_node
from drover.objects.podgroups import PodGroupObject, read_group
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.preemption import BudgetObject, PriorityClassObject
from drover.objects.queues import QueueObject, read_queue
from drover.objects.terms import named_queue
from drover.simulate.site import Machine, Namespace, Site
from drover.simulate.snapshot import VERSION, Snapshot
from drover.simulate.workload import Found

_Object = TypeVar("_Object")


async def survey(client: Client, schedulers: Collection[str], now: float) -> Snapshot:
    """Pods that are exiting are taken to have gone, and volumes to be within reach of every node."""

    async def listed(resource: resources.Resource, into: type[_Object]) -> list[_Object]:
        try:
            return await client.list(resource, into=into)
        except NotServed:
            return []

    nodes = [read_node(node) for node in await listed(resources.NODES, NodeObject)]
    stocks = {each.metadata.name: each.status for each in await listed(resources.NODE_CARDS, NodeCards)}
    groups = [each.read() for each in await listed(resources.PLUGIN_GROUPS, PluginGroupObject)]
    groups += map(read_group, await listed(resources.POD_GROUPS, PodGroupObject))
    pods = [
        replace(read_pod(each, schedulers), claims=(), nominated="") for each in await listed(resources.PODS, PodObject)
    ]
    pods = [pod for pod in pods if not pod.terminating and (pod.waits or pod.node)]
    budgets = await listed(resources.BUDGETS, BudgetObject)
    site = Site(
        machines=tuple(
            Machine(node, tuple(stock.cards), tuple(stock.topologies))
            for node in nodes
            for stock in [stocks.get(node.name) or Inventory()]
        ),
        queues=tuple(map(read_queue, await listed(resources.QUEUES, QueueObject))),
        namespaces=tuple(
            Namespace(meta.name, meta.labels, named_queue(meta.annotations))
            for meta in (each.metadata for each in await listed(resources.NAMESPACES, Named))
        ),
        priorities={
            each.metadata.name: each.read() for each in await listed(resources.PRIORITY_CLASSES, PriorityClassObject)
        },
        budgets=tuple((*each.metadata.key, budget) for each in budgets if (budget := each.read())),
        hypernodes=tuple(each.read() for each in await listed(resources.HYPER_NODES, HyperNodeObject)),
        fixtures=tuple(pod for pod in pods if pod.holds and not _is_work(pod)),
    )
    return Snapshot(version=VERSION, taken=now, site=site, gangs=_gangs(filter(_is_work, pods), groups))


def _is_work(pod: Pod) -> bool:
    return pod.ours or bool(pod.shape.demands)


def _gangs(pods: Iterable[Pod], groups: Iterable[Group]) -> tuple[Found, ...]:
    members: dict[GangKey, list[Pod]] = {}
    for pod in pods:
        members.setdefault(pod.gang, []).append(pod)
    by_key = {group.key: group for group in groups}
    live = ((key, each) for key, each in members.items() if not all(pod.finished for pod in each))
    return tuple(Found(tuple(each), by_key.get(key)) for key, each in live)
