"""What the cluster says of a namespace, and of the user in it."""

import asyncio
import contextlib
from collections.abc import Sequence

from msgspec import field

from drover.errors import Forbidden, NotFound
from drover.kube.client import Client, Selection, decode
from drover.objects.meta import Named, Wire
from drover.objects.resources import NAMESPACES, QUEUES, SELF_ACCESS_REVIEWS, SELF_REVIEWS, Resource
from drover.objects.schema import suggestion
from drover.objects.terms import named_queue

_DEFAULT_QUEUE = "default"
_ABILITIES = {
    "list": {"verb": "list", "group": "kubeflow.org", "resource": "pytorchjobs"},
    "submit": {"verb": "create", "group": "kubeflow.org", "resource": "pytorchjobs"},
    "delete": {"verb": "delete", "group": "kubeflow.org", "resource": "pytorchjobs"},
    "logs": {"verb": "get", "resource": "pods", "subresource": "log"},
    "exec": {"verb": "get", "resource": "pods", "subresource": "exec"},
    "port-forward": {"verb": "get", "resource": "pods", "subresource": "portforward"},
}


class Identity(Wire, kw_only=True):
    name: str
    groups: list[str]
    server: str
    namespace: str
    may: list[str]  # The commands that the user's rights in that namespace allow.
    all_namespaces: bool  # Whether the user may list everyone's jobs.
    queue: str | None = None  # Of jobs that name none, if the user may read the namespace.
    queues: list[str]  # Those on which the user has the verb `use`.


class _User(Wire):
    username: str = ""
    groups: list[str] = field(default_factory=list)


class _Verdict(Wire):
    user_info: _User = field(default_factory=_User)
    allowed: bool = False


class _Review(Wire):
    status: _Verdict


async def usual_queues(client: Client, namespace: str | None) -> dict[str, str]:
    """By namespace, the queue of jobs that name none, as far as the user may know. NotFound for a wrong namespace."""
    try:
        if namespace is None:
            found = await client.list(NAMESPACES, into=Named)
        else:
            found = [await client.get(NAMESPACES, namespace, into=Named)]
    except Forbidden:
        return {}
    except NotFound:
        others = await usual_queues(client, None) if namespace else {}
        raise NotFound(f"There is no namespace {namespace}.", suggestion(namespace or "", others)) from None
    return {each.metadata.name: named_queue(each.metadata.annotations) or _DEFAULT_QUEUE for each in found}


async def queue_names(client: Client) -> list[str]:
    with contextlib.suppress(Forbidden, NotFound):
        return [each.metadata.name for each in await client.list(QUEUES, Selection(metadata_only=True), into=Named)]
    return []


async def usable_queues(client: Client, names: Sequence[str]) -> list[str]:
    """Asked with no namespace, as the admission policy asks."""
    use = {"verb": "use", "group": QUEUES.group, "resource": QUEUES.plural}
    return await _allowed(client, "", {name: {**use, "name": name} for name in names})


async def may(client: Client, namespace: str, ability: str) -> bool:
    return bool(await _allowed(client, namespace, {ability: _ABILITIES[ability]}))


async def may_change(client: Client, resource: Resource) -> bool:
    """Every object of a resource that has no namespace."""
    return bool(
        await _allowed(client, "", {"": {"verb": "patch", "group": resource.group, "resource": resource.plural}})
    )


async def identify(client: Client, namespace: str) -> Identity:
    user = (await _review(client, SELF_REVIEWS, {})).user_info
    return Identity(
        name=user.username,
        groups=user.groups,
        server=client.config.cluster.server,
        namespace=namespace,
        queue=(await usual_queues(client, namespace)).get(namespace),
        may=await _allowed(client, namespace, _ABILITIES),
        all_namespaces=await may(client, "", "list"),
        queues=await usable_queues(client, await queue_names(client)),
    )


async def _allowed(client: Client, namespace: str, questions: dict[str, dict[str, str]]) -> list[str]:
    specs = ({"resourceAttributes": {**asked, "namespace": namespace}} for asked in questions.values())
    verdicts = await asyncio.gather(*(_review(client, SELF_ACCESS_REVIEWS, {"spec": spec}) for spec in specs))
    return [name for name, verdict in zip(questions, verdicts, strict=True) if verdict.allowed]


async def _review(client: Client, resource: Resource, fields: dict[str, object]) -> _Verdict:
    body = {"apiVersion": resource.api_version, "kind": resource.kind, **fields}
    return decode(await client.create(resource, body), _Review).status
