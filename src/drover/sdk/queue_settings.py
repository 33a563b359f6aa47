"""Writes a queue's settings into its object, and checks them against the queues around it. Pure."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any, TypedDict

from drover.errors import InvalidInput
from drover.model.queues import ROOT, Queue
from drover.objects import queues
from drover.objects.duration import read_duration, write_duration
from drover.objects.meta import Json
from drover.objects.queues import write_amounts
from drover.objects.schema import MOST_INT32, suggestion
from drover.objects.terms import PREEMPTABLE
from drover.sdk import quotas
from drover.sdk.quotas import Quota

DEEPEST = 16


class QueueSettings(TypedDict, total=False):
    """One that is left out stays as it is, and None takes it away. Times are in seconds."""

    parent: str | None
    weight: int | None
    priority: int | None
    guarantee: Quota | None
    deserved: Quota | None
    capability: Quota | None
    user_limit: Quota | None
    reclaimable: bool | None
    strict: bool | None
    closed: bool | None
    preemptable: bool | None
    priorities: Sequence[str] | None
    default_time_limit: float | None
    longest_time_limit: float | None
    least_run_time: float | None
    checkpoint_grace: float | None
    node_groups: Sequence[str] | None
    preferred_node_groups: Sequence[str] | None
    barred_node_groups: Sequence[str] | None
    shunned_node_groups: Sequence[str] | None


_NOTES = ("metadata", "annotations")
_NEAR, _APART = ("spec", "affinity", "nodeGroupAffinity"), ("spec", "affinity", "nodeGroupAntiAffinity")
_REQUIRED, _PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
_RANGES = {"weight": (1, 65535), "priority": (0, MOST_INT32)}
_QUOTAS = {
    "guarantee": ("spec", "guarantee", "resource"),
    "deserved": ("spec", "deserved"),
    "capability": ("spec", "capability"),
}
_SPANS = {
    "default_time_limit": queues.DEFAULT_TIME_LIMIT,
    "longest_time_limit": queues.LONGEST_TIME_LIMIT,
    "least_run_time": queues.LEAST_RUN_TIME,
    "checkpoint_grace": queues.CHECKPOINT_GRACE,
}
_GROUPS = {
    "node_groups": (*_NEAR, _REQUIRED),
    "preferred_node_groups": (*_NEAR, _PREFERRED),
    "barred_node_groups": (*_APART, _REQUIRED),
    "shunned_node_groups": (*_APART, _PREFERRED),
}


def apply(stored: Json, settings: QueueSettings) -> Json:
    """A copy. All but `closed`, which is in the status."""
    if unknown := settings.keys() - QueueSettings.__optional_keys__:
        name = min(unknown)
        raise InvalidInput(f"A queue has no setting {name}.", suggestion(name, QueueSettings.__optional_keys__))
    body = deepcopy(stored)
    if settings.keys() & {"parent", "weight"}:
        _leave_older_hierarchy(body)
    for name, value in settings.items():
        if name != "closed":
            _put(body, *_written(body, name, value))
    return body


def check_among(queue: Queue, others: Mapping[str, Queue]) -> None:
    """Volcano's rules, as far as they concern this queue. Raises InvalidInput."""
    everyone = {**others, queue.name: queue}
    children = [each for each in everyone.values() if each.parent == queue.name and each.name != ROOT]
    for lower, upper in (("guarantee", "deserved"), ("deserved", "capability"), ("guarantee", "capability")):
        _at_most([queue], lower, queue, upper)
    if (queue.default_time_limit or 0) > (queue.longest_time_limit or math.inf):
        raise InvalidInput(f"The default time limit of queue {queue.name} would be longer than its longest.")
    for ancestor in list(_ancestors(queue, everyone)):
        _at_most([queue], "capability", ancestor, "capability")
    for child in children:
        _at_most([child], "capability", queue, "capability")
    siblings = [each for each in everyone.values() if each.parent == queue.parent and each.name != ROOT]
    for kind in ("guarantee", "deserved"):
        _at_most(children, kind, queue, kind)
        if queue.parent in everyone and queue.name != ROOT:
            _at_most(siblings, kind, everyone[queue.parent], kind)


