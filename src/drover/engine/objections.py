"""Why a gang that has room is held back by affinity, anti-affinity or spread. It finds out by trying."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from drover.engine.asks import Ask
from drover.engine.cluster import Cluster
from drover.engine.nodes import NodeTable
from drover.engine.packing import place_minimum
from drover.engine.room import fits
from drover.engine.seating import fill, largest_first
from drover.engine.ties import Tie, bars
from drover.engine.transaction import Transaction
from drover.model.gangs import Quorum
from drover.model.neighbours import Company
from drover.model.pods import Pod, Shape
from drover.model.reasons import Code, Reason
from drover.model.words import agreeing, counted, listed


def explain_ties(cluster: Cluster, ask: Ask) -> Reason | None:
    """None if the gang would wait even without ties."""
    has_minimum = not ask.missing.pods
    if has_minimum:
        ask = dataclasses.replace(ask, missing=Quorum(1), ready=ask.ready[:1])
    if not _would_start(cluster, ask, [replace(pod, shape=pod.shape.untied) for pod in ask.ready]):
        return None

    trial = Transaction(cluster)
    left = fill(trial, largest_first(ask.ready), ask.missing)
    placed = len(trial.placements)
    objection = _objection(cluster.nodes, left[0].shape) if left else "no way to place them all was found"
    trial.roll_back()

    if has_minimum:
        return Reason(Code.CONSTRAINT, f"Has its minimum of pods; the next one needs a node, but {objection}.")
    needs = "a node" if ask.missing.pods == 1 else f"nodes for {ask.missing.pods} pods"
    after = f" with {placed} placed," if placed and left else ""
    return Reason(Code.CONSTRAINT, f"Needs {needs}, but{after} {objection}.", _remedy(cluster, ask))


def _would_start(cluster: Cluster, ask: Ask, pods: list[Pod]) -> bool:
    trial = Transaction(cluster)
    started = place_minimum(trial, dataclasses.replace(ask, ready=pods))
    trial.roll_back()
    return started


def _objection(nodes: NodeTable, shape: Shape) -> str:
    """Each node with room is counted once, under the first tie that bars it."""
    left = fits(nodes, shape, slice(None))
    counts: Counter[str] = Counter()
    for tie, key, barred in bars(nodes, shape):
        unlabelled = barred & (nodes.domains(key) == 0)
        counts[f"{tie.value} needs the label {key}, missing from"] += int((left & unlabelled).sum())
        counts[f"{tie.value} by {key} rules out"] += int((left & barred & ~unlabelled).sum())
        left = left & ~barred
    parts = [(words, count) for words, count in counts.items() if count]
    if len(parts) == 1:
        words, count = parts[0]
        return f"{words} the {counted(count, 'node')} that {agreeing(count, 'has', 'have')} room"
    if not parts:
        return "no node that it may use has room for the next"
    return f"of the {counts.total()} nodes that have room, {listed([f'{words} {count}' for words, count in parts])}"


def _remedy(cluster: Cluster, ask: Ask) -> str:
    companies = {pod.company for pod in ask.ready if pod.company}
    for tie, field in ((Tie.NEAR, "near"), (Tie.APART, "apart"), (Tie.SPREAD, "spread")):
        used = any(getattr(company, field) for company in companies)
        if used and _would_start(cluster, ask, _without(ask.ready, field)):
            return f"Without {tie.value} it would start now."
    return ""


def _without(pods: Sequence[Pod], field: str) -> list[Pod]:
    def freed(pod: Pod) -> Pod:
        if pod.company is None or pod.shape.ties is None:
            return pod
        company: Company = replace(pod.company, **{field: ()})
        return replace(pod, company=company, shape=replace(pod.shape, ties=replace(pod.shape.ties, company=company)))

    return [freed(pod) for pod in pods]
