"""How long `drover doctor` takes on 1,000 nodes, beside kubectl fetching the same nodes, cards and pods.

The added nodes have no kubelet, so each is a subject of one finding.
"""

import asyncio
import os
import subprocess
import time

from benchmarks._cluster import DROVER, fresh_cluster, pod_spec, spread
from benchmarks.command_line import processor_time
from drover.kube.client import Client
from drover.kube.config import load_config
from drover.local import manage
from drover.objects.resources import NODE_CARDS, NODES, PODS

ADDED = 1000
RUNS = 3
WRITERS = 8


async def add_nodes(kubeconfig: str) -> None:
    """Each is a copy of node1, and has one pod of eight cards."""
    async with Client(load_config(kubeconfig)) as kube:
        node, cards = [await kube.get(resource, "node1", into=dict) for resource in (NODES, NODE_CARDS)]
        labels = {key: value for key, value in node["metadata"]["labels"].items() if "kubernetes.io/" not in key}

        async def write(numbers: range) -> None:
            for name in (f"copy{number}" for number in numbers):
                await kube.create(NODES, {"metadata": {"name": name, "labels": labels}, "status": node["status"]})
                await kube.create(NODE_CARDS, cards | {"metadata": {"name": name}})
                pod = {"metadata": {"name": name}, "spec": pod_spec(8) | {"nodeName": name}}
                await kube.create(PODS, pod, namespace="default")

        await asyncio.gather(*(write(range(start, ADDED, WRITERS)) for start in range(WRITERS)))


def main(env: dict[str, str]) -> None:
    asyncio.run(add_nodes(env["KUBECONFIG"]))
    print(f"Seconds from start to exit, then of its own CPU: median (least to most) of {RUNS}", flush=True)
    for title, command in {
        "drover doctor": [*DROVER, "doctor"],
        "kubectl get": ["kubectl", "get", "nodes,nodecards,pods", "-A", "-o", "json"],
    }.items():
        waited, computed = [], []
        for _ in range(RUNS):
            began, spent = time.perf_counter(), processor_time()
            printed = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=False).stdout
            waited.append(time.perf_counter() - began)
            computed.append(processor_time() - spent)
        lines = len(printed.splitlines())
        print(f"  {title:16}{spread(waited, 1):24}{spread(computed, 1):24}{lines:,} lines", flush=True)


if __name__ == "__main__":
    with fresh_cluster() as home:
        main({**os.environ, **manage.environment(home)})
