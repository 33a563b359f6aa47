"""The soak's load: teams that come, run jobs of every sort, and go. No name is ever used twice."""

import asyncio
import contextlib
import json
import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec

from drover import AsyncClient, DroverError
from drover.kube.client import Client
from drover.objects.meta import Named
from drover.objects.resources import CLUSTER_ROLE_BINDINGS, NAMESPACES, PODS, ROLE_BINDINGS, SECRETS, SERVICE_ACCOUNTS
from tests.harness.jobs import job, role, task, volcano_job
from tests.harness.manifests import container, pod
from tests.harness.scraping import SYSTEM, token_of

SECONDS_A_JOB = 8.0
WAITERS_A_JOB = 3  # They start no container, so they cost little.
SHAPES = 200  # Of those. All have come by the end of the warm-up.
LONGEST_JOB_SECONDS = 150
_SHARE = {"limits": {"drover.dev/card": 1, "drover.dev/card-memory": 4096}}
_RECEIVER = """
import http.server
class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
http.server.HTTPServer(("", 8000), Hook).serve_forever()
"""
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Team:
    namespace: str
    token: str
    client: AsyncClient


class Teams:
    """`tally` counts what was done, and `mishaps` what went otherwise than it should."""

    def __init__(self, kube: Client, folder: Path) -> None:
        self._kube, self._folder = kube, folder
        self.tally: Counter[str] = Counter()
        self.mishaps: Counter[str] = Counter()
        self.newest: tuple[Team, str] | None = None  # With its latest job.

    async def run(self) -> None:
        stories = (self._gang, self._share, self._failure, self._restart, self._stall, self._suspension, self._volcano)
        async with self.founded() as host, asyncio.TaskGroup() as tasks:
            await self._start_receiver(host.namespace)
            while True:
                tasks.create_task(self._tell(self._team(stories)))
                self.tally["teams"] += 1
                await asyncio.sleep(len(stories) * SECONDS_A_JOB)

    async def _start_receiver(self, namespace: str) -> None:
        """Every job notifies it. All that is made here goes with the namespace."""
        kube, owner = self._kube, await self._owner(namespace)
        receiver = pod(
            "receiver", container(command=["python", "-c", _RECEIVER]), serviceAccountName=_account(namespace)
        )
        await kube.create(PODS, receiver, namespace=namespace)
        address = None
        while not address:
            await asyncio.sleep(0.5)
            address = (await kube.get(PODS, "receiver", namespace=namespace, into=dict))["status"].get("podIP")
        secret = {"metadata": {"name": "drover-receivers", **owner}, "stringData": {"soak": f"http://{address}:8000/"}}
        await kube.create(SECRETS, secret, namespace=SYSTEM)

    async def _owner(self, namespace: str) -> dict:
        uid = (await self._kube.get(NAMESPACES, namespace, into=Named)).metadata.uid
        return {"ownerReferences": [{"apiVersion": "v1", "kind": "Namespace", "name": namespace, "uid": uid}]}

    async def _team(self, stories) -> None:
        async with self.founded() as team, asyncio.TaskGroup() as tasks:
            for story in stories:
                tasks.create_task(self._tell(self._job(story, team)))
                for _ in range(WAITERS_A_JOB):
                    await asyncio.sleep(SECONDS_A_JOB / WAITERS_A_JOB)
                    tasks.create_task(self._tell(self._job(self._waiter, team)))

    @contextlib.asynccontextmanager
    async def founded(self, *, everywhere: bool = False):
        """A new namespace and user. The user may edit there, or else view `everywhere`."""
        kube, user = self._kube, _account(namespace := _fresh("soak"))
        binding = {
            "metadata": {"name": user},
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "view" if everywhere else "edit"},
            "subjects": [{"kind": "ServiceAccount", "name": user, "namespace": namespace}],
        }
        await kube.create(NAMESPACES, {"metadata": {"name": namespace, "annotations": {"drover.dev/notify": "soak"}}})
        try:
            binding["metadata"] |= await self._owner(namespace)
            await kube.create(SERVICE_ACCOUNTS, {"metadata": {"name": user}}, namespace=namespace)
            await kube.create(CLUSTER_ROLE_BINDINGS if everywhere else ROLE_BINDINGS, binding, namespace=namespace)
            token = await token_of(kube, user, namespace)
            async with AsyncClient(self._kubeconfig(token), namespace=namespace) as client:
                yield Team(namespace, token, client)
        finally:
            await kube.delete(NAMESPACES, namespace)  # With the jobs that are left.

    def _kubeconfig(self, token: str) -> Path:
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": msgspec.to_builtins(self._kube.config.cluster)}],
            "users": [{"name": "it", "user": {"token": token}}],
        }
        (path := self._folder / "kubeconfig").write_text(json.dumps(config))
        return path

    async def _tell(self, story) -> None:
        try:
            await story
        except (DroverError, AssertionError) as error:
            self.mishaps[str(error)[:200]] += 1

    async def _job(self, story, team: Team) -> None:
        sort = story.__name__.strip("_")
        self.tally["jobs"] += 1
        try:
            await asyncio.wait_for(story(team, _fresh(sort)), LONGEST_JOB_SECONDS)
        except TimeoutError:
            self.mishaps[f"a {sort} job did not get through in {LONGEST_JOB_SECONDS} s"] += 1

    async def _run_until(self, team: Team, manifest: dict, state: str) -> None:
        (made,) = await team.client.submit(manifest)
        self.newest = team, made.name
        await _reached(team, made.name, state)

    async def _gang(self, team: Team, name: str) -> None:
        roles = {each: role("echo step; sleep 5", gpus=4) for each in ("Master", "Worker")}
        await self._run_until(team, job(name=name, **roles), "Succeeded")
        await team.client.delete(name)

    async def _share(self, team: Team, name: str) -> None:
        expiring = {"runPolicy": {"ttlSecondsAfterFinished": 5}}
        manifest = job("TFJob", name, spec=expiring, Worker=role("sleep 5", resources=_SHARE))
        await self._run_until(team, manifest, "Succeeded")

    async def _failure(self, team: Team, name: str) -> None:
        failing = role("echo oh dear; exit 1", gpus=1, restart="OnFailure")
        await self._run_until(team, job(name=name, spec={"runPolicy": {"backoffLimit": 1}}, Master=failing), "Failed")

    async def _restart(self, team: Team, name: str) -> None:
        await self._run_until(team, job(name=name, Master=role(gpus=2, restart="OnFailure")), "Running")
        (replica,) = (await team.client.get(name)).replicas
        await self._kube.delete(PODS, replica.pod, namespace=team.namespace)
        await _reached(team, name, "Restarting")
        await _reached(team, name, "Running")

    async def _stall(self, team: Team, name: str) -> None:
        watched = {"drover.dev/stall-timeout": "10s"}
        await self._run_until(team, job(name=name, annotations=watched, Master=role(gpus=1)), "Stalled")
        await team.client.delete(name)

    async def _suspension(self, team: Team, name: str) -> None:
        await self._run_until(team, job("XGBoostJob", name, Master=role(gpus=1)), "Running")
        await team.client.suspend(name)
        await _reached(team, name, "Suspended")

    async def _volcano(self, team: Team, name: str) -> None:
        await self._run_until(team, volcano_job(task("work", "true", gpus=1), name=name), "Succeeded")

    async def _waiter(self, team: Team, name: str) -> None:
        limits = {"nvidia.com/gpu": 9, "cpu": f"{1 + self.tally['jobs'] % SHAPES}m"}
        await team.client.submit(job(name=name, Master=role(resources={"limits": limits})))
        await asyncio.sleep(SECONDS_A_JOB)
        if self.tally["jobs"] % WAITERS_A_JOB == 0:
            await team.client.why(name)
            self.tally["queries"] += 1
        await team.client.delete(name)


async def _reached(team: Team, name: str, state: str) -> None:
    async with contextlib.aclosing(team.client.watch(name)) as changes:
        async for found in changes:
            if found.state == state:
                return
    raise AssertionError(f"a {name.partition('-')[0]} job ended before it was {state}")


def _account(namespace: str) -> str:
    return f"user-of-{namespace}"


def _fresh(word: str) -> str:
    return f"{word}-{uuid.uuid4().hex[:10]}"
