"""The two large feeds: all the jobs and all the cards that a user may see."""

import asyncio
import functools
import statistics
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from drover.console.access import Access
from drover.console.mirror import Mirror
from drover.console.runtime import described
from drover.console.visit import Visit
from drover.console.wiring import links_of
from drover.errors import Forbidden
from drover.kinds.kind import Kind
from drover.kinds.table import KINDS
from drover.kube.client import EVERYTHING, Selection
from drover.model.faults import Fault
from drover.objects.drains import DRAIN_ANNOTATION
from drover.objects.jobpods import LIVE_PODS, JobPod
from drover.objects.jobs import JobObject
from drover.objects.nodecards import Inventory, NodeCards
from drover.objects.resources import NODE_CARDS, NODES, PODS
from drover.sdk import JobInfo, NodeInfo, fold_sweeps
from drover.sdk.jobs import Found
from drover.sdk.namespaces import usual_queues
from drover.sdk.nodes import Holder, NodeObject, describe_node, holder_of, holders_by_card, loads_of

_RACK_LABELS = ("network.topology.nvidia.com/block", "topology.kubernetes.io/zone")


@dataclass(frozen=True)
class Jobs:
    all: list[JobInfo]  # Oldest first, with no failures or replicas.

    @functools.cached_property
    def folded(self) -> list[JobInfo]:
        return fold_sweeps(self.all)


@dataclass(frozen=True, eq=False)
class Node:
    """It is made anew only when it changes."""

    info: NodeInfo
    rack: str
    links: dict[int, tuple[int, ...]]  # By a card's index, those that it has a fast link to.
    faults: list[Fault]  # With the latest that have ended.


@dataclass(frozen=True)
class Nodes:
    by_name: dict[str, Node]

    @functools.cached_property
    def use_by_job(self) -> dict[tuple[str, str], int]:
        """By namespace and name, the mean percentage of the cards that it holds."""
        uses = defaultdict(list)
        for card in (card for node in self.by_name.values() for card in node.info.cards):
            for holder in card.holders:
                if holder.namespace and holder.job and not card.unmeasured:
                    uses[holder.namespace, holder.job].append(card.use.compute_percent)
        return {job: round(statistics.fmean(each)) for job, each in uses.items()}

    @functools.cached_property
    def idle_by_job(self) -> dict[tuple[str | None, str | None], list[datetime]]:
        """Likewise, since when each of its flagged cards has been idle."""
        idle = defaultdict(list)
        for card in (card for node in self.by_name.values() for card in node.info.cards):
            if card.idle_since:
                for job in {(holder.namespace, holder.job) for holder in card.holders}:
                    idle[job].append(card.idle_since)
        return dict(idle)


async def follow_jobs(visit: Visit, draw: Callable[[Jobs | None], object]) -> None:
    namespace = None if visit.everywhere else visit.namespace
    await visit.follow(("jobs", namespace), functools.partial(_jobs, visit.client, namespace), draw)


async def follow_nodes(visit: Visit, draw: Callable[[Nodes | None], object]) -> None:
    key = ("cards", None if visit.identity.all_namespaces else visit.namespace)
    await visit.follow(key, functools.partial(_nodes, visit.client), draw)


async def _jobs(access: Access, namespace: str | None) -> AsyncGenerator[Jobs, None]:
    mirror, queues = Mirror(), await usual_queues(access.kube, namespace)

    def shrink(kind: Kind[Any], stored: JobObject) -> JobInfo:
        job = described(Found(kind, stored), None, queues.get(stored.metadata.namespace))
        job.first_failure, job.earlier_failures = None, []
        return job

    adding = (
        mirror.add_if_allowed(
            access.kube, kind.resource, Selection(namespace), JobObject, functools.partial(shrink, kind)
        )
        for kind in KINDS
    )
    if not (caches := [cache for cache in await asyncio.gather(*adding) if cache]):
        where = f"in namespace {namespace}" if namespace else "in all namespaces"
        raise Forbidden(f"You may not list jobs {where}.", "Choose your namespace above, or type its name there.")
    async with mirror:
        while True:
            jobs = (each.value for cache in caches for each in cache.values())
            yield Jobs(sorted(jobs, key=lambda job: (job.created_at, job.name)))
            await mirror.settled()


async def _nodes(access: Access) -> AsyncGenerator[Nodes, None]:
    mirror, kube = Mirror(), access.kube
    touched: set[str] = set()

    def touch(value: tuple[str, object]) -> None:
        touched.add(value[0])

    def held(pod: JobPod) -> tuple[str, dict[str, Holder]]:
        return pod.spec.node_name, {card: holder_of(pod, load) for card, load in loads_of(pod).items()}

    def inventory_of(cards: NodeCards) -> tuple[str, Inventory]:
        return cards.metadata.name, cards.status

    def node_of(node: NodeObject) -> tuple[str, NodeObject]:
        node.metadata.annotations = {
            key: text for key, text in node.metadata.annotations.items() if key == DRAIN_ANNOTATION
        }
        return node.metadata.name, node

    inventories, nodes, all_pods = await asyncio.gather(
        mirror.add(kube, NODE_CARDS, EVERYTHING, NodeCards, inventory_of, touch),
        mirror.add_if_allowed(kube, NODES, EVERYTHING, NodeObject, node_of, touch),
        mirror.add_if_allowed(kube, PODS, Selection(fields=LIVE_PODS), JobPod, held, touch),
    )
    own = Selection(access.namespace, fields=LIVE_PODS)
    pods = all_pods or await mirror.add_if_allowed(kube, PODS, own, JobPod, held, touch)
    by_name: dict[str, Node] = {}
    async with mirror:
        while True:
            named: dict[str, dict[str, Holder]] = defaultdict(dict)
            for pod in pods.values() if pods else ():
                for card, holder in pod.value[1].items() if pod.value[0] in touched else ():
                    named[card][pod.metadata.uid] = holder
            for name in touched:
                if (cards := inventories.get(name)) and cards.value[1].cards:
                    node = nodes.get(name) if nodes else None
                    by_name[name] = _node(
                        name, node.value[1] if node else None, cards.value[1], named, all_pods is None
                    )
                else:
                    by_name.pop(name, None)
            touched.clear()
            yield Nodes(dict(by_name))
            await mirror.settled()


def _node(
    name: str, node: NodeObject | None, inventory: Inventory, named: dict[str, dict[str, Holder]], has_unseen: bool
) -> Node:
    """The agent's list of holders stands in for the pods that the user may not see."""
    unnamed = holders_by_card([inventory] if has_unseen else (), ())
    holders = {}
    for card in inventory.cards:
        by_uid = dict(zip(dict.fromkeys(inventory.holders.get(card.id, ())), unnamed.get(card.id, ()), strict=False))
        holders[card.id] = list((by_uid | named.get(card.id, {})).values())
    labels = node.metadata.labels if node else {}
    rack = next((labels[label] for label in _RACK_LABELS if label in labels), "")
    return Node(
        describe_node(name, node, inventory, holders), rack, links_of(tuple(inventory.topologies)), inventory.faults
    )
