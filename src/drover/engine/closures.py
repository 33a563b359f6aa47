"""Why a gang waits when it is only maintenance that keeps it off nodes. It finds out by trying."""

import math
from dataclasses import replace

from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.drains import SHORTEST_USEFUL_LIMIT, gone_by, let_on
from drover.engine.evacuation import occasion
from drover.engine.forecast import can_ever_fit, reach
from drover.engine.quantities import moment
from drover.engine.reservations import Reservations
from drover.engine.transaction import Transaction
from drover.model.reasons import Code, Reason
from drover.model.words import agreeing, counted


def explain_closures(cluster: Cluster, reservations: Reservations, bid: Bid) -> Reason | None:
    """None if the gang would wait all the same were no node drained."""
    closed = cluster.drains.closed_to(gone_by(bid.end, bid.ask.ready))
    if not closed:
        return None
    free = bid.asking(replace(bid.ask, ready=[let_on(pod) for pod in bid.ask.ready]))
    taken: set[str] = set()
    if isinstance(trial := reservations.admit(free), Transaction):
        taken = {placement.pod.node for placement in trial.placements}
        trial.roll_back()
    reservations.enforce([])
    it = "It" if bid.ask.missing.pods else "Has its minimum of pods; the next one"

    if nodes := [node for node in closed if node in taken]:
        latest = cluster.drains.by_node[nodes[0]].by - gone_by(0, bid.ask.ready)
        helps = bid.ask.missing == bid.ask.gang.minimum and latest > bid.now + SHORTEST_USEFUL_LIMIT
        remedy = f"If given a time limit that ends it by {moment(latest)}, it would start now." if helps else ""
        return Reason(Code.MAINTENANCE, f"{it} would fit now, but {_closure(cluster, nodes, bid)}", remedy)
    if taken or can_ever_fit(cluster, bid) or not can_ever_fit(cluster, free):
        return None
    hosts, suiting = cluster.nodes.hosts, reach(cluster, free)
    nodes = [node for node in closed if suiting[hosts[node].row]] or list(closed)
    return Reason(Code.MAINTENANCE, f"{it} does not fit on the other nodes, and {_closure(cluster, nodes, bid)}")


def _closure(cluster: Cluster, nodes: list[str], bid: Bid) -> str:
    drain, others = cluster.drains.by_node[nodes[0]], len(nodes) - 1
    more = f", and {counted(others, 'more node')} {agreeing(others, 'is', 'are')} drained too" if others else ""
    if drain.by <= bid.now:
        return f"{nodes[0]} is closed for maintenance{f' ({drain.reason})' if drain.reason else ''}{more}."
    late = "It has no time limit." if bid.end == math.inf else "Its time limit would not end it by then."
    return f"{occasion(nodes[0], drain)}{more}. {late}"
