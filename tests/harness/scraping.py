"""Reads a component's metrics. It goes through a port-forward, since the API server's proxy drops the token."""

import asyncio
import contextlib

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from drover.kube import tunnel
from drover.kube.client import Client, decode
from drover.kube.config import load_config
from drover.objects.resources import SERVICE_ACCOUNTS

SYSTEM = "drover-system"
READER = "drover-metrics-reader"


def samples_of(cluster, pod):
    async def read():
        async with Client(load_config(cluster.kubeconfig)) as kube:
            return await scrape(kube, pod, await token_of(kube))

    status, text = asyncio.run(read())
    assert status == 200, text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


async def token_of(kube, account=READER, namespace=SYSTEM, *, audiences=()):
    request = {"spec": {"audiences": audiences, "expirationSeconds": 86400}}
    return decode(await kube.post(SERVICE_ACCOUNTS, account, "token", request, namespace=namespace), dict)["status"][
        "token"
    ]


async def scrape(kube, pod, token):
    """The status and the text."""
    ports = {each["name"]: each["containerPort"] for each in pod["spec"]["containers"][0]["ports"]}
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        forwarded(kube, pod, ports.get("metrics", ports.get("http"))) as url,
        aiohttp.request("GET", f"{url}/metrics", headers=headers) as answer,
    ):
        return answer.status, await answer.text()


@contextlib.asynccontextmanager
async def forwarded(kube, pod, port):
    """The URL, on this machine, of that port of a component's pod."""
    connections = set()

    async def carry(reader, writer):
        with contextlib.closing(writer):
            await tunnel.carry(kube, pod["metadata"]["name"], port, reader, writer, namespace=SYSTEM)

    def accept(*ends):
        connections.add(task := asyncio.create_task(carry(*ends)))
        task.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
