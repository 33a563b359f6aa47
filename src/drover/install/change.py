"""Carries a plan out. One that fails is undone, so that the cluster is as it was."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence

from drover.errors import DroverError, Forbidden, NotFound, TimedOut
from drover.install import definitions, history, pull_secrets, rollout
from drover.install.helm import Busy, Helm
from drover.install.history import History
from drover.install.plan import Plan, look_up_all, own_namespace, resource_of
from drover.kube.client import Client, Patch, Selection
from drover.kube.errors import AlreadyExists
from drover.objects.meta import Json, Named
from drover.objects.resources import DEFINITIONS, NAMESPACES, NODE_CARDS, SECRETS, Resource

_REMOVED_WITHIN_SECONDS = 60

Report = Callable[[str], None]


async def carry_out(client: Client, helm: Helm, plan: Plan, report: Report, *, timeout: float, keep: bool) -> list[str]:
    """Returns warnings. With a timeout of 0 it does not wait, and with `keep` it undoes nothing.

    A wait that runs out or is interrupted undoes nothing either: a large cluster may only be slow.
    """
    release = plan.history.release
    earlier_secrets = await pull_secrets.existing(client)
    earlier_pods = {pod["metadata"]["uid"] for pod in (await rollout.look(client, release)).pods}

    async def undo() -> None:
        if not keep:
            await _undo(client, helm, plan, earlier_secrets, report)

    try:
        report(f"Applying {len(plan.definitions)} CRDs and the chart")
        await put(client, helm, plan.history, plan.definitions, plan.values, secrets=plan.secrets)
    except Busy:
        raise
    except (DroverError, asyncio.CancelledError):
        await undo()
        raise
    try:
        warnings = await rollout.wait(client, release, earlier_pods, timeout, report) if timeout else []
    except rollout.Hopeless:
        await undo()
        raise
    except TimedOut as error:
        error.hint += " --take-over crds" if plan.replaced else ""  # The values do not remember that.
        raise
    if plan.replaced:
        report(f"Replacing {len(plan.replaced)} CRDs of other projects")
        await definitions.apply(client, plan.replaced)
    return warnings


async def put(
    client: Client,
    helm: Helm,
    past: History,
    chosen: Sequence[Json],
    values: Sequence[str],
    *,
    secrets: Sequence[Json] = (),
    helm_flags: Sequence[str] = (),
) -> None:
    """The writes of an install or an upgrade, with no check and no wait."""
    await definitions.apply(client, chosen)
    with contextlib.suppress(AlreadyExists):
        await client.create(NAMESPACES, own_namespace(past.release))
    for secret in secrets:
        name, namespace = secret["metadata"]["name"], secret["metadata"]["namespace"]
        await client.patch(SECRETS, name, secret, namespace=namespace, how=Patch.APPLY)
    await history.unlock(client, past)
    await helm.upgrade(past.release, values, *helm_flags)


async def _undo(client: Client, helm: Helm, plan: Plan, earlier_secrets: dict[str, Json], report: Report) -> None:
    release, revision = plan.history.release, plan.history.deployed
    report(f"That failed. Going back to revision {revision}" if revision else "That failed. Removing what was made")
    try:
        for namespace in (secret["metadata"]["namespace"] for secret in plan.secrets):
            if earlier := earlier_secrets.get(namespace):
                await client.patch(SECRETS, pull_secrets.NAME, pull_secrets.as_it_was(earlier), namespace=namespace)
            else:
                await _delete(client, SECRETS, pull_secrets.NAME, namespace)
        if revision:
            await helm.roll_back(release, revision)  # New CRDs stay: they take all that the old ones did.
        else:
            await helm.uninstall(release)
            await _remove(client, plan.fresh)
    except DroverError as error:
        report(f"Could not undo it all: {error.message}")


async def _remove(client: Client, fresh: Sequence[Json]) -> None:
    """Return when they are gone, since a second try would be refused while a namespace or a CRD is still going."""
    deadline, removed = time.monotonic() + _REMOVED_WITHIN_SECONDS, []
    for manifest in reversed(fresh):
        name, resource = manifest["metadata"]["name"], await resource_of(client, manifest)
        if resource is None or (resource == DEFINITIONS and await _is_used(client, manifest["spec"])):
            continue
        while manifest not in removed:
            try:
                await _delete(client, resource, name, manifest["metadata"].get("namespace"))
                removed.append(manifest)
            except Forbidden:  # The policy that guards the default queue outlives its deletion by a moment.
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.25)
    while any(await look_up_all(client, removed)) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.5)


async def _is_used(client: Client, spec: Json) -> bool:
    """Somebody may have been quick to submit a job, which would go with its CRD."""
    resource = Resource(spec["group"], spec["versions"][0]["name"], spec["names"]["plural"], spec["names"]["kind"])
    with contextlib.suppress(NotFound):
        return resource.kind != NODE_CARDS.kind and bool(
            await client.list(resource, Selection(metadata_only=True), into=Named)
        )
    return False


async def _delete(client: Client, resource: Resource, name: str, namespace: str | None) -> None:
    with contextlib.suppress(NotFound):
        await client.delete(resource, name, namespace=namespace)
