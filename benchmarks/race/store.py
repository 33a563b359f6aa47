"""Sets a case up in etcd itself, and watches it there.

Through the API server, 100,000 running pods would take minutes to make. So it makes one, and the rest are copies of
the bytes that it stored. And a watch of etcd costs the same whichever encoding a contender asks the API server for.
"""

import asyncio
import base64
import itertools
import uuid
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import NamedTuple

import aiohttp
import msgspec

from drover.errors import DroverError
from drover.kube.client import Client
from drover.objects.meta import Json, Named
from drover.objects.resources import NODES, Resource

NAMESPACE = "default"
_AT_ONCE = 128  # The most that etcd takes in a transaction.

Edits = Mapping[str, str]
"""Texts in an object, and others of the same length to put there: protobuf records the length."""


class Stored(NamedTuple):
    key: bytes
    value: bytes
    uid: bytes


class Store:
    def __init__(self, session: aiohttp.ClientSession, kube: Client) -> None:
        self._session = session
        self._kube = kube

    async def multiply(self, resource: Resource, body: Json, copies: Iterable[Edits]) -> None:
        """A pod's status is kept too."""
        name, namespace = body["metadata"]["name"], _namespace(resource)
        await self._kube.create(
            resource, {"apiVersion": resource.api_version, "kind": resource.kind, **body}, namespace=namespace
        )
        if namespace and "status" in body:
            await self._kube.patch(
                resource, name, {"status": body["status"]}, namespace=namespace, subresource="status"
            )
        original = await self.read(resource, name)
        await self._call("kv/deleterange", key=original.key)
        await self.copy(original, copies)

    async def read(self, resource: Resource, name: str) -> Stored:
        found = await self._kube.get(resource, name, namespace=_namespace(resource), into=Named)
        key = _prefix(resource) + name.encode()
        value = (await self._call("kv/range", key=key))["kvs"][0]["value"]
        return Stored(key, base64.b64decode(value), found.metadata.uid.encode())

    async def copy(self, original: Stored, copies: Iterable[Edits]) -> None:
        puts = (_put(original, edits) for edits in copies)

        async def work() -> None:
            while batch := list(itertools.islice(puts, _AT_ONCE)):
                await self._call("kv/txn", success=batch)

        await asyncio.gather(work(), work())

    async def clear(self, resource: Resource, prefix: str = "") -> None:
        await self._call("kv/deleterange", **_range(resource, prefix))

    async def settle(self, resource: Resource, name: str) -> None:
        """Return once the API server's cache holds that object, and so all that was written before it."""
        path = f"/apis/{resource.api_version}" if resource.group else "/api/v1"
        path += f"/namespaces/{NAMESPACE}" if resource.namespaced else ""
        latest = await self._kube.get(resource, name, namespace=_namespace(resource), into=Named)
        while True:
            try:
                params = {"resourceVersion": latest.metadata.resource_version}
                await self._kube.transport.request("GET", f"{path}/{resource.plural}/{name}", params=params)
            except DroverError:
                await asyncio.sleep(0.1)
            else:
                return

    async def revision(self) -> int:
        """It rises by one with each write."""
        return int((await self._call("kv/range", key=b"/"))["header"]["revision"])

    async def writes(self, resource: Resource, after: int) -> AsyncGenerator[tuple[bytes, bytes], None]:
        """Each key and its new value."""
        body = msgspec.json.encode({"create_request": {**_range(resource), "start_revision": after + 1}})
        timeout, partial = aiohttp.ClientTimeout(), b""
        async with self._session.post("/v3/watch", data=body, timeout=timeout) as response:
            async for chunk in response.content.iter_any():
                *lines, partial = (partial + chunk).split(b"\n")
                for line in lines:
                    for event in msgspec.json.decode(line)["result"].get("events", ()):
                        yield base64.b64decode(event["kv"]["key"]), base64.b64decode(event["kv"].get("value", ""))

    async def _call(self, method: str, **body: object) -> Json:
        async with self._session.post(f"/v3/{method}", data=msgspec.json.encode(body)) as response:
            return await response.json()


def _put(original: Stored, edits: Edits) -> Json:
    key, value = original.key, original.value.replace(original.uid, str(uuid.uuid4()).encode())
    for old, new in edits.items():
        assert len(old) == len(new), (old, new)
        key, value = key.replace(old.encode(), new.encode()), value.replace(old.encode(), new.encode())
    return {"request_put": {"key": key, "value": value}}


def _namespace(resource: Resource) -> str | None:
    return NAMESPACE if resource.namespaced else None


def _prefix(resource: Resource) -> bytes:
    parts = ("registry", resource.group, "minions" if resource is NODES else resource.plural, _namespace(resource))
    return f"/{'/'.join(filter(None, parts))}/".encode()


def _range(resource: Resource, prefix: str = "") -> Json:
    start = _prefix(resource) + prefix.encode()
    return {"key": start, "range_end": start + b"\xff"}
