"""Has nodes emptied for maintenance. The order is kept on the Node, and the scheduler carries it out."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from drover.errors import Conflict, Forbidden, InvalidInput, NotFound, TimedOut, Unreachable
from drover.kube.client import Client, Selection
from drover.objects.drains import DRAIN_ANNOTATION, WARNING_CONDITION, DrainOrder, read_order, write_order
from drover.objects.jobpods import LIVE_PODS, JobPod
from drover.objects.meta import Meta, Named, Wire
from drover.objects.remarks import check_reason
from drover.objects.resources import NODES, PODS
from drover.objects.schema import suggestion
from drover.objects.terms import TICKET_ANNOTATION
from drover.sdk.nodes import loads_of

_POLL_SECONDS = 1.0
_ASKED_BY_NAME = 8  # For more nodes, one list of all pods is cheaper.


class Occupant(Wire, kw_only=True):
    """A pod that holds cards, or that Drover placed."""

    namespace: str
    pod: str
    job: str | None = None
    leaving: bool
    warning: str | None = None  # What its owner has been told.


class DrainInfo(Wire, kw_only=True):
    node: str
    state: str  # Planned, until its time; then Draining, while anything is left; then Drained.
    by: datetime
    since: datetime | None
    reason: str
    occupants: list[Occupant]


async def drain(client: Client, names: Sequence[str], by: datetime, reason: str) -> list[DrainInfo]:
    reason = check_reason(reason)
    order = DrainOrder(by.astimezone(UTC), datetime.now(UTC).replace(microsecond=0), reason)
    nodes = await _named(client, names)
    await _write(client, nodes, write_order(order))
    return await _describe(client, {node.name: order for node in nodes})


async def undrain(client: Client, names: Sequence[str]) -> list[str]:
    """Returns those that were drained."""
    nodes = [node for node in await _named(client, names) if DRAIN_ANNOTATION in node.annotations]
    await _write(client, nodes, None)
    return [node.name for node in nodes]


async def list_drains(client: Client, names: Sequence[str]) -> list[DrainInfo]:
    nodes = await _named(client, names) if names else await _nodes(client)
    return await _describe(client, {node.name: order for node in nodes if (order := read_order(node.annotations))})


async def wait_drained(client: Client, names: Sequence[str], patience: float | None) -> list[DrainInfo]:
    """It may wait for hours, so once the API server has answered it outlasts an absence."""
    deadline = None if patience is None else time.monotonic() + patience
    await _orders(client, names)
    while True:
        is_late = deadline is not None and time.monotonic() >= deadline
        with contextlib.suppress(*() if is_late else (Unreachable,)):
            orders = await _orders(client, names)
            if is_late or max(order.by for order in orders.values()) <= datetime.now(UTC):
                drains = await _describe(client, orders)
                if not (left := [each for each in drains if each.state != "Drained"]):
                    return drains
                if is_late:
                    raise TimedOut(f"{left[0].node} is not drained after {patience:g} s.", "See: drover node drains")
        await asyncio.sleep(_POLL_SECONDS)


async def _orders(client: Client, names: Sequence[str]) -> dict[str, DrainOrder]:
    nodes = await _named(client, names)
    orders = {node.name: order for node in nodes if (order := read_order(node.annotations))}
    if missing := [node.name for node in nodes if node.name not in orders]:
        raise Conflict(f"No drain of {missing[0]} is planned, or it was called off.", "See: drover node drains")
    return orders


async def _nodes(client: Client) -> list[Meta]:
    with _as_administrator():
        return [node.metadata for node in await client.list(NODES, into=Named)]


async def _named(client: Client, names: Sequence[str]) -> list[Meta]:
    if not names:
        raise InvalidInput("No node is named.", "To see them all: drover top node")
    nodes = []
    for name in dict.fromkeys(names):
        try:
            with _as_administrator():
                nodes.append((await client.get(NODES, name, into=Named)).metadata)
        except NotFound:
            hint = suggestion(name, [node.name for node in await _nodes(client)]) or "To see them all: drover top node"
            raise NotFound(f"There is no node {name[:253]!r}.", hint) from None
    return nodes


async def _write(client: Client, nodes: Sequence[Meta], order: str | None) -> None:
    with _as_administrator():
        for node in nodes:
            await client.patch(NODES, node.name, {"metadata": {"annotations": {DRAIN_ANNOTATION: order}}})


@contextlib.contextmanager
def _as_administrator() -> Iterator[None]:
    try:
        yield
    except Forbidden as error:
        raise Forbidden(
            error.message, "Drains are an administrator's. `drover get JOB` shows any that concerns a job."
        ) from None


async def _describe(client: Client, orders: dict[str, DrainOrder]) -> list[DrainInfo]:
    now = datetime.now(UTC)  # Before the pods are read: once its time has come, a node takes no more.
    fields = [f"{LIVE_PODS},spec.nodeName={node}" for node in orders] if len(orders) <= _ASKED_BY_NAME else [LIVE_PODS]
    found: dict[str, list[Occupant]] = {node: [] for node in orders}
    with _as_administrator():
        lists = await asyncio.gather(*(client.list(PODS, Selection(fields=each), into=JobPod) for each in fields))
    for pod in (pod for pods in lists for pod in pods if pod.spec.node_name in found):
        if TICKET_ANNOTATION in pod.metadata.annotations or loads_of(pod):
            found[pod.spec.node_name].append(_occupant(pod))
    return [
        DrainInfo(
            node=node,
            state="Planned" if now < order.by else "Draining" if found[node] else "Drained",
            by=order.by,
            since=order.since,
            reason=order.read().reason,
            occupants=found[node],
        )
        for node, order in orders.items()
    ]


def _occupant(pod: JobPod) -> Occupant:
    meta, warning = pod.metadata, pod.condition(WARNING_CONDITION, "True")
    return Occupant(
        namespace=meta.namespace,
        pod=meta.name,
        job=pod.job_name,
        leaving=pod.is_leaving,
        warning=warning.message if warning else None,
    )
