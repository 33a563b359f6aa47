"""What the engine tells kube-scheduler about nodes. It speaks only of cards."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from drover.engine.drains import Drains, gone_by
from drover.engine.evacuation import occasion
from drover.engine.lacks import card_lack
from drover.engine.nodes import NodeTable
from drover.engine.ranking import Ranking
from drover.engine.room import Supply, fits
from drover.model.nodes import Rules, Toleration
from drover.model.pods import Pod, Shape

BEST = 10
_SECOND_BEST = 5  # So far behind that kube-scheduler's liking for empty nodes does not undo the packing.
_MOST_REASONS = 16
_ANYWHERE = Rules(tolerations=(Toleration(operator="Exists"),))
_NO_ROOM = "Its cards have no room for the pod"


def cards_only(shape: Shape) -> Shape:
    requests = tuple(request for request in shape.requests if shape.is_card(request[0]))
    return Shape(requests=requests, demands=shape.demands, rules=_ANYWHERE)


def has_room(nodes: NodeTable, shape: Shape, node: str) -> bool:
    host = nodes.hosts.get(node)
    return host is not None and bool(fits(nodes, shape, host.row))


def refusals(nodes: NodeTable, shape: Shape, names: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """By node, why the pod does not fit now; and apart from those, why it never will."""
    now, ever = fits(nodes, shape, slice(None)), Supply(nodes, emptied=True).room_by_node(shape) > 0
    rows = {name: host.row for name in names if (host := nodes.hosts.get(name)) and host.node}
    refused = {name: "Drover's extender has not seen the node yet" for name in names if name not in rows}
    hopeless: dict[str, str] = {}
    reasons: dict[tuple[bool, int], str] = {}
    worded = 0 if now[list(rows.values())].any() else _MOST_REASONS  # They are shown only if no node is left.
    states = nodes.stock.column(), nodes.stock.column(emptied=True)
    for name, row in rows.items():
        if not now[row]:
            never = not ever[row]
            key = never, int(states[never][row])
            if key not in reasons:
                reasons[key] = why_not(Supply(nodes, emptied=never), shape, row) if len(reasons) < worded else _NO_ROOM
            (hopeless if never else refused)[name] = reasons[key]
    return refused, hopeless


def closures(drains: Drains, pod: Pod, now: float) -> dict[str, str]:
    """By node, why it does not take the pod. Only `activeDeadlineSeconds` limits one that kube-scheduler places."""
    closed = drains.closed_to(gone_by(now + (pod.life.deadline or math.inf), [pod]))
    return {node: occasion("The node", drains.by_node[node]) for node in closed}


def why_not(supply: Supply, shape: Shape, row: int) -> str:
    """With no full stop, since kube-scheduler joins the reasons with commas."""
    only = np.arange(len(supply.nodes.present)) == row
    if lack := card_lack(supply, shape, 1, only, " on the node"):
        return f"Needs {lack.needs}; {lack.has}"
    for resource, amount in shape.requests:
        if (has := supply.of(resource)[row]) < amount:
            state = "in service" if supply.emptied else "idle"
            return f"Needs {amount} {resource}; the node has {int(has)} {state}"
    return _NO_ROOM


def scores(nodes: NodeTable, ranking: Ranking, shape: Shape, names: Sequence[str]) -> dict[str, int]:
    """From 0 to 10, in the order in which Drover's scheduler would take the nodes."""
    values = ranking.scores(shape)
    found = np.array([values[host.row] if (host := nodes.hosts.get(name)) else 0 for name in names])
    _, places = np.unique(-found, return_inverse=True)
    marks = np.where(places == 0, BEST, np.maximum(1, _SECOND_BEST + 1 - places)) * (found > 0)
    return dict(zip(names, marks.tolist(), strict=True))


def would_help(nodes: NodeTable, shape: Shape, node: str, victims: Iterable[str]) -> bool:
    """Whether the node's cards would hold the pod once those pods were gone."""
    host = nodes.hosts.get(node)
    if host is None or host.node is None:
        return False
    with supposing(nodes, gone=[host.pods[uid] for uid in set(victims) if uid in host.pods]):
        return has_room(nodes, shape, node)


@contextmanager
def supposing(nodes: NodeTable, *, come: Sequence[Pod] = (), gone: Sequence[Pod] = ()) -> Iterator[None]:
    """Nothing may be awaited meanwhile."""
    for pod in come:
        nodes.add_pod(pod)
    for pod in gone:
        nodes.remove_pod(pod)
    try:
        yield
    finally:
        for pod in gone:
            nodes.add_pod(pod)
        for pod in come:
            nodes.remove_pod(pod)
