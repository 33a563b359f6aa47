"""The Secret that pulls Drover's image, and its copies in the namespaces of jobs."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from drover.errors import InvalidInput, NotFound
from drover.kube.client import Client, Selection
from drover.objects.meta import Json, Named
from drover.objects.resources import NAMESPACES, SECRETS

NAME = "drover-registry"
_LABEL = "drover.dev/pull-secret"  # On each copy, so that a new password reaches them all.


@dataclass(frozen=True)
class Login:
    user: str
    password: str = field(repr=False)


def as_values(login: Login | None, shared_with: Sequence[str]) -> list[str]:
    """Helm's flags, so that pods name the Secret."""
    own = [f"--set-string=image.pullSecrets[0].name={NAME}"] if login else []
    return [*own, f"--set-string=jobs.pullSecrets[0]={NAME}"] if shared_with else own


async def existing(client: Client) -> dict[str, Json]:
    """By namespace."""
    found = await client.list(SECRETS, Selection(labels=_LABEL, fields=f"metadata.name={NAME}"), into=Json)
    return {each["metadata"]["namespace"]: each for each in found}


async def wanted(client: Client, home: str, image: str, login: Login | None, shared_with: Iterable[str]) -> list[Json]:
    """Those that must be written."""
    present, namespaces = await existing(client), dict.fromkeys(shared_with)
    for name in namespaces:
        try:
            await client.get(NAMESPACES, name, into=Named)
        except NotFound:
            raise NotFound(f"There is no namespace {name} to share the pull secret with.", "Make it first.") from None
    if login:
        return [_secret(name, _credentials(image, login)) for name in dict.fromkeys((home, *present, *namespaces))]
    if namespaces and home not in present:
        raise InvalidInput("There is no pull secret to share.", "Add --registry-user.")
    return [_secret(name, present[home]["data"]) for name in namespaces]


def _credentials(image: str, login: Login) -> dict[str, str]:
    host, slash, _ = image.partition("/")
    registry = host if slash and ("." in host or ":" in host or host == "localhost") else "docker.io"
    entry = {"username": login.user, "password": login.password}
    return {".dockerconfigjson": base64.b64encode(msgspec.json.encode({"auths": {registry: entry}})).decode()}


def _secret(namespace: str, data: dict[str, str]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": NAME, "namespace": namespace, "labels": {_LABEL: "true"}},
        "type": "kubernetes.io/dockerconfigjson",
        "data": data,
    }
