"""Gathers the nodes' MindCluster ConfigMaps into the cluster-wide ones, for tools written against ClusterD."""

import asyncio
import contextlib
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import field

from drover.errors import DroverError, NotFound
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.logs import Logger
from drover.objects.configmaps import ConfigMap
from drover.objects.meta import Json
from drover.objects.resources import CONFIG_MAPS

NAMESPACE = "mindx-dl"
PAUSE_SECONDS = 1.0
RETRY_SECONDS = 30.0
NODES_IN_A_MAP = 1000

_DEVICE_PREFIX, _NODE_PREFIX = "mindx-dl-deviceinfo-", "mindx-dl-nodeinfo-"
_FROM_NODES = "mx-consumer-cim"
_LABELS = {"mx-consumer-volcano": "true", "app.kubernetes.io/managed-by": "drover"}
_MOST_BYTES = 1_000_000
_UNSUPPORTED = -2

log = Logger(__name__)


class _DeviceInfo(msgspec.Struct):
    info: Json = field(name="DeviceInfo")
    super_pod: int = field(default=_UNSUPPORTED, name="SuperPodID")
    server: int = field(default=_UNSUPPORTED, name="ServerIndex")


class _NodeInfo(msgspec.Struct):
    info: Json = field(name="NodeInfo")


def gather(devices: Iterable[ConfigMap], nodes: Iterable[ConfigMap]) -> dict[str, str]:
    """Each ConfigMap's name, which is also its one key, and its text. A cluster with no NPUs has none."""
    of_devices, of_nodes = dict(sorted(_device_entries(devices))), dict(sorted(_node_entries(nodes)))
    if not (of_devices or of_nodes):
        return {}
    texts = {f"cluster-info-device-{number}": page for number, page in enumerate(_pages(of_devices))}
    return texts | {"cluster-info-node-cm": next(_pages(of_nodes, most=len(of_nodes)), "")}


async def publish_cluster_info(client: Client) -> None:
    changed = asyncio.Event()
    ours = ",".join(f"{key}={value}" for key, value in _LABELS.items())
    caches = [
        Cache(
            client, CONFIG_MAPS, Selection(namespace, labels=labels), into=ConfigMap, on_change=lambda *_: changed.set()
        )
        for namespace, labels in (("kube-system", _FROM_NODES), (NAMESPACE, _FROM_NODES), (NAMESPACE, ours))
    ]
    devices, nodes, published = caches
    async with asyncio.TaskGroup() as tasks:
        for cache in caches:
            tasks.create_task(cache.run())
        for cache in caches:
            await cache.synced.wait()
        while await changed.wait():
            changed.clear()
            stored = {each.metadata.name: each.data.get(each.metadata.name) for each in published.values()}
            try:
                await _write(client, gather(devices.values(), nodes.values()), stored)
            except DroverError as error:
                log.warning("cannot publish MindCluster's cluster ConfigMaps", error=error.message)
                changed.set()
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(PAUSE_SECONDS)


async def _write(client: Client, wanted: dict[str, str], stored: dict[str, str | None]) -> None:
    for name, text in wanted.items():
        if stored.get(name) != text:
            body = {"metadata": {"name": name, "labels": _LABELS}, "data": {name: text}}
            try:
                await client.patch(CONFIG_MAPS, name, body, namespace=NAMESPACE)
            except NotFound:
                await client.create(CONFIG_MAPS, body, namespace=NAMESPACE)
    for name in stored.keys() - wanted.keys():
        with contextlib.suppress(NotFound):
            await client.delete(CONFIG_MAPS, name, namespace=NAMESPACE)


def _device_entries(maps: Iterable[ConfigMap]) -> Iterator[tuple[str, Json]]:
    for each in maps:
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            found, name = msgspec.json.decode(each.data.get("DeviceInfoCfg", ""), type=_DeviceInfo), each.metadata.name
            if name.startswith(_DEVICE_PREFIX):
                yield name, found.info | {"CmName": name, "SuperPodID": found.super_pod, "ServerIndex": found.server}


def _node_entries(maps: Iterable[ConfigMap]) -> Iterator[tuple[str, Json]]:
    for each in maps:
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            found, name = msgspec.json.decode(each.data.get("NodeInfo", ""), type=_NodeInfo), each.metadata.name
            if name.startswith(_NODE_PREFIX):
                yield name, found.info | {"CmName": name}


def _pages(entries: dict[str, Json], most: int = NODES_IN_A_MAP) -> Iterator[str]:
    """A page ends early if its nodes have so many faults that it would outgrow a ConfigMap."""
    page: dict[str, Json] = {}
    size = 0
    for name, entry in entries.items():
        more = len(msgspec.json.encode({name: entry}))
        if page and (len(page) == most or size + more > _MOST_BYTES):
            yield msgspec.json.encode(page).decode()
            page, size = {}, 0
        page[name] = entry
        size += more
    if page:
        yield msgspec.json.encode(page).decode()
