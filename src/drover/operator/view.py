"""What the operator knows of the cluster, from watches, arranged by job."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

from msgspec import field
from prometheus_client import Metric

from drover.kinds.kind import CHILD_RESOURCES, Kind
from drover.kinds.table import KINDS, kind_of
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.model.faults import Fault, Level
from drover.objects.jobpods import JOB_UID_LABEL, ROLE_LABEL, JobPod
from drover.objects.jobs import JobObject
from drover.objects.meta import Meta, Named, Wire
from drover.objects.nodecards import NodeCards
from drover.objects.podgroups import UNSCHEDULABLE, PodGroupObject
from drover.objects.podspec import Condition
from drover.objects.resources import DEPLOYMENTS, EVENTS, NODE_CARDS, POD_GROUPS, PODS, SECRETS, SERVICES, Resource
from drover.operator.kin import Kin
from drover.operator.metrics import collect_jobs
from drover.operator.snapshot import Why
from drover.operator.writer import refused

T = TypeVar("T", JobPod, Meta)

_LONG_AGO = datetime.fromtimestamp(0, UTC)
_ALL_KINDS_SECONDS = 10
_ONLY_EVENTS_TELL = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")


class JobKey(NamedTuple):
    kind: Kind[Any]
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.resource.plural}/{self.namespace}/{self.name}"


class _Subject(Wire):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _Event(Named):
    involved_object: _Subject
    reason: str = ""
    message: str = ""


class _ServiceSpec(Wire):
    cluster_ip: str = field(default="", name="clusterIP")


class _Service(Named):
    spec: _ServiceSpec = field(default_factory=_ServiceSpec)


class _DeploymentStatus(Wire):
    conditions: tuple[Condition, ...] = ()


class _Deployment(Named):
    status: _DeploymentStatus = field(default_factory=_DeploymentStatus)


_READ_AS: dict[Resource, type[Any]] = {POD_GROUPS: PodGroupObject, SERVICES: _Service, DEPLOYMENTS: _Deployment}


class View:
    """Calls `touch` with each job that a change may matter to."""

    def __init__(self, client: Client, touch: Callable[[JobKey], None]) -> None:
        self._touch = touch
        self.kin = Kin(touch)
        self._pods_of: dict[tuple[str, str], dict[str, JobPod]] = {}
        self._pods_on: dict[str, dict[str, JobPod]] = {}  # By node, then by UID.
        self._children_of: dict[tuple[str, str], dict[tuple[Resource, str], Meta]] = {}
        self.pod_warnings: dict[str, Why] = {}
        self.card_faults: dict[str, list[Fault]] = {}

        self._jobs = {
            kind: Cache(client, kind.resource, into=JobObject, on_change=partial(self._on_job, kind)) for kind in KINDS
        }
        replicas = Selection(labels=f"{JOB_UID_LABEL},{ROLE_LABEL}")
        self._pods = Cache(client, PODS, replicas, into=JobPod, on_change=self._on_pod)
        self._children: dict[Resource, Cache[Any]] = {
            resource: Cache(
                client,
                resource,
                Selection(labels=JOB_UID_LABEL, metadata_only=resource is SECRETS),
                into=_READ_AS.get(resource, Named),
                on_change=partial(self._on_child, resource),
            )
            for resource in CHILD_RESOURCES
        }
        cards = Cache(client, NODE_CARDS, into=NodeCards, on_change=self._on_cards)
        events = [
            Cache(
                client,
                EVENTS,
                Selection(fields=f"involvedObject.kind=Pod,reason={reason}"),
                into=_Event,
                on_change=self._on_event,
            )
            for reason in _ONLY_EVENTS_TELL
        ]
        self._needed: list[Cache[Any]] = [self._pods, *self._children.values(), cards, *events]
        self.caches: list[Cache[Any]] = [*self._needed, *self._jobs.values()]

    async def complete(self) -> None:
        """Until then, a pod that is merely not listed yet would look lost. A kind with no CRD holds up no other."""
        for cache in self._needed:
            await cache.synced.wait()
        with contextlib.suppress(TimeoutError):  # A job must not expire before those that wait for it are known.
            async with asyncio.timeout(_ALL_KINDS_SECONDS):
                for jobs in self._jobs.values():
                    await jobs.synced.wait()

    async def metrics(self) -> Iterable[Metric]:
        return await collect_jobs(self._jobs)

    def job(self, key: JobKey) -> JobObject | None:
        return self._jobs[key.kind].get(key.name, key.namespace)

    def pods(self, job: Meta) -> list[JobPod]:
        return sorted(self._pods_of.get((job.namespace, job.uid), {}).values(), key=lambda pod: pod.replica)

    def children(self, job: Meta) -> dict[tuple[Resource, str], Meta]:
        return dict(self._children_of.get((job.namespace, job.uid), {}))

    def addresses(self, job: Meta) -> dict[str, str]:
        """The cluster IPs of the job's Services, by name."""
        names = (name for resource, name in self.children(job) if resource is SERVICES)
        found = filter(None, (self._children[SERVICES].get(name, job.namespace) for name in names))
        return {each.metadata.name: each.spec.cluster_ip for each in found if each.spec.cluster_ip not in ("", "None")}

    def unschedulable(self, job: Meta, group_name: str) -> Why | None:
        if (POD_GROUPS, group_name) not in self._children_of.get((job.namespace, job.uid), {}):
            return None
        group = self._children[POD_GROUPS].get(group_name, job.namespace)
        condition = group and group.status.holding(UNSCHEDULABLE)
        return Why(condition.reason, condition.message) if condition else None

    def refused_companion(self, job: Meta) -> Why | None:
        """A Deployment's own controller makes its pod, so that is who hears of a refusal."""
        names = (name for resource, name in self.children(job) if resource is DEPLOYMENTS)
        for found in filter(None, (self._children[DEPLOYMENTS].get(name, job.namespace) for name in names)):
            for each in found.status.conditions:
                if (each.type, each.status) == ("ReplicaFailure", "True"):
                    told = refused(f"the pod of Deployment {found.metadata.name}", each.message)
                    return Why("CreateRefused", told.message)  # Never Invalid: the job may run without it.
        return None

    def pods_on(self, nodes: Iterable[str], key: JobKey) -> list[JobPod]:
        """Those of any job that has had this name."""
        pods = (pod for node in nodes for pod in self._pods_on.get(node, {}).values())
        return [pod for pod in pods if _owner(pod.metadata) == key]

    def touch_jobs_on(self, node: str) -> None:
        for pod in self._pods_on.get(node, {}).values():
            self._touch_owner(pod.metadata)

    def touch_jobs_in(self, namespace: str) -> None:
        for kind, jobs in self._jobs.items():
            for job in jobs.values():
                if job.metadata.namespace == namespace:
                    self._touch(JobKey(kind, *job.metadata.key))

    def _on_job(self, kind: Kind[Any], old: JobObject | None, new: JobObject | None) -> None:
        if job := new or old:
            self.kin.note(key := JobKey(kind, *job.metadata.key), new)
            self._touch(key)

    def _on_pod(self, old: JobPod | None, new: JobPod | None) -> None:
        if old is not None:
            self._file(self._pods_of, old.metadata, old.metadata.name, None)
            del self._pods_on[old.spec.node_name][old.metadata.uid]
            if not self._pods_on[old.spec.node_name]:
                del self._pods_on[old.spec.node_name]
        if new is not None:
            self._pods_on.setdefault(new.spec.node_name, {})[new.metadata.uid] = new
            self._file(self._pods_of, new.metadata, new.metadata.name, new)

    def _on_child(self, resource: Resource, old: Named | None, new: Named | None) -> None:
        if old is not None:
            self._file(self._children_of, old.metadata, (resource, old.metadata.name), None)
        if new is not None:
            self._file(self._children_of, new.metadata, (resource, new.metadata.name), new.metadata)

    def _on_event(self, old: _Event | None, new: _Event | None) -> None:
        if old is not None:
            self.pod_warnings.pop(old.involved_object.uid, None)
        if new is not None:
            self.pod_warnings[new.involved_object.uid] = Why(new.reason, new.message)
            if pod := self._pods.get(new.involved_object.name, new.metadata.namespace):
                self._touch_owner(pod.metadata)

    def _on_cards(self, old: NodeCards | None, new: NodeCards | None) -> None:
        before, after = (_faults(each) for each in (old, new))
        if before == after or (node := new or old) is None:
            return
        self.card_faults[node.metadata.name] = after
        if not after:
            del self.card_faults[node.metadata.name]
        self.touch_jobs_on(node.metadata.name)

    def _file(self, index: dict[tuple[str, str], dict[Any, T]], meta: Meta, key: object, value: T | None) -> None:
        """By namespace as well as UID, so that nobody can slip an object into another tenant's job."""
        if meta.controller is None:
            return
        owner = (meta.namespace, meta.controller.uid)
        if value is not None:
            index.setdefault(owner, {})[key] = value
        elif index.get(owner, {}).pop(key, None) is not None and not index[owner]:
            del index[owner]
        self._touch_owner(meta)

    def _touch_owner(self, meta: Meta) -> None:
        if key := _owner(meta):
            self._touch(key)


def _owner(meta: Meta) -> JobKey | None:
    if (owner := meta.controller) and (kind := kind_of(owner.api_version, owner.kind)):
        return JobKey(kind, meta.namespace, owner.name)
    return None


def _faults(node: NodeCards | None) -> list[Fault]:
    """An agent of an earlier release lists none, and says only that a card is out of service."""
    if node is None:
        return []
    listed = {fault.card for fault in node.status.faults}
    unlisted = [card for card in node.status.cards if card.id not in listed]
    return node.status.faults + [
        Fault(card=card.id, code="", level=Level.FATAL, message=card.fault, since=_LONG_AGO)
        for card in unlisted
        if card.fault is not None
    ]
