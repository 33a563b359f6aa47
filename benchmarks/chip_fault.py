"""From a chip's fault until its job's new pods are bound, beside a restart that has no fault to be noticed."""

import asyncio
import os
import time
from collections.abc import Callable

import drover
from benchmarks._cluster import fresh_cluster, spread
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.kube.config import load_config
from drover.local import manage
from drover.local.home import Home
from drover.objects.assignment import read_assignment
from drover.objects.jobpods import JobPod
from drover.objects.nodecards import NodeCards
from drover.objects.resources import NODE_CARDS, PODS

RUNS = 5
TARGET_SECONDS = 5
SEPARATE_NPU = "code=80E18402"
WAYS = {
    "baseline: a pod is deleted": ("grace", False),
    "a fault, with fault-scheduling: grace": ("grace", True),
    "a fault, with fault-scheduling: force": ("force", True),
}


def job(mode: str) -> dict:
    container = {
        "name": "ascend",
        "image": "drover.local/host",
        "command": ["sh", "-c", "trap exit TERM; sleep 3600 & wait"],
        "resources": {"limits": {"huawei.com/Ascend910": 2}},
    }
    return {
        "apiVersion": "mindxdl.gitee.com/v1",
        "kind": "AscendJob",
        "metadata": {"name": "moved", "labels": {"framework": "pytorch", "fault-scheduling": mode}},
        "spec": {
            "replicaSpecs": {name: {"template": {"spec": {"containers": [container]}}} for name in ("Master", "Worker")}
        },
    }


async def main(home: Home) -> None:
    async with Client(load_config(home.kubeconfig)) as kube, drover.AsyncClient(home.kubeconfig) as jobs:
        changed = asyncio.Event()
        pods = Cache(kube, PODS, Selection("default"), into=JobPod, on_change=lambda *_: changed.set())
        nodes = Cache(kube, NODE_CARDS, into=NodeCards, on_change=lambda *_: changed.set())
        watching = [asyncio.create_task(cache.run()) for cache in (pods, nodes)]

        async def until(condition: Callable[[], bool]) -> float:
            async with asyncio.timeout(120):
                while not condition():
                    await changed.wait()
                    changed.clear()
            return time.perf_counter()

        async def measure(mode: str, by_fault: bool) -> tuple[float, float]:
            """Without the time that old pods took to end, and with it."""
            await until(lambda: sum(pod.has_started for pod in pods.values()) == 2)
            victim = next(iter(pods.values()))
            node, chip = victim.spec.node_name, read_assignment(victim.metadata.annotations)["ascend"][0].index

            def old() -> list[JobPod]:
                return [pod for pod in pods.values() if pod.attempt == victim.attempt]

            began = time.perf_counter()
            if by_fault:
                await asyncio.to_thread(manage.set_fault, home, node, chip, SEPARATE_NPU)
            else:
                await kube.delete(PODS, victim.metadata.name, namespace="default")
            deleted = await until(lambda: all(pod.is_leaving for pod in old()))
            gone = await until(lambda: not old())
            bound = await until(lambda: sum(bool(pod.spec.node_name) for pod in pods.values()) == 2)
            await asyncio.to_thread(manage.set_fault, home, node, chip, "clear")
            await until(lambda: all(card.healthy for card in nodes.get(node).status.cards))
            return bound - began - (gone - deleted if mode == "grace" else 0), bound - began

        times = {}
        for title, (mode, by_fault) in WAYS.items():
            await jobs.submit(job(mode))
            times[title] = [await measure(mode, by_fault) for _ in range(RUNS)]
            await jobs.delete("moved")
            await until(lambda: not pods.values())
        for task in watching:
            task.cancel()

    print(f"to both new pods bound, seconds: median (least to most) of {RUNS} runs on {os.cpu_count()} cores")
    print(f"{'':40}{'grace period aside':24}in all")
    for title, runs in times.items():
        aside, in_all = zip(*runs, strict=True)
        print(f"{title:40}{spread(aside, 2):24}{spread(in_all, 2)}")
    print(f"{'target':40}{TARGET_SECONDS}")


if __name__ == "__main__":
    with fresh_cluster("--node=ascend910b", "--node=ascend910b") as home:
        asyncio.run(main(home))
