"""The console before 5,000 jobs and 1,000 nodes: how soon a page is usable and a change shows, and its memory.

The objects are stored in a real API server, with none of Drover's other components running.
"""

import asyncio
import json
import os
import subprocess
import time
from pathlib import Path

from benchmarks._cluster import fresh_cluster, spread
from drover.kinds.pytorch import PyTorchJob
from drover.kube.client import Client, decode
from drover.kube.config import load_config
from drover.local import manage
from drover.objects.resources import NODE_CARDS, NODES, PODS
from tests.harness import crowd
from tests.harness.browser import Console, chromium, new_page, sign_in, visit

JOBS, NODE_COUNT, USERS, TABS, RUNS, WRITERS = 5000, 1000, 5, 10, 5, 8
USABLE = {"/jobs": ".jobs tbody tr", "/cards": ".map .cell"}
RESOURCE = PyTorchJob.resource


async def fill(kubeconfig: str) -> None:
    """Each node has a running job on all its cards. The other jobs have ended."""

    async def write(numbers: range) -> None:
        for number in numbers:
            body = crowd.job(f"job-{number}", "Running" if number < NODE_COUNT else "Succeeded")
            made = decode(await kube.create(RESOURCE, body, namespace="default"), dict) | {"status": body["status"]}
            await kube.replace(RESOURCE, f"job-{number}", made, namespace="default", subresource="status")
            if number < NODE_COUNT:
                node = f"rack-{number}"
                await kube.create(NODES, {"metadata": {"name": node}})
                await kube.create(NODE_CARDS, crowd.node_cards(node, use=[90] * crowd.CARDS))
                await kube.create(PODS, crowd.pod(made, node), namespace="default")

    async with Client(load_config(kubeconfig)) as kube:
        await asyncio.gather(*(write(range(start, JOBS, WRITERS)) for start in range(WRITERS)))


def seconds_until(page, selector: str, act) -> float:
    began = time.perf_counter()
    act()
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector, polling=20)
    return time.perf_counter() - began


def resident_mib(console: Console) -> float:
    status = Path(f"/proc/{console.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main(env: dict[str, str]) -> None:
    def kubectl(*words: str) -> str:
        return subprocess.run(["kubectl", *words], env=env, check=True, capture_output=True, text=True).stdout

    def timed_kubectl(*words: str) -> float:
        began = time.perf_counter()
        kubectl(*words)
        return time.perf_counter() - began

    tokens = []
    for user in (f"user-{number}" for number in range(USERS)):
        kubectl("create", "serviceaccount", user)
        kubectl("create", "clusterrolebinding", user, "--clusterrole=cluster-admin", f"--serviceaccount=default:{user}")
        tokens.append(kubectl("create", "token", user).strip())
    asyncio.run(fill(env["KUBECONFIG"]))
    print(f"{JOBS:,} jobs and {NODE_COUNT:,} nodes; median seconds (least to most) of {RUNS}, {os.cpu_count()} cores")
    print(
        f"  baseline, kubectl get of the jobs {spread([timed_kubectl('get', RESOURCE.plural) for _ in range(RUNS)], 2)}"
    )

    with Console(env["KUBECONFIG"], "--shared") as console, chromium() as browser:
        idle, pages = resident_mib(console), [new_page(browser) for _ in tokens]
        first = {path: [] for path in USABLE}
        for page, token in zip(pages, tokens, strict=True):
            page.context.set_default_timeout(120_000)
            sign_in(page, console, token, at="/datasets")  # It reads no job or node, and fills the browser's cache.
            for path in reversed(USABLE):
                first[path].append(seconds_until(page, USABLE[path], lambda: page.goto(console.url + path)))  # noqa: B023
        page = pages[0]
        for path, usable in USABLE.items():
            again = [seconds_until(page, usable, lambda: page.goto(console.url + path)) for _ in range(RUNS)]  # noqa: B023
            print(
                f"  {path} is usable: first in a session {spread(first[path], 2)}, later {spread(again, 2)}; target 2"
            )

        for each in pages:
            for number in range(1, TABS):
                visit(each.context.new_page(), console.url + ("/jobs", "/cards", "/")[number % 3])
        print(f"  a change shows, with {USERS * TABS} tabs open, from the API server's answer; target 1")
        visit(page, f"{console.url}/jobs?q=job-4999")
        page.bring_to_front()
        delays = []
        for state, tone in (("Failed", "bad"), ("Succeeded", "good")) * 3:
            patch = json.dumps({"status": crowd.job("job-4999", state)["status"]})
            kubectl("patch", RESOURCE.plural, "job-4999", "--subresource=status", "--type=merge", "-p", patch)
            delays.append(seconds_until(page, f"tbody .state.{tone}", lambda: None))
        print(f"    in the list {spread(delays, 2)}")
        visit(page, f"{console.url}/cards?q=rack-999")
        page.wait_for_selector(".map .cell")
        delays = []
        for index in range(RUNS):
            patch = json.dumps({"status": crowd.node_cards("rack-999", faulty=[index])["status"]})
            kubectl("patch", NODE_CARDS.plural, "rack-999", "--type=merge", "-p", patch)
            delays.append(seconds_until(page, f".map .Faulty[data-at='{index}']", lambda: None))
        print(f"    on the map {spread(delays, 2)}")
        print(f"  peak resident MiB: {idle:.0f} idle, {resident_mib(console):.0f} with those tabs; target 500")


if __name__ == "__main__":
    without = [f"--set={name}.enabled=false" for name in ("operator", "scheduler", "agent")]
    with fresh_cluster("--node=cpu", "--set=queues.enforce=false", *without) as home:
        main({**os.environ, **manage.environment(home)})
