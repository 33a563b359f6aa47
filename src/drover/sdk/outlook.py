"""Why something waits, and when it will start."""

import contextlib
from collections.abc import Sequence

import msgspec
from msgspec import field

from drover.errors import Forbidden, NotFound
from drover.kube.client import Client, Selection
from drover.model.outlook import Outlook, Verdict
from drover.model.progress import State
from drover.objects.jobpods import JobPod
from drover.objects.meta import Json, Meta, Named, Wire
from drover.objects.queries import QuerySpec
from drover.objects.resources import DEPLOYMENTS, POD_GROUPS, PODS, Resource
from drover.sdk.asking import ask
from drover.sdk.jobs import Found, describe, pods_of
from drover.sdk.sweeps import fold_sweeps, jobs_named

KUBE_SCHEDULER = "default-scheduler"  # For its pods nothing is asked: Drover's may not even be installed.
_STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet")
_OTHER_KINDS = {PODS: "po", DEPLOYMENTS: "deploy", _STATEFUL_SETS: "sts", POD_GROUPS: "pg"}
_HOPELESS = ("Invalid", "NeverFits")


class Forecast(Outlook, frozen=True, kw_only=True):
    """An outlook, with whose it is. `drover why -o json` prints these fields, in camel case."""

    name: str
    namespace: str
    kind: str
    state: str = ""  # Empty in a dry run.
    warnings: list[str] = []  # noqa: RUF012 - msgspec copies it


class _Selector(Wire):
    match_labels: dict[str, str] = field(default_factory=dict)


class _WorkloadSpec(Wire):
    selector: _Selector = field(default_factory=_Selector)


class _Condition(Wire):
    type: str
    message: str = ""


class _WorkloadStatus(Wire):
    conditions: list[_Condition] = field(default_factory=list)


class _Workload(Named):
    spec: _WorkloadSpec = field(default_factory=_WorkloadSpec)
    status: _WorkloadStatus = field(default_factory=_WorkloadStatus)


def forecast(outlook: Outlook, kind: str, meta: Meta, state: str = "", warnings: Sequence[str] = ()) -> Forecast:
    fields: Json = msgspec.structs.asdict(outlook) | {"warnings": list(warnings)}
    return Forecast(name=meta.name, namespace=meta.namespace, kind=kind, state=state, **fields)


async def of_name(client: Client, written: str, namespace: str, timeout: float) -> Forecast:
    """A job, or failing that a pod, a Deployment, a StatefulSet or a PodGroup. `KIND/NAME` says which."""
    kind, _, name = written.rpartition("/")
    for resource, short in _OTHER_KINDS.items():
        if kind.lower() in (short, resource.kind.lower(), resource.plural):
            return await _of_other(client, resource, name, namespace, timeout)
    try:
        found = await jobs_named(client, written, namespace)
    except NotFound:
        for resource in () if kind else _OTHER_KINDS:
            with contextlib.suppress(NotFound, Forbidden):
                return await _of_other(client, resource, name, namespace, timeout)
        raise
    return await of_job(client, found, timeout)


async def of_job(client: Client, jobs: Sequence[Found], timeout: float) -> Forecast:
    """Of a sweep's jobs, the first that waits. Its own status tells, unless it is the scheduler that it waits for."""
    waiting = next((each for each in jobs if describe(each).state in (State.PENDING, State.RESTARTING)), None)
    if waiting is None and len(jobs) > 1:
        return _of_sweep(jobs)
    found = waiting or jobs[0]
    info, job, meta = describe(found), found.job(), found.stored.metadata
    pods = [] if info.state.ended or info.state is State.SUSPENDED else await pods_of(client, found)
    if job is not None and any(_is_unplaced(pod) and pod.spec.scheduler_name != KUBE_SCHEDULER for pod in pods):
        answer = await ask(client, meta.namespace, QuerySpec(pod_group=found.kind.group_name(job)), timeout)
        if answer.outlook and (answer.outlook.reason or answer.outlook.verdict is not Verdict.STARTED):
            return forecast(answer.outlook, info.kind, meta, info.state)
    if info.reason in _HOPELESS and not any(pod.spec.node_name for pod in pods):
        verdict = Verdict.NEVER
    else:
        placed = pods and not any(map(_is_unplaced, pods))
        verdict = Verdict.STARTED if placed or info.state.ended or info.state.runs else Verdict.LATER
    told = Outlook(verdict=verdict, queue=info.queue or "", reason=info.reason or "", message=info.message)
    return forecast(told, info.kind, meta, info.state)


