"""Volcano's Queue, and the annotations that hold what it lacks."""

import re
from collections.abc import Mapping
from decimal import Decimal

from msgspec import field

from drover.errors import InvalidInput
from drover.model.cards import plain_model
from drover.model.nodes import MEMORY
from drover.model.queues import MODEL_PREFIX, ROOT, Amounts, NodeGroups, Queue
from drover.objects.meta import Meta, Wire
from drover.objects.quantity import Quantity, millis
from drover.objects.schema import InvalidField, Path
from drover.objects.terms import PREEMPTABLE, seconds_of, truth_of

USER_LIMIT = "drover.dev/user-limit"  # `nvidia.com/gpu=4,cpu=64`
DEFAULT_TIME_LIMIT = "drover.dev/default-time-limit"
LONGEST_TIME_LIMIT = "drover.dev/longest-time-limit"
PRIORITIES = "drover.dev/priorities"  # `low,normal`
LEAST_RUN_TIME = "drover.dev/least-run-time"
CHECKPOINT_GRACE = "drover.dev/checkpoint-grace"
LINK_PREFIX = "drover-queue:"  # With a queue's name, that of the ClusterRole and binding which let people use it.

OPEN, CLOSING, CLOSED = "Open", "Closing", "Closed"

OLDER_HIERARCHY = _HIERARCHY, _HIERARCHY_WEIGHTS = "volcano.sh/hierarchy", "volcano.sh/hierarchy-weights"
_BAIDU_CARDS = re.compile(r"baidu\.com/(.+)_cgpu")
_MOST_ITEMS = 128


