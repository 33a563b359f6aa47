"""What a job asks for, in a few numbers.

Reading a job in full takes too long to do for each of thousands. But most differ only in what they run, which has no
bearing on what they ask for, so that part is left out and the rest is read once.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from drover.errors import InvalidInput
from drover.kinds.addons import terms
from drover.kinds.kind import Kind
from drover.model.cards import GIB, Demand, cards_needed
from drover.model.job import Replica
from drover.objects.demands import read_demands, template_containers
from drover.objects.jobs import JobObject
from drover.objects.meta import Json, Meta, Wire
from drover.objects.terms import QUEUE_ANNOTATION

_TEMPLATE_DEPTH = 3  # As in spec.tasks[0].template.


class Share(Wire, kw_only=True):
    """Of one card. Its memory is in MiB, or in percent."""

    memory_mib: int = 0
    memory_percent: int = 0
    compute: int = 0


class Outline(NamedTuple):
    size: int = 0
    cards: int = 0
    share: Share | None = None
    queue: str = ""
    priority_class: str = ""
    chief: Replica | None = None


def outline(kind: Kind[Any], stored: JobObject) -> Outline:
    """Empty for a job that is too wrong to read. The operator says what is wrong with it."""
    queue = stored.metadata.annotations.get(QUEUE_ANNOTATION, "")
    try:
        brief = _of_brief(kind, stored.api_version, queue, msgspec.json.encode(_brief(stored.spec, _TEMPLATE_DEPTH)))
    except (AttributeError, KeyError, TypeError, RecursionError):  # A template may hold anything.
        brief = None
    return brief or read_outline(kind, stored) or Outline(queue=queue)


def read_outline(kind: Kind[Any], stored: JobObject) -> Outline | None:
    try:
        job = kind.read(stored)
        stated = terms.read(job)
        asked = [(role.replicas, read_demands(*template_containers(role.template))) for role in job.roles.values()]
    except InvalidInput:
        return None
    return Outline(
        size=job.size,
        cards=sum(replicas * sum(cards_needed(demands).values()) for replicas, demands in asked),
        share=next((_share(demand) for _, demands in asked for demand in demands if demand.shared), None),
        queue=stated.queue,
        priority_class=stated.priority_class,
        chief=next(job.members(), None),
    )


@lru_cache(maxsize=1024)
def _of_brief(kind: Kind[Any], api_version: str, queue: str, spec: bytes) -> Outline | None:
    """None if the kind cannot do without something that was left out."""
    meta = Meta(name="job", annotations={QUEUE_ANNOTATION: queue})
    return read_outline(kind, JobObject(meta, api_version, msgspec.json.decode(spec)))


def _brief(value: Any, depth: int) -> Any:
    if depth and type(value) is dict:
        return {key: _template(item) if key == "template" else _brief(item, depth - 1) for key, item in value.items()}
    return [_brief(item, depth - 1) for item in value] if depth and type(value) is list else value


def _template(template: Json) -> Json:
    spec, notes = template["spec"], template.get("metadata", {}).get("annotations", {})
    return {
        "metadata": {"annotations": {QUEUE_ANNOTATION: notes.get(QUEUE_ANNOTATION, "")}},
        "spec": {
            "containers": [_container(each) for each in spec["containers"]],
            "initContainers": [_container(each) for each in spec.get("initContainers", ())],
            "priorityClassName": spec.get("priorityClassName", ""),
        },
    }


def _container(container: Json) -> Json:
    return {key: container[key] for key in ("name", "resources", "restartPolicy") if key in container} | {"image": "-"}


def _share(demand: Demand) -> Share:
    memory = demand.memory_mib or demand.memory_units * GIB  # The usual unit; only its node knows of another.
    return Share(memory_mib=memory, memory_percent=demand.memory_percent, compute=demand.compute)