def _of_sweep(jobs: Sequence[Found]) -> Forecast:
    [sweep] = fold_sweeps(map(describe, jobs))
    verdict = Verdict.LATER if sweep.state is State.SUSPENDED else Verdict.STARTED
    told = Outlook(verdict=verdict, queue=sweep.queue or "", reason=sweep.reason or "", message=sweep.message)
    return forecast(told, sweep.kind, Meta(name=sweep.name, namespace=sweep.namespace), sweep.state)


async def _of_other(client: Client, resource: Resource, name: str, namespace: str, timeout: float) -> Forecast:
    if resource is PODS:
        pod = await client.get(PODS, name, namespace=namespace, into=JobPod)
        return forecast(await _of_pod(client, pod, timeout), PODS.kind, pod.metadata, pod.status.phase)
    owner = await client.get(resource, name, namespace=namespace, into=_Workload)
    if resource is POD_GROUPS:
        answer = await ask(client, namespace, QuerySpec(pod_group=name), timeout)
        outlook = answer.outlook or Outlook(verdict=Verdict.UNKNOWN, message=answer.error)
        return forecast(outlook, resource.kind, owner.metadata)

    labels = ",".join(f"{key}={value}" for key, value in owner.spec.selector.match_labels.items())
    pods = await client.list(PODS, Selection(namespace, labels), into=JobPod)
    pods = [pod for pod in pods if pod.metadata.name.startswith(name[:40]) and not (pod.is_leaving or pod.has_ended)]
    if not pods:
        refusal = next((each.message for each in owner.status.conditions if each.type == "ReplicaFailure"), "")
        outlook = Outlook(verdict=Verdict.LATER, reason="NoPods", message=refusal or "It has no pods.")
        return forecast(outlook, resource.kind, owner.metadata)
    pod = min(pods, key=lambda each: (bool(each.spec.node_name), each.has_started, each.metadata.creation_timestamp))
    state = f"{sum(each.has_started for each in pods)} of {len(pods)} pods running"
    return forecast(await _of_pod(client, pod, timeout), resource.kind, owner.metadata, state)


async def _of_pod(client: Client, pod: JobPod, timeout: float) -> Outlook:
    meta = pod.metadata
    if pod.spec.node_name:
        waits = (each.state.waiting for each in pod.status.all_containers)
        reason, detail = next(((each.reason, each.message) for each in waits if each), ("", ""))
        message = f"Pod {meta.name} was placed on {pod.spec.node_name}. {detail}".strip()
        return Outlook(verdict=Verdict.STARTED, reason=reason, message=message)
    if pod.spec.scheduler_name != KUBE_SCHEDULER:
        answer = await ask(client, meta.namespace, QuerySpec(pod=meta.name), timeout)
        if answer.outlook:
            return answer.outlook
    if refusal := pod.condition("PodScheduled", "False"):  # From whichever scheduler it names.
        return Outlook(verdict=Verdict.UNKNOWN, reason=refusal.reason, message=refusal.message)
    message = f"Waiting for an answer from the scheduler named {pod.spec.scheduler_name}."
    return Outlook(verdict=Verdict.UNKNOWN, reason="Scheduling", message=message)


def _is_unplaced(pod: JobPod) -> bool:
    return not (pod.spec.node_name or pod.is_leaving)
