"""Works out an install or an upgrade, and refuses one that cannot succeed. It changes nothing."""

import asyncio
import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from drover.errors import Conflict, InvalidInput, Misconfigured, NotFound
from drover.install import (
    checks,
    definitions,
    history,
    images,
    namespace_moves,
    neighbours,
    pull_secrets,
    standing,
    takeover,
)
from drover.install.helm import Helm, Release
from drover.install.history import History
from drover.kube.client import Client
from drover.kube.discovery import discover
from drover.objects.meta import Json, Meta, Named
from drover.objects.refusals import ENFORCE_LABEL
from drover.objects.resources import DEFINITIONS, NAMESPACES, Resource

_AT_ONCE = 4


@dataclass(frozen=True)
class Request:
    upgrade: bool = False
    namespace: str | None = None
    values: Sequence[str] = ()  # As flags of Helm's.
    image: str | None = None
    login: pull_secrets.Login | None = None
    shared_with: Sequence[str] = ()  # The namespaces that get a copy of the pull secret.
    reset_values: bool = False
    take_over: Collection[takeover.Part] = ()

    @property
    def flags(self) -> list[str]:
        image = images.as_values(self.image) if self.image is not None else []
        return [*self.values, *image]


@dataclass(frozen=True)
class Plan:
    history: History
    kubernetes: str
    values: list[str]  # As flags of Helm's.
    definitions: list[Json]
    objects: list[Json]
    secrets: list[Json]
    fresh: list[Json]
    """What is not there yet, and `helm uninstall` would leave behind."""
    warnings: list[str]
    found: list[neighbours.Neighbour]
    replaced: list[Json]
    """The CRDs that take the place of other projects'. That cannot be undone, so it comes last."""


async def make(client: Client, helm: Helm, request: Request, scratch: Path) -> Plan:
    """The plan needs `scratch` until it has been carried out."""
    values = request.flags
    kubernetes = await checks.kubernetes_version(client)
    await checks.administrator(client)
    past = await history.read(client, Release(namespace=request.namespace or Release.namespace))
    release = past.release
    checks.not_locked(past, datetime.now(UTC))
    if request.upgrade:
        checks.installed(past, request.namespace)
        checks.not_a_downgrade(past)
    else:
        checks.not_installed(past)
    others = await neighbours.find(client)
    given = await helm.given_values(release, past.deployed) if past.deployed else None
    earlier = None if given is None else (msgspec.json.decode(given) or {}).get(takeover.VALUE) or {}
    if moving := takeover.values(others, earlier, request.take_over):  # Even with reset_values.
        (scratch / "moving.json").write_bytes(msgspec.json.encode({takeover.VALUE: moving}))
        values.insert(0, f"--values={scratch / 'moving.json'}")
    if given is not None and not request.reset_values:
        (scratch / "earlier.json").write_bytes(given.encode())
        values.insert(0, f"--values={scratch / 'earlier.json'}")

    try:
        objects = await helm.render(release, values, kubernetes)
    except InvalidInput as error:
        if given is not None and not request.reset_values:  # Releases without a schema took any name.
            shown = f"helm -n {release.namespace} get values {release.name}"
            error.hint += f" Those from before count too: see `{shown}`, and drop them with --reset-values."
        raise
    if naming := pull_secrets.as_values(request.login, request.shared_with, objects):
        values += naming
        objects = await helm.render(release, values, kubernetes)
    if not request.upgrade and "operator" in standing.of_chart(objects).namespaces:
        await namespace_moves.check_none_is_given_up(client)
    image = images.own(objects)
    if request.image is None:
        checks.image_is_chosen(image, past)
    foreign, every = takeover.foreign_definitions(others), definitions.chosen()
    chosen = [each for each in every if each["metadata"]["name"] not in foreign]
    replaced = [each for each in every if each not in chosen and takeover.Part.CRDS in request.take_over]
    secrets = await pull_secrets.wanted(client, release.namespace, image, request.login, request.shared_with)
    await _refuse_unknown_kinds(client, objects, chosen)
    everything = [own_namespace(release), *chosen, *objects]
    present = list(zip(everything, await look_up_all(client, everything), strict=True))
    if namespace := present[0][1]:
        checks.namespace_fits(namespace, objects)
    _refuse_if_taken([(each, found) for each, found in present if found and not _outlives_release(each)], release)
    fresh = [each for each, found in present if not found and _outlives_release(each)]

    warnings = list(takeover.rivalries(others, request.take_over))
    if checks.numbers(kubernetes)[:2] > checks.numbers(checks.NEWEST_KUBERNETES):
        warnings.append(f"Drover is tested up to Kubernetes {checks.NEWEST_KUBERNETES}, and this is {kubernetes}.")
    return Plan(past, kubernetes, values, chosen, objects, secrets, fresh, warnings, others, replaced)


def own_namespace(release: Release) -> Json:
    metadata = {"name": release.namespace, "labels": {ENFORCE_LABEL: "privileged"}}
    return {"apiVersion": NAMESPACES.api_version, "kind": NAMESPACES.kind, "metadata": metadata}


async def resource_of(client: Client, manifest: Json) -> Resource | None:
    return await discover(client, manifest["apiVersion"], manifest["kind"])


async def look_up_all(client: Client, manifests: Sequence[Json]) -> list[Meta | None]:
    """A few at a time: each request in flight takes a connection, and a small API server chokes on a hundred."""
    kinds = {(each["apiVersion"], each["kind"]): each for each in manifests}
    resources = {kind: await resource_of(client, each) for kind, each in kinds.items()}
    turns = asyncio.Semaphore(_AT_ONCE)

    async def look_up(manifest: Json) -> Meta | None:
        name, namespace = manifest["metadata"]["name"], manifest["metadata"].get("namespace")
        if resource := resources[manifest["apiVersion"], manifest["kind"]]:
            with contextlib.suppress(NotFound):
                async with turns:
                    return (await client.get(resource, name, namespace=namespace, into=Named)).metadata
        return None

    return await asyncio.gather(*map(look_up, manifests))


def _outlives_release(manifest: Json) -> bool:
    annotations = manifest["metadata"].get("annotations") or {}
    kept = "helm.sh/hook" in annotations or annotations.get("helm.sh/resource-policy") == "keep"
    return kept or manifest["kind"] in (NAMESPACES.kind, DEFINITIONS.kind)


async def _refuse_unknown_kinds(client: Client, objects: Sequence[Json], chosen: Sequence[Json]) -> None:
    coming = {definition["spec"]["names"]["kind"] for definition in chosen}
    for kind, manifest in {each["kind"]: each for each in objects if each["kind"] not in coming}.items():
        if await resource_of(client, manifest) is None:
            raise Misconfigured(
                f"With these values the chart makes a {kind}, and the cluster does not serve {manifest['apiVersion']}.",
                "Install what brings that kind, or turn the value off.",
            )


def _refuse_if_taken(present: Sequence[tuple[Json, Meta]], release: Release) -> None:
    if taken := [f"{each['kind']} {found.name}" for each, found in present if history.owner(found) != release]:
        more = f" and {len(taken) - 5} more" if len(taken) > 5 else ""
        raise Conflict(
            f"The chart makes objects that exist, and are not its own: {', '.join(taken[:5])}{more}.",
            "Delete them, or uninstall what made them.",
        )
