"""Takes a snapshot. A part that cannot be read says why, and holds up no other. Nothing is changed."""

import asyncio
import contextlib
from collections.abc import Awaitable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from drover.doctor import discretion, reading, release
from drover.doctor.snapshot import (
    CannotTell,
    Definition,
    Event,
    Inventory,
    Lease,
    Node,
    OwnPod,
    Record,
    Rights,
    Site,
    Snapshot,
    Tenant,
    Unread,
    Webhook,
    Workload,
    known,
)
from drover.errors import DroverError, Forbidden, NotFound
from drover.install import definitions, history, neighbours, rollout
from drover.install.helm import Release
from drover.install.standing import Standing
from drover.kube.client import EVERYTHING, Client, Selection, decode
from drover.kube.discovery import discover
from drover.kube.errors import NotServed
from drover.objects import resources
from drover.objects.configmaps import ConfigMap
from drover.objects.installation import OWN_SELECTOR, PUBLIC_NAMESPACE, SITE_NAME
from drover.objects.jobpods import LIVE_PODS
from drover.objects.meta import Json, Named
from drover.objects.moving import MOVED_LABEL
from drover.objects.nodecards import NodeCards
from drover.objects.refusals import ENFORCE_LABEL
from drover.version import VERSION

T = TypeVar("T")
_FromHelm = tuple[Record | Unread, list[str] | Unread, Rights | Unread]

_LIVE = Selection(fields=LIVE_PODS)
_MOST_EVENTS = 500


async def attempt(what: str, read: Awaitable[T], timeout: float) -> T | Unread:
    """`what` completes "you may not", as in `list nodes`."""
    try:
        async with asyncio.timeout(timeout):
            return await read
    except CannotTell as error:
        return Unread(str(error))
    except Forbidden:
        return Unread(f"you may not {what}")
    except NotServed:
        return Unread(f"the cluster lacks the CRD to {what}")
    except TimeoutError:
        return Unread(f"it took over {timeout:g} s to {what}", failed=True)
    except DroverError as error:
        cause = discretion.gist(error.message) or type(error).__name__
        return Unread(f"the API server failed to {what} ({cause})", failed=True)


