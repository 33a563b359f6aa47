"""What the wizard's lists offer a user. A list that the user may not read is empty, and its field takes any text."""

import asyncio
import base64
import contextlib
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from drover.console.access import Access
from drover.console.wizard.reading import is_slice
from drover.errors import DroverError, InvalidInput
from drover.kinds.table import KINDS
from drover.kube.client import Selection
from drover.model.cards import Card
from drover.objects.installation import PUBLIC_NAMESPACE
from drover.objects.jobs import JobObject
from drover.objects.meta import Named
from drover.objects.resources import CONFIG_MAPS, PRIORITY_CLASSES, SECRETS
from drover.objects.spellings import NVIDIA_GPU
from drover.objects.uploads import SETTINGS_NAME, Settings
from drover.sdk import DataInfo, QueueInfo
from drover.sdk.jobs import Found, from_each, oldest_first
from drover.sdk.namespaces import usual_queues
from drover.sdk.nodes import read_inventories

T = TypeVar("T")

_CHARTS_CLASSES = ["low", "normal", "high"]
_REGISTRY_SECRET = "kubernetes.io/dockerconfigjson"
_RECENT_JOBS = 12


@dataclass(kw_only=True)
class Choices:
    namespaces: list[str] = field(default_factory=list)
    queues: list[QueueInfo] = field(default_factory=list)  # That the user is linked to, and that run work.
    usual_queue: str = ""
    priorities: list[str] = field(default_factory=list)
    claims: list[DataInfo] = field(default_factory=list)
    registries: list[str] = field(default_factory=list)  # Secrets, by name alone.
    cards: list[Card] = field(default_factory=list)  # One of each sort.
    images: dict[str, str] = field(default_factory=dict)  # And why each is offered.
    has_bucket: bool = False  # For uploads that are too large for ConfigMaps.
    jobs: list[str] = field(default_factory=list)  # As KIND/NAME, the newest first.

    def priorities_in(self, queue: str) -> list[str]:
        own = next((each.priorities for each in self.queues if each.name == (queue or self.usual_queue)), None)
        return own or self.priorities

    def models(self, *, gpus: bool) -> list[str]:
        whole = (card for card in self.cards if not is_slice(card.resource))
        return sorted({card.model for card in whole if (card.resource == NVIDIA_GPU) == gpus})

    def slices(self) -> list[str]:
        return sorted({card.resource for card in self.cards if is_slice(card.resource)})


async def read_choices(client: Access, site_images: Sequence[str]) -> Choices:
    kube, namespace = client.kube, client.namespace
    secrets = Selection(namespace, fields=f"type={_REGISTRY_SECRET}", metadata_only=True)
    namespaces, queues, usual, classes, claims, registries = await asyncio.gather(
        _or_none(client.names("namespaces")),
        _or_none(client.queues()),
        _or_none(usual_queues(kube, namespace)),
        _or_none(kube.list(PRIORITY_CLASSES, into=Named)),
        _or_none(client.data()),
        _or_none(kube.list(SECRETS, secrets, into=Named)),
    )
    inventories, recent = await asyncio.gather(_or_none(read_inventories(kube)), _or_none(_recent_jobs(client)))
    uploads = await _or_none(kube.get(CONFIG_MAPS, SETTINGS_NAME, namespace=PUBLIC_NAMESPACE, into=Settings))
    cards = {(card.model, card.resource): card for node in (inventories or {}).values() for card in node.cards}
    priorities = [each.metadata.name for each in classes or () if not each.metadata.name.startswith("system-")]
    images = dict.fromkeys(site_images, "From the administrator")
    for found in recent or ():
        for image in _images_of(found):
            images.setdefault(image, f"Used by {found.stored.metadata.name}")
    return Choices(
        namespaces=namespaces or [],
        queues=[each for each in queues or () if each.may_use and not each.children and each.parent is not None],
        usual_queue=(usual or {}).get(namespace, ""),
        priorities=_CHARTS_CLASSES if classes is None else priorities,
        claims=claims or [],
        registries=[each.metadata.name for each in registries or ()],
        cards=list(cards.values()),
        images=images,
        has_bucket=bool(uploads and uploads.data.get("bucket")),
        jobs=[f"{each.kind.resource.kind.lower()}/{each.stored.metadata.name}" for each in recent or ()],
    )


async def add_registry(client: Access, name: str, server: str, user: str, password: str) -> None:
    """Keeps the credentials in a Secret of the namespace, so that no manifest holds them."""
    if not (name and server and user and password):
        raise InvalidInput("All four fields are required.")
    entry = {"username": user, "password": password, "auth": base64.b64encode(f"{user}:{password}".encode()).decode()}
    config = msgspec.json.encode({"auths": {server: entry}}).decode()
    secret = {"metadata": {"name": name}, "type": _REGISTRY_SECRET, "stringData": {".dockerconfigjson": config}}
    await client.kube.create(SECRETS, secret, namespace=client.namespace)


async def _recent_jobs(client: Access) -> list[Found]:
    """Of thousands of jobs, only the newest are read whole."""
    kube, heads = client.kube, Selection(client.namespace, metadata_only=True)
    jobs = await from_each(KINDS, lambda kind: kube.list_quickly(kind.resource, heads, into=JobObject))
    newest = oldest_first(jobs)[: -_RECENT_JOBS - 1 : -1]
    reads = (kube.get(k.resource, job.metadata.name, namespace=client.namespace, into=JobObject) for k, job in newest)
    read = await asyncio.gather(*map(_or_none, reads))
    return [Found(found.kind, stored) for found, stored in zip(newest, read, strict=True) if stored]


def _images_of(found: Found) -> list[str]:
    roles = job.roles.values() if (job := found.job()) else ()
    return [container["image"] for role in roles for container in role.template["spec"]["containers"]]


async def _or_none(reading: Awaitable[T]) -> T | None:
    with contextlib.suppress(DroverError):
        return await reading
    return None
