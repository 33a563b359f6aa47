"""Waits until the chart's workloads run, and says why one does not."""

import asyncio
import contextlib
import math
import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from drover.errors import DroverError, TimedOut
from drover.install.helm import Release
from drover.install.history import owner
from drover.kube.client import Client, Selection, decode
from drover.objects.installation import OWN_SELECTOR
from drover.objects.meta import Json, Meta, Named, Wire
from drover.objects.resources import DAEMON_SETS, DEPLOYMENTS, EVENTS, NODES, POD_GROUPS, PODS, WEBHOOKS
from drover.objects.terms import SUBMITTER_ANNOTATION

NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
CRASHES = 3
_PATIENCE_SECONDS = 60  # For a failure that may pass, such as a registry's.
_REFUSED_PULL = re.compile(
    "401 Unauthorized|403 Forbidden|: not found|manifest unknown|access denied|authorization failed"
)
_WEBHOOK_SECONDS = 20
_GONE_SECONDS = 60
_SHOWN_PODS = 3


class Hopeless(DroverError):
    """Waiting longer would not help."""


@dataclass(frozen=True)
class Rollout:
    deployments: list[Json]
    daemon_sets: list[Json]
    pods: list[Json]

    @property
    def workloads(self) -> list[Json]:
        return [*self.deployments, *self.daemon_sets]

    def pods_of(self, workload: Json) -> list[Json]:
        return [pod for pod in self.pods if selects(workload, pod)]


class _Status(Wire):
    conditions: list[Json] = []  # noqa: RUF012


class _Node(Wire):
    metadata: Meta
    status: _Status


async def look(client: Client, release: Release) -> Rollout:
    ours = Selection(release.namespace, labels=OWN_SELECTOR)
    *listed, pods = await asyncio.gather(
        *(client.list(resource, ours, into=Json) for resource in (DEPLOYMENTS, DAEMON_SETS, PODS))
    )
    deployments, daemon_sets = (
        [each for each in found if owner(msgspec.convert(each["metadata"], Meta)) == release] for found in listed
    )
    # A driver container takes many minutes, and is replaced only by hand.
    awaited = [*deployments, *filter(_rolls, daemon_sets)]
    return Rollout(deployments, daemon_sets, [pod for pod in pods if any(selects(each, pod) for each in awaited)])


async def wait(
    client: Client, release: Release, earlier_pods: Collection[str], timeout: float, report: Callable[[str], None]
) -> list[str]:
    """Returns warnings. Agents on nodes that are down are not waited for."""
    began, next_report = time.monotonic(), 0.0
    deadlines: dict[str, float] = {}
    while True:
        rollout, down, now = await look(client, release), await _nodes_down(client), time.monotonic()
        if not (awaited := outstanding(rollout, down)):
            break
        events = await client.list(EVENTS, Selection(release.namespace, fields="type=Warning"), into=Json)
        failing = {_name(each): patience(rollout.pods_of(each), earlier_pods, events) for each in awaited}
        deadlines = {
            name: min(deadlines.get(name, math.inf), now + seconds)
            for name, seconds in failing.items()
            if seconds < math.inf
        }
        if hopeless := [each for each in awaited if now >= deadlines.get(_name(each), math.inf)]:
            raise Hopeless(
                f"Drover does not start.{await _explain(client, rollout, hopeless, events)}",
                "Check --image, the registry's password and the values. To look at the pods, add --keep.",
            )
        if now - began > timeout:
            raise TimedOut(
                f"After {timeout:g} s Drover is not ready.{await _explain(client, rollout, awaited, events)}",
                "It stays installed, and may yet get ready. To wait again: drover upgrade",
            )
        if now > next_report:
            report(f"Waiting for {', '.join(map(_progress, awaited))}")
            next_report = now + 10
        await asyncio.sleep(0.5 + len(rollout.pods) / 200)
    warnings = [f"Not waited for, since they are not Ready: {', '.join(sorted(down)[:10])}."] if down else []
    if not await _webhook_answers(client, release):
        warnings.append("The API server does not reach the webhook. Let it reach webhook.port on the operator's pods.")
    return warnings


def outstanding(rollout: Rollout, down: Collection[str]) -> list[Json]:
    return [
        workload
        for workload in rollout.workloads
        if not is_rolled_out(workload, sum(pod["spec"].get("nodeName") in down for pod in rollout.pods_of(workload)))
    ]


def is_rolled_out(workload: Json, excused: int = 0) -> bool:
    """By its own account. `excused` counts for a DaemonSet, whose pods cannot move to another node."""
    status, wanted = workload["status"], replicas(workload)
    if status.get("observedGeneration") != workload["metadata"]["generation"]:
        return False
    if "replicas" in workload["spec"]:
        return all(status.get(count, 0) == wanted for count in ("replicas", "updatedReplicas", "availableReplicas"))
    return all(status.get(count, 0) >= wanted - excused for count in ("updatedNumberScheduled", "numberAvailable"))


def replicas(workload: Json) -> int:
    """How many pods are waited for."""
    if "replicas" in workload["spec"]:
        return int(workload["spec"]["replicas"])
    return int(workload["status"]["desiredNumberScheduled"]) if _rolls(workload) else 0


def patience(pods: Sequence[Json], earlier: Collection[str], events: Sequence[Json]) -> float:
    """For how many more seconds a workload may go on so. If any new pod works, the trouble is only some node's."""
    new = [pod for pod in pods if pod["metadata"]["uid"] not in earlier]
    if any(holds(pod, "Ready") for pod in new):
        return math.inf
    containers = ((pod, container) for pod in new for container in pod["status"].get("containerStatuses", []))
    return min((_patience_with(pod, container, events) for pod, container in containers), default=math.inf)