def _written(body: Json, name: str, value: Any) -> tuple[tuple[str, ...], object]:
    if name in _QUOTAS:
        return _QUOTAS[name], quotas.changed(_get(body, _QUOTAS[name]), value) or None
    if name == "user_limit":
        limits = quotas.changed({} if value is None else queues.pairs(_get(body, _NOTES), queues.USER_LIMIT), value)
        return (*_NOTES, queues.USER_LIMIT), ",".join(f"{key}={amount}" for key, amount in limits.items()) or None
    if name in _SPANS:
        if value and read_duration(str(math.ceil(value))) is None:
            raise InvalidInput(f"The {name.replace('_', ' ')} is {value} s, but must be from 0 to ten years.")
        return (*_NOTES, _SPANS[name]), write_duration(math.ceil(value)) if value else None
    names = [value] if isinstance(value, str) else value
    if name in _GROUPS:
        return _GROUPS[name], list(names) if value else None
    if name == "priorities":
        return (*_NOTES, queues.PRIORITIES), ",".join(names) if value else None
    if name == "preemptable":
        return (*_NOTES, PREEMPTABLE), "true" if value else None
    if name == "strict":
        return ("spec", "dequeueStrategy"), "fifo" if value else None
    if name in _RANGES and value is not None and not _RANGES[name][0] <= value <= _RANGES[name][1]:
        raise InvalidInput("The {} is {}, but must be from {} to {:,}.".format(name, value, *_RANGES[name]))
    return ("spec", name), value


def _leave_older_hierarchy(body: Json) -> None:
    """Its annotations would override the spec."""
    annotations = _get(body, _NOTES)
    parent, weight = queues.older_hierarchy(annotations)
    if any([annotations.pop(key, None) for key in queues.OLDER_HIERARCHY]):  # noqa: C419 - both must go
        spec = body.setdefault("spec", {})
        spec |= {"parent": spec.get("parent") or parent, "weight": weight or spec.get("weight", 1)}


def _get(body: Json, path: Sequence[str]) -> Json:
    for step in path:
        body = body.get(step, {})
    return body


def _put(body: Json, path: Sequence[str], value: object) -> None:
    """None removes the field, and whatever that leaves empty."""
    step, *rest = path
    if rest:
        _put(body.setdefault(step, {}), rest, value)
    else:
        body[step] = value
    if body[step] in (None, {}):
        del body[step]


def _ancestors(queue: Queue, everyone: Mapping[str, Queue]) -> Iterator[Queue]:
    below = queue
    for _ in range(DEEPEST):
        if below.parent == ROOT:
            yield from (everyone[ROOT],) if ROOT in everyone else ()
            return
        if below.parent not in everyone:
            hint = suggestion(below.parent, everyone) or f"Make it first: drover queue create {below.parent}"
            raise InvalidInput(f"There is no queue {below.parent} to be the parent of {below.name}.", hint)
        yield (below := everyone[below.parent])
        if below is queue:
            raise InvalidInput(f"Queue {queue.name} would be its own ancestor.")
    raise InvalidInput(f"Queue {queue.name} would be more than {DEEPEST} levels deep, which is the limit.")


def _at_most(lower: Sequence[Queue], kind: str, upper: Queue, bound: str) -> None:
    for resource, most in getattr(upper, bound).items():
        asking = [each for each in lower if resource in getattr(each, kind)]
        if (total := sum(getattr(each, kind)[resource] for each in asking)) > most:
            wanted, allowed = (write_amounts({resource: each})[resource] for each in (total, most))
            whose = " and ".join(sorted(each.name for each in asking))
            raise InvalidInput(
                f"For {quotas.short_name(resource)}, the {kind} of {whose} would be {wanted}, "
                f"which is above the {bound} of {upper.name}, {allowed}.",
                "Lower the first, or raise the second.",
            )
