"""The agent's memory and CPU on a node of eight cards: idle, and with three shares in use on each card.

The baseline is a Python process that has only imported the libraries which the agent needs.
"""

import asyncio
import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks._cluster import fresh_cluster
from drover.kube.client import Client, Selection
from drover.kube.config import load_config
from drover.local.home import Home
from drover.objects.meta import Json
from drover.objects.resources import PODS
from tests.harness.scraping import scrape, token_of

PODS_A_CARD = 3
WATCH_SECONDS = 10
TARGET_MIB = 100
_SHARE = {"baidu.com/h200_cgpu": "1", "baidu.com/h200_cgpu_core": "30", "baidu.com/h200_cgpu_memory": "40"}
_LIBRARIES = "import aiohttp, grpc, google.protobuf.message_factory, msgspec, prometheus_client, pynvml, uvloop"
_ON_THE_CARD = """
import ctypes, time
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
time.sleep(3600)
"""


def main() -> None:
    script = f"{_LIBRARIES}; print(open('/proc/self/status').read())"
    baseline = mib(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout)
    print(f"{'':40}{'MiB':>6}{'% of a core':>14}")
    print(f"{'baseline: its libraries, imported':40}{baseline:6.0f}")
    with fresh_cluster("--node=h200:8") as home:
        agent = agent_process(home)
        report("idle", agent)
        asyncio.run(fill(home))
        report(f"with {8 * PODS_A_CARD} shares", agent)
        print(f"{'at its peak':40}{mib((agent / 'status').read_text(), 'VmHWM'):6.0f}   (target {TARGET_MIB})")


def report(state: str, agent: Path) -> None:
    before = cpu_seconds(agent)
    time.sleep(WATCH_SECONDS)
    percent = 100 * (cpu_seconds(agent) - before) / WATCH_SECONDS
    print(f"{state:40}{mib((agent / 'status').read_text()):6.0f}{percent:14.1f}")


async def fill(home: Home) -> None:
    command = ["python", "-S", "-c", _ON_THE_CARD]
    container = {"name": "main", "image": "drover.local/host", "command": command, "resources": {"limits": _SHARE}}
    async with Client(load_config(home.kubeconfig)) as kube, asyncio.timeout(240):
        for number in range(8 * PODS_A_CARD):
            pod = {"metadata": {"name": f"share-{number}"}, "spec": {"containers": [container]}}
            await kube.create(PODS, pod, namespace="default")
        waiting = Selection("default", fields="status.phase!=Running")
        while await kube.list(PODS, waiting, into=Json):  # noqa: ASYNC110
            await asyncio.sleep(1)
        (agent,) = await kube.list(PODS, Selection(labels="app.kubernetes.io/component=agent"), into=Json)
        token = await token_of(kube)
        for _ in range(20):
            await scrape(kube, agent, token)


def agent_process(home: Home) -> Path:
    cluster = Path(f"/proc/{home.first_process()}/ns/user").readlink()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "ns/user").readlink() == cluster and b"drover\0agent\0" in (process / "cmdline").read_bytes():
                return process
    raise SystemExit("The agent is not running.")


def mib(status: str, figure: str = "VmRSS") -> float:
    return int(status.partition(f"{figure}:")[2].split()[0]) / 1024


def cpu_seconds(process: Path) -> float:
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    main()
