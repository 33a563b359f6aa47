"""Empties drained nodes: each gang is warned, and then moved at the last moment that leaves it its grace."""

from msgspec.structs import replace

from drover.engine.clearing import Clearing
from drover.engine.cluster import Cluster
from drover.engine.drains import MARGIN, gone_by
from drover.engine.gangs import by_role
from drover.engine.plan import Plan
from drover.engine.quantities import moment, span
from drover.engine.victims import within_budgets
from drover.model.disruption import Eviction, Ground
from drover.model.gangs import GangKey
from drover.model.nodes import Drain
from drover.model.pods import Pod


def evacuate(cluster: Cluster, now: float, plan: Plan) -> None:
    """Adds moves and warnings to the plan. The pods that are moved count as exiting from now on."""
    drains = cluster.drains
    while nodes := drains.reviews.take_due(now):
        for node in nodes:
            host, drain = cluster.nodes.hosts.get(node), drains.by_node.get(node)
            gangs: dict[GangKey, list[Pod]] = {}
            for pod in filter(None, map(cluster.pods.get, host.pods if host else ())):
                # Another scheduler would put a pod of its own straight back.
                if pod.ours and pod.holds and not pod.terminating:
                    plan.warnings[pod.uid] = ""
                    gangs.setdefault(pod.gang, []).append(pod)
            times = [_review(cluster, drain, pods, now, plan) for pods in gangs.values()] if drain else []
            drains.reviews.set(node, min(filter(None, times), default=None))


def occasion(node: str, drain: Drain) -> str:
    """`node1 is to be empty by 2026-01-01 18:00 UTC for maintenance (New firmware)`"""
    reason = f" ({drain.reason})" if drain.reason else ""
    return f"{node} is to be empty by {moment(drain.by)} for maintenance{reason}"


def _review(cluster: Cluster, drain: Drain, here: list[Pod], now: float, plan: Plan) -> float | None:
    """Of one gang's pods on the node. Returns when they are to be moved, if that is yet to come."""
    node, first = here[0].node, here[0]
    if all(pod.end is not None and (pod.end <= now or gone_by(pod.end, [pod]) <= drain.by) for pod in here):
        return None
    pods = _going_with(cluster, here)
    least_grace = cluster.books.tree.chain(cluster.books.charges[first.uid].payer.queue)[0].checkpoint_grace
    grace = max(least_grace, *(pod.life.grace for pod in pods))
    due, why = drain.by - grace - MARGIN, occasion(node, drain)
    if now < due:
        fate = "moved" if first.life.replaced else "deleted"
        warning = f"It will be {fate} at {moment(due)}, with {span(grace)} to save its work: {why}."
        plan.warnings.update((pod.uid, warning) for pod in here)
        return due
    if any(pod.reserved for pod in pods):
        cluster.drains.held_up.add(node)
    elif not within_budgets(Clearing(cluster, now), pods):
        cluster.drains.held_up.add(node)
        plan.warnings.update((pod.uid, f"It will be moved once its disruption budget allows: {why}.") for pod in here)
    else:
        plan.moves.append(
            Eviction(
                gang=first.gang, pods=tuple(pods), ground=Ground.MAINTENANCE, message=f"{why}.", least_grace=least_grace
            )
        )
        for pod in pods:
            plan.warnings.pop(pod.uid, None)
            cluster.put_pod(replace(pod, terminating=True, gone_by=now + max(pod.life.grace, least_grace)))
    return None


def _going_with(cluster: Cluster, here: list[Pod]) -> list[Pod]:
    """The whole gang, unless it keeps its minimum without them."""
    if not here[0].group:
        return here
    gang = cluster.gangs[here[0].gang]
    members = [pod for pod in gang.pods.values() if pod.counts]
    staying = by_role(pod for pod in members if pod.node != here[0].node or pod.finished)
    is_elastic = not (gang.minimum.less(staying).pods or (gang.group and gang.group.subgroups))
    return here if is_elastic else [pod for pod in members if pod.holds]
