"""The Secret that pulls Drover's image, and its copies in the namespaces of jobs."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from drover.errors import InvalidInput, NotFound
from drover.install import images
from drover.kube.client import Client, Selection
from drover.objects.meta import Json, Named
from drover.objects.resources import NAMESPACES, SECRETS

NAME = "drover-registry"
_LABEL = "drover.dev/pull-secret"  # On the Secret and each copy.
_SHARED_WITH = "drover.dev/shared-with"  # On the Secret alone. Any tenant could put the label on one of their own.


@dataclass(frozen=True)
class Login:
    user: str
    password: str = field(repr=False)


def as_values(login: Login | None, shared_with: Sequence[str], objects: Sequence[Json]) -> list[str]:
    """Helm's flags, so that pods name the Secret after those that they name in `objects`, the rendered chart."""
    own = max((pod.get("imagePullSecrets") or [] for pod in images.pods(objects)), key=len, default=[])
    arguments = (argument for each in images.containers(objects) for argument in each.get("args") or ())
    of_jobs = [each for each in arguments if str(each).startswith("--pull-secret=")]
    flags = []
    if login and {"name": NAME} not in own:
        flags.append(f"--set-string=image.pullSecrets[{len(own)}].name={NAME}")
    if shared_with and f"--pull-secret={NAME}" not in of_jobs:
        flags.append(f"--set-string=jobs.pullSecrets[{len(of_jobs)}]={NAME}")
    return flags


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
    if not login and not namespaces:
        return []
    if not login and home not in present:
        raise InvalidInput("There is no pull secret to share.", "Add --registry-user.")
    data = _credentials(image, login) if login else present[home]["data"]
    earlier = (name for name in _shared_with(present.get(home, {})).split() if name in present)
    copies = sorted({*earlier, *namespaces} - {home})
    return [_secret(home, data, {_SHARED_WITH: " ".join(copies)}), *(_secret(name, data, {}) for name in copies)]


def as_it_was(earlier: Json) -> Json:
    """A patch that takes a write back."""
    return {"metadata": {"annotations": {_SHARED_WITH: _shared_with(earlier) or None}}, "data": earlier.get("data")}


def _shared_with(secret: Json) -> str:
    return str(secret.get("metadata", {}).get("annotations", {}).get(_SHARED_WITH, ""))


def _credentials(image: str, login: Login) -> dict[str, str]:
    host, slash, _ = image.partition("/")
    registry = host if slash and ("." in host or ":" in host or host == "localhost") else "docker.io"
    entry = {"username": login.user, "password": login.password}
    return {".dockerconfigjson": base64.b64encode(msgspec.json.encode({"auths": {registry: entry}})).decode()}


def _secret(namespace: str, data: dict[str, str], annotations: dict[str, str]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": NAME, "namespace": namespace, "labels": {_LABEL: "true"}, "annotations": annotations},
        "type": "kubernetes.io/dockerconfigjson",
        "data": data,
    }
