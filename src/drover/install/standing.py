"""How far a cluster has moved over to Drover."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import field

from drover.errors import NotFound
from drover.kube.client import Client, Selection
from drover.model.words import listed
from drover.objects.configmaps import ConfigMap
from drover.objects.installation import PUBLIC_NAMESPACE, SITE_NAME
from drover.objects.meta import Json, Named, Wire
from drover.objects.moving import MOVED_LABEL
from drover.objects.resources import CONFIG_MAPS, Resource


class Standing(Wire, omit_defaults=False):
    """The chart's `moveOver`, as it is in force."""

    namespaces: list[str] = field(default_factory=list)  # The parts that serve only moved ones.
    nodes: list[str] = field(default_factory=list)
    controllers: list[str] = field(default_factory=list)
    schedulers: list[str] = field(default_factory=list)
    leave_queues: bool = False
    adopt: bool = False

    def in_words(self) -> Iterator[str]:
        if self.namespaces:
            yield f"Only namespaces that have moved get Drover's {listed(self.namespaces)}: drover move namespace NAME"
        if self.nodes:
            yield f"Only nodes that have moved get Drover's {listed(self.nodes)}: drover move node NAME"
        if self.schedulers:
            yield f"Drover's scheduler does not answer to {listed(self.schedulers, len(self.schedulers), 'or')}."
        if self.leave_queues:
            yield "The status of Queues is left to Volcano."


async def read(client: Client) -> Standing:
    try:
        return _of_site((await client.get(CONFIG_MAPS, SITE_NAME, namespace=PUBLIC_NAMESPACE, into=ConfigMap)).data)
    except NotFound:
        raise NotFound("Drover is not installed in this cluster.", "Install it with: drover install") from None


async def moved(client: Client, resource: Resource) -> list[str]:
    """The names of the namespaces, or of the nodes, that have."""
    labelled = Selection(labels=f"{MOVED_LABEL}=true", metadata_only=True)
    return [each.metadata.name for each in await client.list(resource, labelled, into=Named)]


def of_chart(objects: Sequence[Json]) -> Standing:
    return _of_site(
        next(each for each in objects if (each["kind"], each["metadata"]["name"]) == ("ConfigMap", SITE_NAME))["data"]
    )


def _of_site(data: dict[str, str]) -> Standing:
    return msgspec.json.decode(data.get("moveOver", "{}"), type=Standing)
