"""Waits until the nodes are Ready with their cards, and all that the chart holds is rolled out."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from drover.errors import DroverError, TimedOut
from drover.install import rollout
from drover.kube.client import Client, Selection
from drover.local import power
from drover.local.release import RELEASE
from drover.objects.meta import Json
from drover.objects.nodecards import Inventory, NodeCards
from drover.objects.resources import (
    NODE_CARDS,
    NODES,
    SERVICE_ACCOUNTS,
)

_SECONDS = 240
_STEADY = timedelta(seconds=8)


@dataclass(frozen=True)
class Goal:
    resources: Mapping[str, Mapping[str, int]]
    """What each node must offer."""
    boot_id: str
    started: datetime
    """etcd still holds the statuses of the last run, so only those since this moment count."""


@dataclass(frozen=True)
class Snapshot:
    taken: datetime
    nodes: list[Json]
    deployments: list[Json]
    daemon_sets: list[Json]
    pods: list[Json]
    takes_pods: bool
    """Whether the `default` namespace has its service account yet."""
    awaits_webhook: bool = False
    cards: Mapping[str, Inventory] = field(default_factory=dict)


async def wait(client: Client, goal: Goal, report: Callable[[str], None]) -> None:
    deadline = time.monotonic() + _SECONDS
    earlier_restarts: dict[tuple[str, str], int] = {}
    next_report = 0.0
    while awaited := outstanding(snapshot := await _look(client), goal):
        for pod, container in _containers(snapshot):
            earlier = earlier_restarts.setdefault(
                (pod["metadata"]["uid"], container["name"]), container["restartCount"]
            )
            await _refuse_if_hopeless(client, pod, container, container["restartCount"] - earlier)
        if time.monotonic() > deadline:
            raise TimedOut(
                f"After {_SECONDS} s the cluster still waits for {', '.join(awaited)}.{''.join(_troubles(snapshot))}",
                "See: drover cluster logs node1/kubelet",
            )
        if time.monotonic() > next_report:
            report(f"Waiting for {', '.join(awaited)}")
            next_report = time.monotonic() + 10
        await asyncio.sleep(0.25)


def outstanding(snapshot: Snapshot, goal: Goal) -> list[str]:
    awaited = []
    nodes = {node["metadata"]["name"]: node for node in snapshot.nodes}
    has_agent = any(daemon_set["metadata"]["name"] == "drover-agent" for daemon_set in snapshot.daemon_sets)
    for name, resources in goal.resources.items():
        if name not in nodes or not _is_ready(nodes[name], goal.boot_id):
            awaited.append(name)
        elif has_agent and not _offers(nodes[name], resources, snapshot.cards.get(name, Inventory())):
            awaited.append(f"{name}'s cards")
    for workload in (*snapshot.deployments, *snapshot.daemon_sets):
        if not _is_rolled_out(workload, snapshot, goal.started):
            awaited.append(workload["metadata"]["name"])
    if snapshot.awaits_webhook:
        awaited.append("the webhook")
    return awaited if snapshot.takes_pods else [*awaited, "the controller manager"]


async def _look(client: Client) -> Snapshot:
    ours, nodes, accounts, published = await asyncio.gather(
        rollout.look(client, RELEASE),
        client.list(NODES, into=Json),
        client.list(SERVICE_ACCOUNTS, Selection("default"), into=Json),
        client.list(NODE_CARDS, into=NodeCards),
    )
    unhooked = all(rollout.holds(pod, "Ready") for pod in ours.pods) and await rollout.awaits_webhook(client, RELEASE)
    cards = {each.metadata.name: each.status for each in published}
    now = datetime.now(UTC)
    return Snapshot(now, nodes, ours.deployments, ours.daemon_sets, ours.pods, bool(accounts), unhooked, cards)


def _offers(node: Json, resources: Mapping[str, int], published: Inventory) -> bool:
    """A cordon outlasts a stop, and an agent that notes cards which it does not serve will never offer those."""
    out = Counter(card.resource for card in published.cards if not card.healthy)
    allocatable = node["status"]["allocatable"]
    return bool(published.notes) or all(allocatable.get(name) == str(n - out[name]) for name, n in resources.items())


def _is_ready(node: Json, boot_id: str) -> bool:
    taints = {taint["key"] for taint in node["spec"].get("taints", [])}
    return (
        power.booted_since(node["status"]["nodeInfo"]["bootID"], boot_id)
        and rollout.holds(node, "Ready")
        and not taints & {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}
    )


def _is_rolled_out(workload: Json, snapshot: Snapshot, started: datetime) -> bool:
    serving = sum(
        rollout.selects(workload, pod) and _serves_since(pod, started, snapshot.taken) for pod in snapshot.pods
    )
    return rollout.is_rolled_out(workload) and serving >= rollout.replicas(workload)


def _serves_since(pod: Json, started: datetime, now: datetime) -> bool:
    for container in pod["status"].get("containerStatuses", []):
        current = _start_of(container["state"].get("running"))
        previous = _start_of(container.get("lastState", {}).get("terminated"))
        # One that keeps crashing looks Ready for a moment each time, unless it has a probe.
        if current < started or (previous >= started and now - current < _STEADY):
            return False
    return rollout.holds(pod, "Ready")


def _start_of(state: Json | None) -> datetime:
    return datetime.fromisoformat((state or {}).get("startedAt") or "1970-01-01T00:00:00Z")


def _containers(snapshot: Snapshot) -> Iterator[tuple[Json, Json]]:
    return ((pod, container) for pod in snapshot.pods for container in pod["status"].get("containerStatuses", []))


async def _refuse_if_hopeless(client: Client, pod: Json, container: Json, restarts: int) -> None:
    name, waiting = pod["metadata"]["name"], container["state"].get("waiting", {})
    if waiting.get("reason") in rollout.NO_IMAGE:
        raise DroverError(f"Pod {name} cannot get its image: {waiting.get('message')}", "Check the --set values.")
    if restarts >= rollout.CRASHES and not container["ready"]:
        words = await rollout.last_words(client, pod, container, 15)
        raise DroverError(f"Pod {name} keeps exiting:\n{words}", "Check the --set values.")


def _troubles(snapshot: Snapshot) -> Iterator[str]:
    for pod in snapshot.pods:
        if trouble := next(rollout.troubles(pod), None):
            yield f"\n  {pod['metadata']['name']}: {trouble}"
