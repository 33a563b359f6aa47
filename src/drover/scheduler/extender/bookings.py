"""The cards that extenders have given out on a node, kept in a Lease that all of them read and write.

A watch lags, so one extender may not yet see what another has bound. Each therefore books its cards here before it
binds, and the write holds only if nobody else wrote since it read. Nothing is locked, so one that dies delays no other.
"""

import hashlib
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from drover.errors import Misconfigured, NotFound
from drover.kube.client import Client
from drover.model.cards import Grant, Load
from drover.objects.meta import Json, Named
from drover.objects.resources import LEASES

ANNOTATION = "drover.dev/bookings"
_VERSION = 1


class Booking(Struct, frozen=True):
    namespace: str
    name: str
    cards: dict[str, tuple[Grant, ...]]
    use: dict[str, Load]
    made: float  # In seconds since 1970.


class _Version(Struct):
    version: int


class _Stored(_Version):
    pods: dict[str, Booking]


@dataclass(frozen=True)
class Sheet:
    node: str
    revision: str  # Empty if there is no Lease yet.
    bookings: dict[str, Booking]  # By UID.


class Bookings:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._namespace = namespace

    async def read(self, node: str) -> Sheet:
        name = _lease_name(node)
        try:
            lease = (await self._client.get(LEASES, name, namespace=self._namespace, into=Named)).metadata
        except NotFound:
            return Sheet(node, "", {})
        text = lease.annotations.get(ANNOTATION, "")
        try:
            if msgspec.json.decode(text, type=_Version).version > _VERSION:
                raise Misconfigured(
                    f"A later release wrote the Lease {self._namespace}/{name}.", "Upgrade this extender."
                )
            return Sheet(node, lease.resource_version, msgspec.json.decode(text, type=_Stored).pods)
        except (msgspec.DecodeError, RecursionError):
            return Sheet(node, lease.resource_version, {})  # The pods' own annotations say the same, a little later.

    async def write(self, read: Sheet, bookings: dict[str, Booking], node_uid: str) -> None:
        """Raises Conflict if another has written since the sheet was read."""
        name = _lease_name(read.node)
        metadata: Json = {"annotations": {ANNOTATION: msgspec.json.encode(_Stored(_VERSION, bookings)).decode()}}
        if read.revision:
            change = {"metadata": {**metadata, "resourceVersion": read.revision}}
            await self._client.patch(LEASES, name, change, namespace=self._namespace)
            return
        owner = {"apiVersion": "v1", "kind": "Node", "name": read.node, "uid": node_uid}
        lease = {"metadata": {**metadata, "name": name, "ownerReferences": [owner]}}
        try:
            await self._client.create(LEASES, lease, namespace=self._namespace)
        except NotFound:
            missing = f"The namespace {self._namespace}, where extenders keep their bookings, does not exist."
            raise Misconfigured(missing, "Give every extender the same --lease-namespace.") from None


def _lease_name(node: str) -> str:
    return f"drover-extender-{node if len(node) <= 200 else hashlib.sha256(node.encode()).hexdigest()}"
