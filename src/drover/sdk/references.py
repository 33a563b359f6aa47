"""Catches a mistyped queue, priority, claim or Secret in a job built from a spec, which would otherwise just wait.

A manifest is only warned, of its priority and its queue's rules: what it names is often applied a moment later.
"""

import contextlib
from collections.abc import Iterator, Sequence

from drover.errors import DroverError, Forbidden, InvalidInput, NotFound
from drover.kinds.addons import data, terms
from drover.kube.client import Client, Selection
from drover.model.job import Job
from drover.model.terms import Terms
from drover.objects.duration import write_duration
from drover.objects.meta import Named
from drover.objects.queues import QueueObject, read_queue
from drover.objects.resources import CLAIMS, PODS, PRIORITY_CLASSES, QUEUES, SECRETS, Resource
from drover.objects.schema import suggestion
from drover.sdk.intake import Item
from drover.sdk.namespaces import usual_queues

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
    if rule := await _broken_rule(client, asked, item.namespace):
        item.warnings.append(f"{rule}, so the job will wait.")
    if not item.built:
        return
    if asked.queue and (queues := await _names(client, QUEUES)) and asked.queue not in queues:
        raise NotFound(f"There is no queue {asked.queue[:80]}.", _choices(asked.queue, queues))

    volumes = (each.volume.get("persistentVolumeClaim") for each in data.read(item.job))
    claims = [volume["claimName"] for volume in volumes if volume]
    for resource, word, wanted in ((CLAIMS, "claim", claims), (SECRETS, "Secret", list(_secrets(item.job)))):
        if wanted and (known := await _names(client, resource, item.namespace)) is not None:
            for name in (name for name in wanted if name not in known):
                warning = f"Namespace {item.namespace} has no {word} {name}, so the job will wait for it."
                item.warnings.append(f"{warning} {suggestion(name, known)}".strip())


def _secrets(job: Job[object]) -> Iterator[str]:
    for role in job.roles.values():
        for container in role.template["spec"]["containers"]:
            references = (each.get("secretRef") or {} for each in container.get("envFrom") or ())
            yield from (each["name"] for each in references if "name" in each and not each.get("optional"))


async def _broken_rule(client: Client, asked: Terms, namespace: str) -> str:
    """Only by the queue's own settings. The scheduler has the last word, and also weighs its ancestors'."""
    try:
        name = asked.queue or (await usual_queues(client, namespace)).get(namespace)
        queue = read_queue(await client.get(QUEUES, name, into=QueueObject)) if name else None
    except (Forbidden, InvalidInput, NotFound):
        return ""
    if queue is None:
        return ""
    if queue.closed:
        return f"Queue {name} is closed"
    if queue.priorities and asked.priority_class not in ("", *queue.priorities):
        return f"Queue {name} permits only the priorities {', '.join(queue.priorities)}"
    if (longest := queue.longest_time_limit) and (asked.time_limit or 0) > longest:
        return f"Queue {name} permits a time limit of at most {write_duration(round(longest))}"
    return ""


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
