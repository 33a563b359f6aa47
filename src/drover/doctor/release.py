"""What Helm installed, by its own record, against what the cluster has now.

The record is the one true list of a release's objects and rights, since they depend on its version and values.
"""

import asyncio
import base64
import gzip
import zlib
from collections.abc import Iterator, Sequence
from itertools import product

import msgspec
import yaml

from drover.doctor.snapshot import CannotTell, Record, Right, Rights
from drover.errors import NotFound
from drover.install import history
from drover.install.helm import Release, read_objects
from drover.install.plan import resource_of
from drover.kube.client import Client, decode
from drover.objects.meta import Json, Meta, Named, Wire
from drover.objects.resources import SECRETS, Resource

_REVIEWS = Resource("authorization.k8s.io", "v1", "subjectaccessreviews", "SubjectAccessReview", namespaced=False)
_AT_ONCE = 8


class _Stored(Wire):
    manifest: str


async def records(client: Client, release: Release) -> list[Meta]:
    """The oldest first."""
    if not (found := (await history.read(client, release)).records):
        raise CannotTell("Helm has no record of the install")
    return sorted(found, key=lambda each: int(each.labels["version"]))


def latest(found: Sequence[Meta]) -> Record:
    return Record(int(found[-1].labels["version"]), found[-1].labels["status"], found[-1].creation_timestamp)


async def installed(client: Client, found: Sequence[Meta]) -> list[Json]:
    """The objects of the last revision that was completed."""
    record = next((each for each in reversed(found) if each.labels["status"] == "deployed"), found[-1])
    secret = await client.get(SECRETS, record.name, namespace=record.namespace, into=Json)
    try:
        packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
        return read_objects(msgspec.json.decode(gzip.decompress(packed), type=_Stored).manifest)
    except (KeyError, ValueError, OSError, EOFError, zlib.error, msgspec.DecodeError, yaml.YAMLError):
        raise CannotTell("Helm's record of the install is damaged") from None


async def missing(client: Client, objects: Sequence[Json], namespace: str) -> list[str]:
    samples = {each["kind"]: each for each in objects}
    resources = {kind: await resource_of(client, each) for kind, each in samples.items()}
    turn = asyncio.Semaphore(_AT_ONCE)

    async def exists(kind: str, meta: Json) -> bool:
        if (resource := resources[kind]) is None:
            return False
        try:
            async with turn:
                await client.get(resource, meta["name"], namespace=meta.get("namespace", namespace), into=Named)
        except NotFound:
            return False
        return True

    present = await asyncio.gather(*(exists(each["kind"], each["metadata"]) for each in objects))
    return [f"{it['kind']} {it['metadata']['name']}" for it, there in zip(objects, present, strict=True) if not there]


async def rights(client: Client, objects: Sequence[Json], namespace: str) -> Rights:
    """Asked of the API server, so that it does not matter which role or authorizer grants each."""
    turn = asyncio.Semaphore(_AT_ONCE)

    async def is_held(right: Right) -> bool:
        resource, _, subresource = right.resource.partition("/")
        what = {"verb": right.verb, "group": right.group, "resource": resource, "subresource": subresource}
        spec = {
            "user": f"system:serviceaccount:{namespace}:{right.account}",
            "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"],
            "resourceAttributes": what | {"namespace": right.namespace, "name": right.name},
        }
        async with turn:
            return bool(decode(await client.create(_REVIEWS, {"spec": spec}), Json)["status"]["allowed"])

    wanted = list(dict.fromkeys(granted(objects, namespace)))
    held = dict(zip(wanted, await asyncio.gather(*map(is_held, wanted)), strict=True))
    return Rights([each for each in wanted if held[each]], [each for each in wanted if not held[each]])


def granted(objects: Sequence[Json], namespace: str) -> Iterator[Right]:
    """What the objects grant to the service accounts of that namespace."""
    by_key = {(each["kind"], each["metadata"].get("namespace", ""), each["metadata"]["name"]): each for each in objects}
    for (kind, scope, _), binding in by_key.items():
        if kind not in ("RoleBinding", "ClusterRoleBinding"):
            continue
        ref = binding["roleRef"]
        role = by_key.get((ref["kind"], scope if ref["kind"] == "Role" else "", ref["name"]), {})
        accounts = [each["name"] for each in binding.get("subjects") or () if each.get("namespace") == namespace]
        for rule in role.get("rules") or ():
            lists = (rule["verbs"], rule.get("apiGroups", ()), rule.get("resources", ()))
            for account, verb, group, resource, name in product(accounts, *lists, rule.get("resourceNames", [""])):
                yield Right(account, verb, group, resource, scope, name)