def _patience_with(pod: Json, container: Json, events: Sequence[Json]) -> float:
    reason = _waiting(container).get("reason")
    if container["restartCount"] >= CRASHES or (reason in NO_IMAGE and _REFUSED_PULL.search(_pull_error(pod, events))):
        return 0
    return _PATIENCE_SECONDS if reason in (*NO_IMAGE, "CreateContainerConfigError") else math.inf


def selects(workload: Json, pod: Json) -> bool:
    wanted: Json = workload["spec"]["selector"].get("matchLabels", {})
    labels: Json = pod["metadata"].get("labels", {})
    return wanted.items() <= labels.items() and "deletionTimestamp" not in pod["metadata"]


def holds(item: Json, condition: str) -> bool:
    return any(held["type"] == condition and held["status"] == "True" for held in item["status"].get("conditions", []))


def troubles(pod: Json) -> Iterator[str]:
    """What its status says, the most telling first."""
    waits = map(_waiting, pod["status"].get("containerStatuses", []))
    return (each["message"] for each in (*waits, *pod["status"].get("conditions", [])) if "message" in each)


async def last_words(client: Client, pod: Json, container: Json, lines: int) -> str:
    words: str = container.get("lastState", {}).get("terminated", {}).get("message", "")
    with contextlib.suppress(DroverError):
        params = {"container": container["name"], "tailLines": str(lines)}
        log = client.log_lines(_name(pod), namespace=pod["metadata"]["namespace"], params=params)
        words = b"".join([line async for line in log]).decode(errors="replace") or words
    return words.rstrip()


async def awaits_webhook(client: Client, release: Release) -> bool:
    """It fails open, so only its work shows that the API server reaches it."""
    if not await client.list(WEBHOOKS, Selection(fields="metadata.name=drover-webhook"), into=Named):
        return False
    probe = {"apiVersion": POD_GROUPS.api_version, "kind": POD_GROUPS.kind, "metadata": {"generateName": "probe-"}}
    answer = await client.create(POD_GROUPS, probe, namespace=release.namespace, params={"dryRun": "All"})
    return SUBMITTER_ANNOTATION not in decode(answer, Named).metadata.annotations


async def gone(client: Client, release: Release) -> list[str]:
    """Wait a while for the release's pods to go, and name those that have not."""
    deadline = time.monotonic() + _GONE_SECONDS
    ours = Selection(release.namespace, labels=OWN_SELECTOR, metadata_only=True)
    while (pods := await client.list(PODS, ours, into=Named)) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    return [pod.metadata.name for pod in pods]


async def _webhook_answers(client: Client, release: Release) -> bool:
    deadline = time.monotonic() + _WEBHOOK_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(DroverError):
            if not await awaits_webhook(client, release):
                return True
        await asyncio.sleep(0.5)
    return False


async def _nodes_down(client: Client) -> set[str]:
    nodes = await client.list_quickly(NODES, Selection(), into=_Node)
    return {node.metadata.name for node in nodes if not holds({"status": msgspec.to_builtins(node.status)}, "Ready")}


async def _explain(client: Client, rollout: Rollout, workloads: Sequence[Json], events: Sequence[Json]) -> str:
    lines = []
    for workload in workloads:
        lines.append(_progress(workload))
        conditions = workload["status"].get("conditions", [])
        refusals = [each["message"] for each in conditions if each["type"] == "ReplicaFailure"]
        lines += [f"  {each}" for each in (*_warnings(workload, events)[-1:], *refusals)]
        for pod in [pod for pod in rollout.pods_of(workload) if not holds(pod, "Ready")][:_SHOWN_PODS]:
            why = await _why_not_ready(client, pod, events)
            lines.append(f"  {_name(pod)} on {pod['spec'].get('nodeName', 'no node')}: {why}")
    return "".join(f"\n  {line}" for line in lines)


async def _why_not_ready(client: Client, pod: Json, events: Sequence[Json]) -> str:
    for container in pod["status"].get("containerStatuses", []):
        if _waiting(container).get("reason") in NO_IMAGE:
            return _pull_error(pod, events)
        if not container["ready"] and (words := await last_words(client, pod, container, 3)):
            return "its log ends:" + "".join(f"\n      {line}" for line in words.splitlines())
    return next(iter(_warnings(pod, events)[-1:] or troubles(pod)), "it is starting")


def _pull_error(pod: Json, events: Sequence[Json]) -> str:
    """While the kubelet backs off, only an event may have the cause."""
    causes = [each for each in _warnings(pod, events) if each.startswith("Failed to pull")]
    return next(iter(causes[-1:] or troubles(pod)), "")


def _warnings(item: Json, events: Sequence[Json]) -> list[str]:
    return [each.get("message", "") for each in events if each["involvedObject"].get("uid") == item["metadata"]["uid"]]


def _progress(workload: Json) -> str:
    status = workload["status"]
    counts = ("updatedReplicas", "availableReplicas", "updatedNumberScheduled", "numberAvailable")
    done = min(status.get(count, 0) for count in (counts[:2] if "replicas" in workload["spec"] else counts[2:]))
    return f"{_name(workload)} ({done} of {replicas(workload)})"


def _rolls(daemon_set: Json) -> bool:
    return bool(daemon_set["spec"].get("updateStrategy", {}).get("type") != "OnDelete")


def _waiting(container: Json) -> Json:
    return dict(container["state"].get("waiting", {}))


def _name(item: Json) -> str:
    return str(item["metadata"]["name"])