class _Groups(Wire):
    required: tuple[str, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[str, ...] = field(default=(), name="preferredDuringSchedulingIgnoredDuringExecution")


class _Affinity(Wire):
    node_group_affinity: _Groups = field(default_factory=_Groups)
    node_group_anti_affinity: _Groups = field(default_factory=_Groups)


class _Guarantee(Wire):
    resource: dict[str, Quantity] = field(default_factory=dict)


class QueueSpec(Wire):
    weight: int = 1
    priority: int = 0
    parent: str = ""
    guarantee: _Guarantee = field(default_factory=_Guarantee)
    deserved: dict[str, Quantity] = field(default_factory=dict)
    capability: dict[str, Quantity] = field(default_factory=dict)
    reclaimable: bool = True
    dequeue_strategy: str = "traverse"
    affinity: _Affinity | None = None


class QueueStatus(Wire, omit_defaults=False):
    """As in Volcano, a queue is closed by writing its state. The scheduler shows `Closing` while work is left."""

    state: str = ""
    pending: int = 0
    inqueue: int = 0
    running: int = 0
    unknown: int = 0
    completed: int = 0
    allocated: dict[str, Quantity] = field(default_factory=dict)


class QueueObject(Wire):
    metadata: Meta
    spec: QueueSpec = field(default_factory=QueueSpec)
    status: QueueStatus = field(default_factory=QueueStatus)


def read_queue(queue: QueueObject) -> Queue:
    """Never raises: a queue that cannot be understood carries that as its fault."""
    try:
        return check_queue(queue)
    except InvalidField as error:
        return Queue(name=queue.metadata.name, parent=queue.spec.parent or ROOT, fault=error.message)


def check_queue(queue: QueueObject) -> Queue:
    """Raises InvalidField."""
    spec, annotations = queue.spec, queue.metadata.annotations
    parent, weight = older_hierarchy(annotations)
    return Queue(
        name=queue.metadata.name,
        parent=spec.parent or parent,
        weight=max(1, weight or spec.weight),
        priority=spec.priority,
        guarantee=read_amounts(spec.guarantee.resource, ("spec", "guarantee", "resource")),
        deserved=read_amounts(spec.deserved, ("spec", "deserved")),
        capability=read_amounts(spec.capability, ("spec", "capability")),
        reclaimable=spec.reclaimable,
        closed=queue.status.state in (CLOSING, CLOSED),
        strict=spec.dequeue_strategy == "fifo",
        node_groups=_node_groups(spec.affinity) if spec.affinity else None,
        user_limit=read_amounts(pairs(annotations, USER_LIMIT), ("metadata", "annotations", USER_LIMIT)),
        default_time_limit=seconds_of(annotations, DEFAULT_TIME_LIMIT) or None,
        longest_time_limit=seconds_of(annotations, LONGEST_TIME_LIMIT) or None,
        priorities=tuple(_items(annotations, PRIORITIES)),
        least_run_time=seconds_of(annotations, LEAST_RUN_TIME) or 0,
        checkpoint_grace=seconds_of(annotations, CHECKPOINT_GRACE) or 0,
        preemptable=bool(truth_of(annotations, PREEMPTABLE)),
    )


def read_amounts(quantities: Mapping[str, Quantity], path: Path) -> Amounts:
    amounts = {}
    for resource, quantity in quantities.items():
        try:
            amount = millis(quantity)
        except InvalidInput as error:
            rule = f"is {str(quantity)[:40]!r}, which is not a quantity"
            raise InvalidField((*path, resource), rule, error.hint) from None
        if amount < 0:
            raise InvalidField((*path, resource), "is less than 0")
        amounts[plain_resource(resource)] = amount
    return amounts


def write_amounts(amounts: Amounts) -> dict[str, str]:
    return {resource: _quantity(resource, amount) for resource, amount in sorted(amounts.items())}


def _quantity(resource: str, thousandths: int) -> str:
    if resource == MEMORY and thousandths:
        for suffix, scale in (("Gi", 1000 << 30), ("Mi", 1000 << 20)):
            if thousandths % scale == 0:
                return f"{thousandths // scale}{suffix}"
    return f"{(Decimal(thousandths) / 1000).normalize():f}"


def plain_resource(resource: str) -> str:
    if baidu := _BAIDU_CARDS.fullmatch(resource):
        return MODEL_PREFIX + plain_model(baidu[1])
    if resource.startswith(MODEL_PREFIX):
        return MODEL_PREFIX + plain_model(resource.removeprefix(MODEL_PREFIX))
    return resource


def _items(annotations: Mapping[str, str], key: str) -> list[str]:
    found = [item for part in re.split(r"[,;\r\n]", annotations.get(key, "")) if (item := part.strip())]
    if len(found) > _MOST_ITEMS:
        rule = f"has {len(found):,} items, and the limit is {_MOST_ITEMS}"
        raise InvalidField(("metadata", "annotations", key), rule)
    return found


def pairs(annotations: Mapping[str, str], key: str) -> dict[str, Quantity]:
    found: dict[str, Quantity] = {}
    for item in _items(annotations, key):
        resource, equals, quantity = item.partition("=")
        if not (equals and resource.strip()):
            rule = f"has {item[:80]!r}, but needs RESOURCE=AMOUNT"
            raise InvalidField(("metadata", "annotations", key), rule, "For instance: nvidia.com/gpu=4,cpu=64")
        found[resource.strip()] = quantity
    return found


def _node_groups(affinity: _Affinity) -> NodeGroups:
    near, apart = affinity.node_group_affinity, affinity.node_group_anti_affinity
    return NodeGroups(required=near.required, preferred=near.preferred, barred=apart.required, shunned=apart.preferred)


def older_hierarchy(annotations: Mapping[str, str]) -> tuple[str, int]:
    """The parent and the weight in `root/a/b` and `1/2/3`."""
    path, weight = annotations.get(_HIERARCHY, "").split("/"), annotations.get(_HIERARCHY_WEIGHTS, "").split("/")[-1]
    return path[-2] if len(path) > 1 else ROOT, int(weight) if re.fullmatch("[0-9]{1,5}", weight) else 0
