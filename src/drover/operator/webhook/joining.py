"""A pod that joins a PodGroup is charged to the group's queue, which an admission policy cannot look up.

So the webhook writes that queue on the pod, or on its template, and the policy checks it there.
"""

import contextlib

from msgspec import convert, field

from drover.errors import InvalidInput, NotFound
from drover.kube.client import Client
from drover.model.queues import DEFAULT
from drover.objects.gang_markers import read_membership
from drover.objects.meta import Json, Named, Wire
from drover.objects.resources import NAMESPACES, PLUGIN_GROUPS, POD_GROUPS
from drover.objects.terms import QUEUE_ANNOTATION, named_queue
from drover.operator.webhook.mutations import Patch, Request, annotate

_TO_THE_POD = {"Pod": (), "CronJob": ("spec", "jobTemplate", "spec", "template")}


class _Spec(Wire):
    queue: str = ""


class _Group(Named):
    spec: _Spec = field(default_factory=_Spec)


async def join(client: Client, request: Request) -> Patch:
    path, pod = _TO_THE_POD.get(str(request.object.get("kind")), ("spec", "template")), request.object
    for step in path:
        pod = convert(pod.get(step), Json)
    meta = convert(pod, Named).metadata
    group = await _find(client, read_membership(meta, {})[0], request.namespace)
    if group is None:
        return []
    queue = group.spec.queue if group.spec.queue != DEFAULT else ""
    queue = queue or named_queue(group.metadata.annotations) or named_queue(meta.annotations)
    queue = queue or named_queue((await client.get(NAMESPACES, request.namespace, into=Named)).metadata.annotations)
    return annotate(meta, QUEUE_ANNOTATION, queue or DEFAULT, path)


async def _find(client: Client, name: str, namespace: str) -> _Group | None:
    for resource in (POD_GROUPS, PLUGIN_GROUPS):
        with contextlib.suppress(InvalidInput, NotFound):
            return await client.get(resource, name, namespace=namespace, into=_Group)
    return None