class Survey:
    """`namespace` is Drover's, where the cluster does not tell it. `timeout` is for each part."""

    def __init__(self, client: Client, namespace: str | None, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        self._release = Release(namespace=namespace or Release.namespace)
        self._chart = definitions.chosen()
        self._from_helm: _FromHelm | None = None

    async def take(self) -> Snapshot:
        """Raises only if the cluster cannot be reached, or does not know the caller."""
        client = self._client
        kubernetes = decode(await client.transport.request("GET", "/version"), Json)["gitVersion"]
        at = await self._now()
        site = await self._try("read the ConfigMap drover-site", self._site())
        own = self._release.namespace
        async with asyncio.TaskGroup() as tasks:

            def start(what: str, read: Awaitable[T]) -> asyncio.Task[T | Unread]:
                return tasks.create_task(self._try(what, read))

            helm = tasks.create_task(self._helm())
            unserved = start("list the API's resources", self._unserved())
            defined = start("read CRDs", self._definitions())
            pod_security = start(f"read namespace {own}", self._pod_security())
            workloads = start(f"list Deployments and DaemonSets in {own}", self._workloads())
            pods = start(f"list pods in {own}", self._own_pods())
            events = start(f"list events in {own}", self._events())
            leases = start(f"list leases in {own}", self._leases())
            webhook = start("try the webhook", self._webhook())
            nodes = start("list nodes", self._nodes(workloads))
            inventories = start("list NodeCards", self._inventories())
            tenants = start("list all namespaces' pods", self._tenants(inventories))
            others = start("list all namespaces' Deployments and DaemonSets", self._neighbours())
            moved = start("list namespaces", self._moved_namespaces())
        record, missing, rights = self._from_helm = helm.result()
        return Snapshot(
            at=at,
            command=VERSION,
            kubernetes=kubernetes,
            namespace=own,
            site=site,
            unserved=unserved.result(),
            definitions=defined.result(),
            record=record,
            missing=missing,
            rights=rights,
            pod_security=pod_security.result(),
            workloads=workloads.result(),
            pods=pods.result(),
            events=events.result(),
            leases=leases.result(),
            webhook=webhook.result(),
            nodes=nodes.result(),
            inventories=inventories.result(),
            tenants=tenants.result(),
            neighbours=others.result(),
            moved_namespaces=moved.result(),
        )

    async def _try(self, what: str, read: Awaitable[T]) -> T | Unread:
        return await attempt(what, read, self._timeout)

    async def _now(self) -> datetime:
        """The server stamps a review with its own time, so this machine's clock may be wrong."""
        try:
            review = decode(await self._client.create(resources.SELF_REVIEWS, {}), Named)
        except NotFound:  # Before Kubernetes 1.28.
            return datetime.now(UTC)
        return review.metadata.creation_timestamp or datetime.now(UTC)

    async def _site(self) -> Site | None:
        try:
            found = await self._client.get(resources.CONFIG_MAPS, SITE_NAME, namespace=PUBLIC_NAMESPACE, into=ConfigMap)
        except NotFound:
            return None
        self._release = history.owner(found.metadata) or self._release
        version = found.metadata.labels.get("app.kubernetes.io/version", "")
        site = Site(version, discretion.image(found.data.get("image", "")))
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            site.move_over = msgspec.json.decode(found.data.get("moveOver", ""), type=Standing)
        return site

    async def _helm(self) -> _FromHelm:
        """Only for the first snapshot: it takes most of the requests, and shows nothing that is fleeting."""
        if self._from_helm:
            return self._from_helm
        client, own = self._client, self._release.namespace
        what = f"read Helm's record in {own}"
        records = await self._try(what, release.records(client, self._release))
        if isinstance(records, Unread):
            return records, records, records
        objects = await self._try(what, release.installed(client, records))
        if isinstance(objects, Unread):
            return release.latest(records), objects, objects
        missing, rights = await asyncio.gather(
            self._try("read the chart's objects", release.missing(client, objects, own)),
            self._try("review others' access", release.rights(client, objects, own)),
        )
        return release.latest(records), missing, rights

    async def _unserved(self) -> list[str]:
        """By discovery, which every user may read."""

        async def is_served(spec: Json) -> bool:
            for version in spec["versions"]:
                if await discover(self._client, f"{spec['group']}/{version['name']}", spec["names"]["kind"]):
                    return True
            return False

        return [each["metadata"]["name"] for each in self._chart if not await is_served(each["spec"])]

    async def _definitions(self) -> list[Definition]:
        present = []
        for wanted in self._chart:
            with contextlib.suppress(NotFound):
                found = await self._client.get(resources.DEFINITIONS, wanted["metadata"]["name"], into=Json)
                present.append(reading.definition(wanted, found))
        return present

    async def _pod_security(self) -> str:
        try:
            found = await self._client.get(resources.NAMESPACES, self._release.namespace, into=Named)
        except NotFound:
            return ""
        return found.metadata.labels.get(ENFORCE_LABEL, "")

    async def _own(self, resource: resources.Resource, *, labels: str = "", fields: str = "") -> Sequence[Json]:
        return await self._client.list(resource, Selection(self._release.namespace, labels, fields), into=Json)

    async def _workloads(self) -> list[Workload]:
        kinds = (resources.DEPLOYMENTS, resources.DAEMON_SETS)
        return [
            reading.workload(kind.kind, each) for kind in kinds for each in await self._own(kind, labels=OWN_SELECTOR)
        ]

    async def _own_pods(self) -> list[OwnPod]:
        return list(map(reading.own_pod, await self._own(resources.PODS, labels=OWN_SELECTOR)))

    async def _events(self) -> list[Event]:
        found = map(reading.event, await self._own(resources.EVENTS, fields="type=Warning"))
        return sorted(found, key=lambda each: each.at)[-_MOST_EVENTS:]

    async def _leases(self) -> list[Lease]:
        named = (f"metadata.name=drover-{name}" for name in ("operator", "scheduler"))
        return [reading.lease(each) for name in named for each in await self._own(resources.LEASES, fields=name)]

    async def _webhook(self) -> Webhook | None:
        try:
            found = await self._client.get(resources.WEBHOOKS, "drover-webhook", into=Json)
        except NotFound:
            return None
        trusted = all(hook["clientConfig"].get("caBundle") for hook in found.get("webhooks", ()))
        return Webhook(trusted, not await rollout.awaits_webhook(self._client, self._release))

    async def _nodes(self, workloads: asyncio.Task[list[Workload] | Unread]) -> list[Node]:
        found = await self._client.list(resources.NODES, into=reading.NodeObject)
        own = await asyncio.shield(workloads)
        selected_by = set() if isinstance(own, Unread) else {key for each in own for key in each.node_selector}
        return [reading.node(each, selected_by) for each in found]

    async def _inventories(self) -> dict[str, Inventory]:
        found = await self._client.list(resources.NODE_CARDS, EVERYTHING, into=NodeCards)
        return {each.metadata.name: reading.inventory(each.status) for each in found}

    async def _tenants(self, inventories: asyncio.Task[dict[str, Inventory] | Unread]) -> list[Tenant]:
        """A page at a time, since most pods ask for no card."""
        cards = {card.id for each in known(await asyncio.shield(inventories)).values() for card in each.cards}
        pages = self._client.pages(resources.PODS, _LIVE, into=reading.PodObject)
        return [found async for page in pages for pod in page.items or () if (found := reading.tenant(pod, cards))]

    async def _neighbours(self) -> list[neighbours.Neighbour]:
        """A Deployment that is scaled to 0 is no rival."""

        async def is_there(it: neighbours.Neighbour) -> bool:
            if it.kind != resources.DEPLOYMENTS.kind:
                return True
            named = Selection(it.namespace, fields=f"metadata.name={it.name}")
            return any(
                each["spec"]["replicas"] for each in await self._client.list(resources.DEPLOYMENTS, named, into=Json)
            )

        return [each for each in await neighbours.find(self._client) if await is_there(each)]

    async def _moved_namespaces(self) -> list[str]:
        found = await self._client.list(resources.NAMESPACES, Selection(labels=f"{MOVED_LABEL}=true"), into=Named)
        return [each.metadata.name for each in found]
