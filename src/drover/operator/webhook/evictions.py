"""`kubectl drain` evicts with a pod's own grace period. The webhook makes that its queue's, if that is longer."""

from msgspec import ValidationError, convert

from drover.errors import NotFound
from drover.kube.client import Client
from drover.objects.jobpods import JobPod
from drover.objects.meta import Json, Named
from drover.objects.resources import PODS
from drover.operator.grace import checkpoint_grace
from drover.operator.webhook.mutations import Patch, Request


class _Eviction(Named):
    delete_options: Json | None = None


async def lengthen_grace(client: Client, request: Request) -> Patch:
    """A grace that the caller states stands."""
    try:
        eviction = convert(request.object, _Eviction)
        pod = await client.get(PODS, eviction.metadata.name, namespace=request.namespace, into=JobPod)
    except (NotFound, ValidationError):
        return []
    options, grace = eviction.delete_options or {}, await checkpoint_grace(client, pod)
    if options.get("gracePeriodSeconds") is not None or grace <= pod.spec.termination_grace_period_seconds:
        return []
    return [{"op": "add", "path": "/deleteOptions", "value": options | {"gracePeriodSeconds": grace}}]
