"""A client that lists and watches pods as a scheduler must, and binds them in turn to the nodes without deciding."""

import asyncio
import sys
from pathlib import Path

import msgspec
import uvloop

from drover.kube.client import EVERYTHING, Client
from drover.kube.config import load_config
from drover.objects.meta import Wire
from drover.objects.resources import NODES, PODS
from drover.scheduler.binder import IN_FLIGHT


class _Name(Wire, gc=False):
    name: str
    namespace: str = ""


class _Spec(Wire, gc=False):
    node_name: str = ""


class _Object(Wire, gc=False):
    metadata: _Name
    spec: _Spec


async def main(kubeconfig: Path) -> None:
    async with Client(load_config(kubeconfig)) as kube:
        nodes, waiting = await kube.list(NODES, into=_Object), []
        async for page in kube.pages(PODS, EVERYTHING, into=_Object):
            waiting += [pod.metadata for pod in page.items or () if not pod.spec.node_name]
        turns = enumerate(waiting)
        print("scheduling", file=sys.stderr, flush=True)

        async def bind() -> None:
            for number, pod in turns:
                target = {"kind": "Node", "name": nodes[number % len(nodes)].metadata.name}
                body = {"metadata": {"name": pod.name}, "target": target}
                await kube.post(PODS, pod.name, "binding", body, namespace=pod.namespace)

        async def watch() -> None:
            async for event in kube.watch(PODS, EVERYTHING, after=page.metadata.resource_version):
                if event.type == "MODIFIED":
                    msgspec.json.decode(event.object, type=_Object)

        await asyncio.gather(watch(), *(bind() for _ in range(IN_FLIGHT)))


if __name__ == "__main__":
    uvloop.run(main(Path(sys.argv[1])))
