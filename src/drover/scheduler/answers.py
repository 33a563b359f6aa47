"""What a Query asks, put to the engine. It uses the cluster up, so it runs in a copy of the process."""

from collections.abc import Callable, Collection
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.engine.outlook import add_trial, foresee
from drover.errors import InvalidInput
from drover.model.gangs import GangKey, Group
from drover.model.outlook import Outlook, Verdict
from drover.model.pods import Pod
from drover.objects.podgroups import PodGroupObject, read_group
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.queries import MOST_TRIAL_PODS, Query, QueryStatus, Trial

_Object = TypeVar("_Object")


def answer(
    cluster: Cluster, names: Collection[str], query: Query, now: float, out_of_time: Callable[[], bool]
) -> QueryStatus:
    try:
        return QueryStatus(outlook=_outlook(cluster, names, query, now, out_of_time))
    except InvalidInput as error:
        return QueryStatus(error=error.message)


def _outlook(
    cluster: Cluster, names: Collection[str], query: Query, now: float, out_of_time: Callable[[], bool]
) -> Outlook:
    namespace, spec = query.metadata.namespace, query.spec
    if [bool(spec.pod_group), bool(spec.pod), bool(spec.trial)].count(True) != 1:
        raise InvalidInput("A Query asks about exactly one of podGroup, pod and trial.")
    if spec.trial:
        key = add_trial(cluster, _pods(spec.trial, namespace, names), _group(spec.trial), now)
    elif spec.pod:
        pod = next((pod for pod in cluster.pods.values() if (pod.name, pod.namespace) == (spec.pod, namespace)), None)
        if pod is None:
            raise InvalidInput(f"There is no pod {spec.pod[:253]}.")
        if pod.node:
            charge = cluster.books.charges.get(pod.uid)
            return Outlook(verdict=Verdict.STARTED, queue=charge.payer.queue if charge else "")
        if not pod.ours:
            raise InvalidInput(f"Pod {pod.name} is another scheduler's to place.")
        key = pod.gang
    else:
        key = GangKey(namespace, spec.pod_group)
    if key not in cluster.gangs:
        raise InvalidInput(f"Nothing named {key.name[:253]} waits for the scheduler.")
    return foresee(cluster, key, now, out_of_time)


def _pods(trial: Trial, namespace: str, names: Collection[str]) -> list[Pod]:
    if not 0 < sum(like.count for like in trial.pods) <= MOST_TRIAL_PODS:
        raise InvalidInput(f"A trial has from 1 to {MOST_TRIAL_PODS:,} pods.")
    pods: list[Pod] = []
    for like in trial.pods:
        found = _convert(like.pod, PodObject, "pod")
        found.metadata.namespace = namespace
        pod = read_pod(found, names)
        if not pod.waits:
            raise InvalidInput(f"Pod {pod.name[:253]} names a node or another scheduler, so Drover would not place it.")
        pods += (replace(pod, name=f"{pod.name}-{copy}" if copy else pod.name) for copy in range(like.count))
    return pods if trial.pod_group else pods[:1]


def _group(trial: Trial) -> Group | None:
    return read_group(_convert(trial.pod_group, PodGroupObject, "podGroup")) if trial.pod_group else None


def _convert(value: object, into: type[_Object], field: str) -> _Object:
    try:
        return msgspec.convert(value, into)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"The trial's {field} cannot be read: {str(error)[:200]}") from None
