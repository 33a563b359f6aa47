"""From submitting a two-pod job to an idle cluster until both pods are bound, beside two bare pods."""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable

import drover
from benchmarks._cluster import DROVER, fresh_cluster, pod_spec, spread, two_pod_job
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.kube.config import load_config
from drover.objects.jobpods import JobPod
from drover.objects.resources import PODS

RUNS = 10
TARGET_SECONDS = 0.5


async def main(kubeconfig: str) -> None:
    async with Client(load_config(kubeconfig)) as kube, drover.AsyncClient(kubeconfig) as jobs:
        changed = asyncio.Event()
        pods = Cache(kube, PODS, Selection("default"), into=JobPod, on_change=lambda *_: changed.set())
        watching = asyncio.create_task(pods.run())
        await pods.synced.wait()

        async def until(condition: Callable[[], bool]) -> None:
            while not condition():
                await changed.wait()
                changed.clear()

        async def bare_pods(name: str) -> None:
            for suffix in "ab":
                await kube.create(PODS, {"metadata": {"name": name + suffix}, "spec": pod_spec(8)}, namespace="default")

        async def through_sdk(name: str) -> None:
            await jobs.submit(two_pod_job(name, 8))

        async def through_command(name: str) -> None:
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
            process = await asyncio.create_subprocess_exec(
                *DROVER, "submit", "--kubeconfig", kubeconfig, "-f", "-", **streams
            )
            await process.communicate(json.dumps(two_pod_job(name, 8)).encode())

        async def measure(submit: Callable[[str], Awaitable[None]], name: str) -> float:
            began, submitting = time.perf_counter(), asyncio.ensure_future(submit(name))
            await until(lambda: sum(bool(pod.spec.node_name) for pod in pods.values()) == 2)
            seconds = time.perf_counter() - began
            await submitting
            await until(lambda: all(pod.has_started for pod in pods.values()))
            await jobs.delete(*await jobs.list())
            for pod in [pod for pod in pods.values() if pod.metadata.controller is None]:
                await kube.delete(PODS, pod.metadata.name, namespace="default")
            await until(lambda: not pods.values())
            return seconds

        ways = {
            "baseline: two bare pods, kube-scheduler": bare_pods,
            "PyTorchJob, from the SDK's submit()": through_sdk,
            "PyTorchJob, from starting `drover submit`": through_command,
        }
        times: dict[str, list[float]] = {title: [] for title in ways}
        for run in range(RUNS):
            for index, (title, submit) in enumerate(ways.items()):
                times[title].append(await measure(submit, f"run-{run}-{index}"))
        watching.cancel()

    print(f"submit to both pods bound, seconds: median (least to most) of {RUNS} runs on {os.cpu_count()} cores")
    for title, seconds in times.items():
        print(f"{title:44}{spread(seconds, 3)}")
    print(f"{'target':44}{TARGET_SECONDS}")


if __name__ == "__main__":
    with fresh_cluster("--set=webhook.routing=false") as home:  # Or the baseline's pods would go to Drover too.
        asyncio.run(main(str(home.kubeconfig)))
