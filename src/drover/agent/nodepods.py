"""This node's pods in the API server, and the few writes that the agent makes to them."""

import contextlib
from collections.abc import Mapping
from datetime import UTC, datetime

from drover.agent.pods import Pod
from drover.errors import Conflict, NotFound
from drover.kube.client import Client, Patch, Selection
from drover.objects import disruptions
from drover.objects.resources import PODS


def on_node(node: str) -> Selection:
    return Selection(fields=f"spec.nodeName={node}")


class NodePods:
    def __init__(self, client: Client, node: str) -> None:
        self._client = client
        self._node = node

    async def fresh(self) -> dict[str, Pod]:
        """By UID, and never behind the kubelet, as a watch can be."""
        return {pod.uid: pod for pod in await self._client.list(PODS, on_node(self._node), into=Pod)}

    async def annotate(self, pod: Pod, annotations: Mapping[str, str]) -> None:
        patch = {"metadata": {"uid": pod.uid, "annotations": annotations}}
        await self._client.patch(PODS, pod.metadata.name, patch, namespace=pod.metadata.namespace)

    async def evict(self, pod: Pod, reason: str, message: str) -> None:
        """As the kubelet does, it asks no disruption budget: the pod is already of no use, or does harm."""
        condition = disruptions.condition(reason, message, datetime.now(UTC))
        body = {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
        name, namespace = pod.metadata.name, pod.metadata.namespace
        with contextlib.suppress(NotFound, Conflict):
            await self._client.patch(PODS, name, body, namespace=namespace, subresource="status", how=Patch.STRATEGIC)
        await self.delete(pod)

    async def delete(self, pod: Pod) -> None:
        with contextlib.suppress(NotFound, Conflict):
            await self._client.delete(PODS, pod.metadata.name, namespace=pod.metadata.namespace, uid=pod.uid)
