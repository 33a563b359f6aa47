"""How long `drover --help` and `drover list` take from start to exit, beside kubectl on the same jobs."""

import asyncio
import copy
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import drover
from benchmarks._cluster import fresh_cluster, spread, two_pod_job
from drover.kinds.pytorch import PyTorchJob
from drover.kube.client import Client, decode
from drover.kube.config import load_config
from drover.local import manage
from drover.objects.resources import DEPLOYMENTS

RUNS = 7
TARGETS = {10: 0.4, 5000: 1.5}
HELP_TARGET = 0.15
WRITERS = 8
DROVER = str(Path(sys.executable).with_name("drover"))
JOBS = PyTorchJob.resource


async def one_that_has_run(kubeconfig: str) -> dict:
    """The rest are copies of it, status and all, since running thousands would take an hour."""
    manifest = two_pod_job("first", 1)
    for role in manifest["spec"]["pytorchReplicaSpecs"].values():
        role["template"]["spec"]["containers"][0]["command"] = ["true"]
    async with drover.AsyncClient(kubeconfig) as jobs, Client(load_config(kubeconfig)) as kube:
        await jobs.submit(manifest)
        await jobs.wait("first")
        await kube.patch(DEPLOYMENTS, "drover-operator", {"spec": {"replicas": 0}}, namespace="drover-system")
        return await kube.get(JOBS, "first", namespace="default", into=dict)


async def add_copies(kubeconfig: str, original: dict, numbers: range) -> None:
    async def write(share: range) -> None:
        for number in share:
            body = copy.deepcopy(original) | {"metadata": {"name": f"job-{number}"}}
            for role in body["spec"]["pytorchReplicaSpecs"].values():  # No two are alike.
                role["template"]["spec"]["containers"][0]["command"] = ["python", "train.py", f"--seed={number}"]
            made = decode(await kube.create(JOBS, body, namespace="default"), dict)
            made["status"] = original["status"]
            await kube.replace(JOBS, f"job-{number}", made, namespace="default", subresource="status")

    async with Client(load_config(kubeconfig)) as kube:
        await asyncio.gather(*(write(numbers[start::WRITERS]) for start in range(WRITERS)))


def compare(title: str, target: float, commands: list[list[str]], env: dict[str, str], lines: int | None) -> None:
    times: dict[int, list[tuple[float, float]]] = {index: [] for index in range(len(commands))}
    for _ in range(RUNS + 1):
        for index, command in enumerate(commands):
            began, spent = time.perf_counter(), processor_time()
            printed = subprocess.run(command, env=env, capture_output=True, check=True).stdout
            times[index].append((time.perf_counter() - began, processor_time() - spent))
            assert lines in (None, printed.count(b"\n")), f"{command} printed the wrong number of lines"
    print(f"{title}; the target is {target}")
    for command, runs in zip(commands, times.values(), strict=True):
        waited, computed = zip(*runs[1:], strict=True)  # The first run fills kubectl's cache.
        print(f"  {' '.join([Path(command[0]).name, *command[1:]]):28}{spread(waited, 3):28}{spread(computed, 3)}")


def processor_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(env: dict[str, str]) -> None:
    print(f"seconds from start to exit, then of its own CPU: median (least to most) of {RUNS}, {os.cpu_count()} cores")
    compare("help", HELP_TARGET, [[DROVER, "--help"], ["kubectl", "--help"]], env, None)
    original, count = asyncio.run(one_that_has_run(env["KUBECONFIG"])), 1
    for wanted, target in TARGETS.items():
        asyncio.run(add_copies(env["KUBECONFIG"], original, range(count, wanted)))
        count = wanted
        compare(f"{count:,} jobs", target, [[DROVER, "list"], ["kubectl", "get", JOBS.plural]], env, count + 1)


if __name__ == "__main__":
    subprocess.run([sys.executable, "-m", "compileall", "-q", *drover.__path__], check=True)  # As pip leaves it.
    with fresh_cluster() as home:
        main({**os.environ, **manage.environment(home)})
