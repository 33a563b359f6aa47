"""etcd and an API server on loopback, with Drover's CRDs and nothing else."""

import asyncio
import contextlib
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import yaml

from benchmarks.race.store import Store
from drover.bundled import CHART
from drover.errors import DroverError
from drover.kube.client import Client
from drover.kube.config import load_config
from drover.local.certificates import Authority, ensure_signing_key
from drover.local.process import log_tail
from drover.local.programs import Programs, fetch
from drover.objects.resources import NODE_CARDS, POD_GROUPS, QUERIES, QUEUES, SERVICE_ACCOUNTS, Resource

_CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", False)
_NEEDED = (NODE_CARDS, POD_GROUPS, QUERIES, QUEUES)
_START_SECONDS = 120


@dataclass(frozen=True)
class Server:
    kubeconfig: Path
    programs: Programs
    kube: Client
    store: Store


@contextlib.asynccontextmanager
async def bare_server(programs: Programs) -> AsyncIterator[Server]:
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="drover-race-")))
        etcd, peer, port = _free_ports(3)
        etcd_url = f"http://127.0.0.1:{etcd}"
        authority = Authority.open(folder)
        ensure_signing_key(folder / "accounts.key")
        authority.write_pair(folder / "server", "kube-apiserver", hosts=["127.0.0.1"])
        authority.write_kubeconfig(folder / "kubeconfig", f"https://127.0.0.1:{port}", "admin", "system:masters")
        for name, flags in (("etcd", _etcd_flags(etcd_url, peer)), ("kube-apiserver", _api_flags(etcd_url, port))):
            stack.enter_context(_running([programs.find(name), *flags], folder / f"{name}.log"))

        kube = await stack.enter_async_context(Client(load_config(folder / "kubeconfig")))
        session = await stack.enter_async_context(aiohttp.ClientSession(etcd_url, raise_for_status=True))
        try:
            async with asyncio.timeout(_START_SECONDS):
                await _install(kube)
        except TimeoutError:
            raise SystemExit(f"The API server did not start:\n{log_tail(folder / 'kube-apiserver.log')}") from None
        yield Server(folder / "kubeconfig", programs, kube, Store(session, kube))


def cached_programs() -> Programs:
    return fetch(offline=True, report=print)


def _etcd_flags(url: str, peer_port: int) -> list[str]:
    return [
        "--data-dir=etcd",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
        "--logger=zap",
        "--log-level=error",
    ]


def _api_flags(etcd_url: str, port: int) -> list[str]:
    return [
        f"--etcd-servers={etcd_url}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--authorization-mode=RBAC",
        "--disable-admission-plugins=TaintNodesByCondition",  # No controller would lift its taint.
        "--client-ca-file=ca.crt",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
    ]


async def _install(kube: Client) -> None:
    await _until_served(kube, "/readyz")
    await _until_served(kube, "/api/v1/namespaces/default")
    await kube.create(SERVICE_ACCOUNTS, {"metadata": {"name": "default"}}, namespace="default")
    for path in (CHART / "crds").glob("*.yaml"):
        if any(path.name.startswith(resource.plural) for resource in _NEEDED):
            await kube.create(_CRDS, yaml.safe_load(path.read_text()))
    for resource in _NEEDED:
        await _until_served(kube, f"/apis/{resource.api_version}/{resource.plural}")
    await kube.create(QUEUES, {"apiVersion": QUEUES.api_version, "kind": QUEUES.kind, "metadata": {"name": "default"}})


async def _until_served(kube: Client, path: str) -> None:
    while True:
        with contextlib.suppress(DroverError):
            await kube.transport.request("GET", path)
            return
        await asyncio.sleep(0.1)


@contextlib.contextmanager
def _running(command: list[str], log: Path) -> Iterator[None]:
    with log.open("wb") as output, subprocess.Popen(command, cwd=log.parent, stdout=output, stderr=output) as process:
        try:
            yield
        finally:
            process.kill()


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
