"""From a leader's end until its successor has done real work, beside two copies of kube-scheduler."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator

from benchmarks._cluster import fresh_cluster, pod_spec, spread, two_pod_job
from drover.errors import NotFound
from drover.kinds.pytorch import PyTorchJob
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.kube.config import load_config
from drover.local import programs
from drover.local.home import Home
from drover.objects.meta import Json
from drover.objects.podspec import PodObject
from drover.objects.resources import LEASES, PODS
from tests.harness import processes

RUNS = 3
TARGET_SECONDS = 15
SYSTEM, BASELINE = "drover-system", "baseline"
ELECTED = ("operator", "scheduler")
ENDS = {"told to stop": signal.SIGTERM, "killed": signal.SIGKILL, "frozen": signal.SIGSTOP}


class Baseline:
    """Copies of kube-scheduler with its usual lease, under a name of their own. The oldest leads."""

    def __init__(self, home: Home) -> None:
        configuration = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(home.kubeconfig)},
            "leaderElection": {"resourceNamespace": SYSTEM, "resourceName": BASELINE},
            "profiles": [{"schedulerName": BASELINE}],
        }
        (file := home.path / "baseline.json").write_text(json.dumps(configuration))
        program = programs.fetch(offline=True, report=print).find("kube-scheduler")
        self._command = [program, f"--config={file}", "--secure-port=0"]
        self.copies: list[subprocess.Popen] = []

    def start(self) -> None:
        """Return once the new copy stands for election."""
        self.copies.append(copy := subprocess.Popen(self._command, stderr=subprocess.PIPE))
        next(line for line in copy.stderr if b"to acquire leader lease" in line)

    def end_oldest(self) -> None:
        with self.copies.pop(0) as copy:
            copy.kill()


@contextlib.contextmanager
def baseline_on(home: Home) -> Iterator[Baseline]:
    baseline = Baseline(home)
    try:
        yield baseline
    finally:
        while baseline.copies:
            baseline.end_oldest()


async def holder(kube: Client, lease: str) -> str:
    with contextlib.suppress(NotFound):
        return (await kube.get(LEASES, lease, namespace=SYSTEM, into=Json))["spec"]["holderIdentity"]
    return ""


async def settled_leaders(kube: Client) -> list[Json]:
    """The leaders' pods, once each has a standby that is ready."""
    while True:
        leaders = []
        for name in ELECTED:
            pods = await kube.list(PODS, Selection(SYSTEM, labels=f"app.kubernetes.io/component={name}"), into=Json)
            leading = await holder(kube, f"drover-{name}")
            ready = [pod for pod in pods if any(each["ready"] for each in pod["status"].get("containerStatuses", ()))]
            leaders += [pod for pod in ready if pod["metadata"]["uid"] == leading and len(ready) == len(pods) == 2]
        if len(leaders) == len(ELECTED) and await holder(kube, BASELINE):
            return leaders
        await asyncio.sleep(1)


async def seconds_to_serve(kube: Client, name: str, end_the_leaders: Callable[[], None]) -> dict[str, float]:
    """Each is given work as soon as its leader has ended: a job to make a pod of, or a pod to bind."""
    served = {each: asyncio.get_running_loop().create_future() for each in (BASELINE, *ELECTED)}

    def note(_: PodObject | None, pod: PodObject | None) -> None:
        if pod and pod.metadata.name.startswith(name):
            who = pod.metadata.name.split("-")[1]
            if (who == "operator" or pod.spec.node_name) and not served[who].done():
                served[who].set_result(time.perf_counter() - began)

    def pod(who: str, scheduler: str) -> Json:
        return {"metadata": {"name": f"{name}-{who}"}, "spec": pod_spec(0) | {"schedulerName": scheduler}}

    job = two_pod_job(f"{name}-operator", 64)  # Its pods fit nowhere, so starting them takes no cores.
    pods = Cache(kube, PODS, Selection("default"), into=PodObject, on_change=note)
    watching = asyncio.create_task(pods.run())
    await pods.synced.wait()
    end_the_leaders()
    began = time.perf_counter()
    async with asyncio.timeout(120):
        await asyncio.gather(
            kube.create(PyTorchJob().resource, job, namespace="default"),
            kube.create(PODS, pod("scheduler", "drover"), namespace="default"),
            kube.create(PODS, pod(BASELINE, BASELINE), namespace="default"),
        )
        seconds = {who: await future for who, future in served.items()}
    watching.cancel()
    return seconds


async def fail_over(kube: Client, home: Home, baseline: Baseline, name: str, how: signal.Signals) -> dict[str, float]:
    await asyncio.to_thread(baseline.start)
    leaders = await settled_leaders(kube)
    uids = {pod["metadata"]["uid"] for pod in leaders}
    victims = [each for each in processes.of_cluster(home.path) if each.pod_uid in uids]

    def end_the_leaders() -> None:
        baseline.copies[0].send_signal(how)
        for each in victims:
            each.signal(how)

    seconds = await seconds_to_serve(kube, name, end_the_leaders)
    baseline.end_oldest()
    for each in victims:
        each.signal(signal.SIGCONT)
    for pod in () if how == signal.SIGSTOP else leaders:  # Or the kubelet would wait longer before each restart.
        await kube.delete(PODS, pod["metadata"]["name"], namespace=SYSTEM)
    return seconds


async def main(home: Home, baseline: Baseline) -> None:
    results: dict[str, list[dict[str, float]]] = {end: [] for end in ENDS}
    async with Client(load_config(str(home.kubeconfig))) as kube:
        await asyncio.to_thread(baseline.start)
        for run in range(RUNS):
            for end, how in ENDS.items():
                results[end].append(await fail_over(kube, home, baseline, f"{how.name.lower()}{run}", how))

    print(f"fail-over, seconds: median (least to most) of {RUNS} runs on {os.cpu_count()} cores")
    print(f"{'the leader is':16}{'baseline: kube-scheduler':28}{'operator':28}scheduler")
    for end, runs in results.items():
        print(f"{end:16}" + "".join(f"{spread([run[who] for run in runs], 1):28}" for who in (BASELINE, *ELECTED)))
    print(f"{'target':44}{TARGET_SECONDS:<28}{TARGET_SECONDS}")


if __name__ == "__main__":
    two_of_each = [f"--set={each}.replicas=2" for each in ELECTED]
    with fresh_cluster(*two_of_each) as cluster, baseline_on(cluster) as copies:
        asyncio.run(main(cluster, copies))
