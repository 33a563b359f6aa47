"""Catches a mistyped queue, priority or claim in a job that was built from a spec, which would otherwise just wait.

A manifest is only warned, and only of its priority: what it names is often applied a moment later.
"""

import contextlib
from collections.abc import Sequence

from drover.errors import DroverError, Forbidden, NotFound
from drover.kinds.addons import data, terms
from drover.kube.client import Client, Selection
from drover.objects.meta import Named
from drover.objects.resources import CLAIMS, PODS, PRIORITY_CLASSES, QUEUES, Resource
from drover.objects.schema import suggestion
from drover.sdk.intake import Item

_CHARTS_CLASSES = ("low", "normal", "high")
_MOST_LISTED = 10


async def check_references(client: Client, item: Item) -> None:
    if item.job is None or not item.first:
        return
    asked = terms.read(item.job)
    if asked.priority_class and await _is_unknown_class(client, asked.priority_class, item.namespace):
        classes = await _names(client, PRIORITY_CLASSES)
        hint = _choices(asked.priority_class, classes) if classes else suggestion(asked.priority_class, _CHARTS_CLASSES)
        unknown = f"There is no priority class {asked.priority_class[:80]}."
        if item.built:
            raise NotFound(unknown, hint)
        item.warnings.append(f"{unknown} {hint}".strip())
    if not item.built:
        return
    if asked.queue and (queues := await _names(client, QUEUES)) and asked.queue not in queues:
        raise NotFound(f"There is no queue {asked.queue[:80]}.", _choices(asked.queue, queues))

    volumes = (each.volume.get("persistentVolumeClaim") for each in data.read(item.job))
    wanted = [volume["claimName"] for volume in volumes if volume]
    if wanted and (claims := await _names(client, CLAIMS, item.namespace)) is not None:
        for name in (name for name in wanted if name not in claims):
            warning = f"Namespace {item.namespace} has no claim {name}, so the job will wait for it."
            item.warnings.append(f"{warning} {suggestion(name, claims)}".strip())


async def _names(client: Client, resource: Resource, namespace: str | None = None) -> list[str] | None:
    """None if the user cannot know."""
    with contextlib.suppress(Forbidden, NotFound):
        found = await client.list(resource, Selection(namespace, metadata_only=True), into=Named)
        return [each.metadata.name for each in found]
    return None


async def _is_unknown_class(client: Client, name: str, namespace: str) -> bool:
    """Most users may not read the classes, but the API server says so of a pod that names one."""
    spec = {"priorityClassName": name, "containers": [{"name": "trial", "image": "trial"}]}
    try:
        pod = {"metadata": {"generateName": "pod-"}, "spec": spec}
        await client.create(PODS, pod, namespace=namespace, params={"dryRun": "All"})
    except DroverError as error:
        return "no PriorityClass with name" in error.message
    return False


def _choices(name: str, known: Sequence[str]) -> str:
    listed = [each for each in known if not each.startswith("system-")]
    return (
        suggestion(name, listed)
        or f"There are {', '.join(listed[:_MOST_LISTED])}{', ...' * (len(listed) > _MOST_LISTED)}."
    )
