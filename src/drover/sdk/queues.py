"""Reads, makes, changes and deletes queues."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
from msgspec import field

from drover.errors import Conflict, DroverError, Forbidden, InvalidInput, NotFound
from drover.kube.client import Client, decode
from drover.kube.errors import AlreadyExists, NotServed
from drover.model.queues import DEFAULT, MODEL_PREFIX, ROOT, NodeGroups, Queue
from drover.objects.meta import Json, Named, Wire
from drover.objects.names import LONGEST_LABEL, is_object_name
from drover.objects.nodecards import NodeCards
from drover.objects.queues import CLOSED, OPEN, QueueObject, check_queue, read_queue, write_amounts
from drover.objects.resources import NODE_CARDS, PRIORITY_CLASSES, QUEUES
from drover.objects.schema import suggestion
from drover.sdk import links
from drover.sdk.jobs import not_installed
from drover.sdk.links import Links, Subject
from drover.sdk.namespaces import usable_queues
from drover.sdk.queue_settings import QueueSettings, apply, check_among


class QueueInfo(Wire, kw_only=True, omit_defaults=False):
    """`drover queue get -o json` prints these fields, in camel case. Times are in seconds."""

    name: str
    parent: str | None
    children: list[str]
    state: str  # Open, Closing or Closed.
    fault: str | None  # Why its settings cannot be read. It then starts nothing.
    may_use: bool  # Whether the user who asks is linked.
    links: Links | None  # None if that user may not read them.
    waiting: int  # A job, another gang or a lone pod each counts as one.
    running: int
    allocated: dict[str, str]
    guarantee: dict[str, str]
    deserved: dict[str, str]
    capability: dict[str, str]
    user_limit: dict[str, str]
    weight: int
    priority: int
    reclaimable: bool
    strict: bool
    preemptable: bool
    priorities: list[str]
    default_time_limit: float | None
    longest_time_limit: float | None
    least_run_time: float | None
    checkpoint_grace: float | None
    node_groups: list[str]
    preferred_node_groups: list[str]
    barred_node_groups: list[str]
    shunned_node_groups: list[str]
    created_at: datetime | None
    warnings: list[str] = field(default_factory=list)  # Filled in when it is made or changed.


async def list_queues(client: Client, only: str | None = None) -> list[QueueInfo]:
    """Each parent comes before its children."""
    stored = await _all(client)
    read = {name: read_queue(each) for name, each in stored.items()}
    names = _in_tree_order(read) if only is None else [_named(stored, only).metadata.name]
    usable, linked = await asyncio.gather(usable_queues(client, names), links.read_links(client))
    return [
        _describe(stored[name], read, name in usable, None if linked is None else linked.get(name, Links()))
        for name in names
    ]


async def create_queue(client: Client, name: str, settings: QueueSettings, subjects: Sequence[Subject]) -> QueueInfo:
    """After an error, nothing new is left."""
    body = apply(_blank(name), settings)
    queue = _checked(body, await _all(client))
    with _as_administrator():
        try:
            made = decode(await client.create(QUEUES, body), Named).metadata
        except AlreadyExists:
            raise Conflict(f"Queue {name} exists already.", f"To change it: drover queue set {name}") from None
        async with contextlib.AsyncExitStack() as undo:
            undo.push_async_callback(client.delete, QUEUES, name, uid=made.uid)
            if settings.get("closed"):
                await _close(client, name, closed=True)
            if subjects:
                await links.link(client, made, subjects)
            undo.pop_all()
    return await _result(client, queue)


async def set_queue(client: Client, name: str, settings: QueueSettings) -> QueueInfo:
    stored = await _all(client)
    queue = read_queue(_named(stored, name))
    with _as_administrator():
        if settings.keys() - {"closed"}:
            queue = await _rewrite(client, name, settings, stored)
        if "closed" in settings:
            await _close(client, name, closed=bool(settings["closed"]))
    return await _result(client, queue)


async def would_change(client: Client, name: str, settings: QueueSettings) -> bool:
    """Raises what making or changing the queue would, and writes nothing."""
    stored = await _all(client)
    if name in stored and not settings:
        return False
    before = await client.get(QUEUES, name, into=dict) if name in stored else _blank(name)
    after = _checked(apply(before, settings), stored)
    after = msgspec.structs.replace(after, closed=bool(settings.get("closed", after.closed)))
    return name not in stored or after != read_queue(stored[name])


async def delete_queue(client: Client, name: str, *, force: bool) -> QueueInfo:
    (queue,) = await list_queues(client, name)
    close = f"drover queue set {name} --closed"
    if name in (DEFAULT, ROOT):
        raise Conflict(f"Queue {name} cannot be deleted.", f"To keep work out of it: {close}")
    if queue.children:
        raise Conflict(f"Queue {name} is the parent of {', '.join(queue.children)}.", "Delete or move those first.")
    if (queue.running or queue.waiting or queue.allocated) and not force:
        hint = f"Close it ({close}) and wait. With --force, what runs goes on, and what waits can never start."
        raise Conflict(f"Queue {name} still has work.", hint)
    with _as_administrator():
        await client.delete(QUEUES, name)
    await links.remove_links(client, name)
    return queue


async def relink(client: Client, name: str, subjects: Sequence[Subject], *, linked: bool) -> QueueInfo:
    if not subjects:
        raise InvalidInput("Nobody is named.", "Name a user, a group or a service account.")
    queue = _named(await _all(client), name).metadata
    with _as_administrator():
        await (links.link if linked else links.unlink)(client, queue, subjects)
    return (await list_queues(client, name))[0]


async def _all(client: Client) -> dict[str, QueueObject]:
    try:
        return {each.metadata.name: each for each in await client.list(QUEUES, into=QueueObject)}
    except NotServed:
        raise not_installed("queues") from None


def _blank(name: str) -> Json:
    if not is_object_name(name, LONGEST_LABEL):  # Volcano puts it in a label.
        hint = "Use at most 63 lower-case letters, digits, - and ., and start and end with a letter or digit."
        raise InvalidInput(f"{name[:80]!r} cannot be the name of a queue.", hint)
    return {"apiVersion": QUEUES.api_version, "kind": QUEUES.kind, "metadata": {"name": name}}


def _named(stored: dict[str, QueueObject], name: str) -> QueueObject:
    if name not in stored:
        hint = suggestion(name, stored) or "To see them all: drover queue list"
        raise NotFound(f"There is no queue {name[:253]}.", hint)
    return stored[name]


async def _rewrite(client: Client, name: str, settings: QueueSettings, stored: dict[str, QueueObject]) -> Queue:
    for _ in range(links.TRIES):  # The scheduler writes its status meanwhile.
        body = apply(await client.get(QUEUES, name, into=dict), settings)
        queue = _checked(body, stored)
        with contextlib.suppress(Conflict):
            await client.replace(QUEUES, name, body)
            return queue
    raise Conflict(f"Queue {name} keeps changing.", "Try again.")


def _checked(body: Json, stored: dict[str, QueueObject]) -> Queue:
    try:
        queue = check_queue(msgspec.convert(body, QueueObject))
    except msgspec.ValidationError as error:
        raise InvalidInput(f"A setting has the wrong type: {error}.") from None
    others = {name: read_queue(each) for name, each in stored.items()}
    check_among(queue, others)
    parent = stored.get(queue.parent) if queue.parent != ROOT else None
    was_leaf = all(each.parent != queue.parent for each in others.values())
    if parent and was_leaf and (queue.parent == DEFAULT or parent.status.allocated or _waiting(parent)):
        why = "takes the work that names no queue" if queue.parent == DEFAULT else "has work"
        raise Conflict(f"Queue {queue.parent} {why}, and a parent runs none itself.", "Choose another parent.")
    return queue


async def _close(client: Client, name: str, *, closed: bool) -> None:
    await client.patch(QUEUES, name, {"status": {"state": CLOSED if closed else OPEN}}, subresource="status")


async def _result(client: Client, queue: Queue) -> QueueInfo:
    (info,) = await list_queues(client, queue.name)
    with contextlib.suppress(DroverError):
        info.warnings += await _absent(client, queue)
    return info


async def _absent(client: Client, queue: Queue) -> list[str]:
    """What it names and the cluster lacks. That may be a slip, or may be on its way."""
    named = {*queue.guarantee, *queue.deserved, *queue.capability, *queue.user_limit}
    models = {each.removeprefix(MODEL_PREFIX) for each in named if each.startswith(MODEL_PREFIX)}
    nodes = await client.list(NODE_CARDS, into=NodeCards) if models else []
    models -= {name for node in nodes for card in node.status.cards for name in card.model_names}
    classes = await client.list(PRIORITY_CLASSES, into=Named) if queue.priorities else []
    priorities = set(queue.priorities) - {each.metadata.name for each in classes}
    return [
        *(f"No node has cards of the model {each}." for each in sorted(models)),
        *(f"There is no PriorityClass {each}." for each in sorted(priorities)),
    ]


@contextlib.contextmanager
def _as_administrator() -> Iterator[None]:
    try:
        yield
    except Forbidden as error:
        raise Forbidden(
            error.message, error.hint or "Queues and their links are an administrator's to change."
        ) from None


def _in_tree_order(queues: dict[str, Queue]) -> list[str]:
    def path(name: str) -> list[str]:
        names = [name]
        while (parent := queues[names[0]].parent) in queues and parent not in (ROOT, *names):
            names.insert(0, parent)
        return [] if name == ROOT else names

    return sorted(queues, key=path)


def _waiting(stored: QueueObject) -> int:
    return stored.status.pending + stored.status.inqueue


def _describe(stored: QueueObject, read: dict[str, Queue], may_use: bool, linked: Links | None) -> QueueInfo:
    queue, status = read[stored.metadata.name], stored.status
    groups = queue.node_groups or NodeGroups()
    return QueueInfo(
        name=queue.name,
        parent=None if queue.name == ROOT else queue.parent,
        children=sorted(name for name, each in read.items() if each.parent == queue.name and name != ROOT),
        state=status.state or OPEN,
        fault=queue.fault or None,
        may_use=may_use,
        links=linked,
        waiting=_waiting(stored),
        running=status.running + status.unknown,
        allocated={name: str(amount) for name, amount in status.allocated.items()},
        guarantee=write_amounts(queue.guarantee),
        deserved=write_amounts(queue.deserved),
        capability=write_amounts(queue.capability),
        user_limit=write_amounts(queue.user_limit),
        weight=queue.weight,
        priority=queue.priority,
        reclaimable=queue.reclaimable,
        strict=queue.strict,
        preemptable=queue.preemptable,
        priorities=list(queue.priorities),
        default_time_limit=queue.default_time_limit,
        longest_time_limit=queue.longest_time_limit,
        least_run_time=queue.least_run_time or None,
        checkpoint_grace=queue.checkpoint_grace or None,
        node_groups=list(groups.required),
        preferred_node_groups=list(groups.preferred),
        barred_node_groups=list(groups.barred),
        shunned_node_groups=list(groups.shunned),
        created_at=stored.metadata.creation_timestamp,
    )
