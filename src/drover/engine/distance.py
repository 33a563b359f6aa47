"""Why a gang that has room waits all the same: for a network domain that holds it, or for whole subgroups."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np

from drover.engine.asks import Ask, size
from drover.engine.members import seated
from drover.engine.nearness import Party
from drover.engine.nodes import NodeTable
from drover.engine.packing import subgroups_of
from drover.engine.room import Supply
from drover.engine.subgroups import Subgroup
from drover.model.gangs import Quorum
from drover.model.network import Nearness, Subgroups
from drover.model.pods import Pod
from drover.model.reasons import Code, Reason
from drover.model.words import counted


def is_exacting(ask: Ask) -> bool:
    """Whether room alone may not be enough for it."""
    group = ask.gang.group
    return bool(group and (group.subgroups or (group.nearness and group.nearness.binding)))


def is_out_of_reach(nodes: NodeTable, ask: Ask) -> bool:
    """Whether its network rules or subgroups would keep it waiting even on empty nodes."""
    return is_exacting(ask) and bool(explain_distance(Supply(nodes, emptied=True), ask, seated(nodes, ask.gang)))


def explain_distance(supply: Supply, ask: Ask, members: Sequence[Pod]) -> Reason | None:
    """Every message starts with `Needs`. None if no single rule is to blame."""
    group, beyond = ask.gang.group, not ask.missing.pods
    assert group is not None
    subgroups, _ = subgroups_of(ask, members)
    if beyond:
        subgroups = [each for each in subgroups if ask.ready[0] in each.waiting]
        pods = subgroups[0].waiting[: max(1, subgroups[0].lacking)] if subgroups else ask.ready[:1]
        ask = dataclasses.replace(ask, missing=Quorum(len(pods)), ready=pods)
    if group.nearness and group.nearness.binding:
        party = Party(supply.nodes, group.nearness, ask.ready, ask.missing.pods, members)
        if reason := _too_far(supply, party, "", exact=not group.subgroups and not ask.tied):
            return reason
    for policy in group.subgroups:
        own = [each for each in subgroups if each.policy is policy]
        others = len(ask.ready) - sum(len(each.waiting) for each in own)
        for_minimum = max(0, -((others - ask.missing.pods) // policy.size))
        for_policy = 0 if beyond else policy.least - sum(not each.lacking for each in own)
        if reason := _too_few(supply, policy, own, for_minimum, for_policy):
            return reason
    return None


def _too_far(supply: Supply, party: Party, whose: str, *, exact: bool) -> Reason | None:
    pods = counted(party.needed, "pod") + whose
    if not party.ladder:
        return _no_such_tier(pods, party.nearness)
    held = _most_held(supply, party)
    if held >= party.needed:
        return None
    title = party.ladder[-1].title
    if party.anchors:
        message = f"Needs {pods} in the same {title} as those placed before; there is room for {held}."
    else:
        message = f"Needs {pods} within one {title}; none has room for more than {held}"
        message += ", even when empty." if supply.emptied else "."
    remedy = _looser(party) if exact and len(party.shapes) == 1 else ""
    return Reason(Code.NEVER_FITS if supply.emptied else Code.TOPOLOGY, message, remedy)


def _too_few(
    supply: Supply, policy: Subgroups, subgroups: list[Subgroup], for_minimum: int, for_policy: int
) -> Reason | None:
    waiting = [each for each in subgroups if each.waiting and each.viable]
    needed = max(for_policy, min(for_minimum, sum(bool(each.waiting) for each in subgroups)))
    name = f" {policy.name[:63]}" if policy.name else ""
    asked = f"{counted(needed, f'whole{name} subgroup')} of {counted(policy.size, 'pod')}"
    if len(waiting) < needed:
        return Reason(Code.INCOMPLETE, f"Needs {asked} to start, and has {len(waiting)}.")
    if needed <= 0 or not policy.nearness.binding:
        return None

    nodes = supply.nodes
    parties = [Party(nodes, policy.nearness, each.waiting, max(1, each.lacking), each.seated) for each in waiting]
    if not parties[0].ladder:
        return _no_such_tier(asked, policy.nearness)
    if begun := [party for party in parties if party.anchors]:
        return next(filter(None, (_too_far(supply, party, " of a subgroup", exact=False) for party in begun)), None)
    tier = parties[0].ladder[-1]
    shapes = Counter(pod.shape for each in waiting for pod in each.waiting)
    rooms = np.bincount(tier.domains, supply.room_by_node(min(shapes, key=size)))[1:]
    room = int((rooms // policy.size).sum())
    if room >= needed:
        return None
    ever = ", even on empty nodes" if supply.emptied else ""
    message = f"Needs {asked}, each within one {tier.title}; there is room for {room}{ever}."
    return Reason(Code.NEVER_FITS if supply.emptied else Code.TOPOLOGY, message)


def _most_held(supply: Supply, party: Party) -> int:
    return max((int(party.held(tier, supply)[0].max()) for tier in party.ladder), default=0)


def _no_such_tier(asked: str, nearness: Nearness) -> Reason:
    if nearness.tier_name:
        limit, lack = f"one {nearness.tier_name[:316]}", "no HyperNode has that tierName and no node has that label"
    else:
        limit, lack = f"network tier {nearness.tier}", "no HyperNode or node label defines a tier as near as that"
    return Reason(Code.NEVER_FITS, f"Needs {asked} within {limit}, but {lack}.")


def _looser(party: Party) -> str:
    nodes = party.nodes
    now = Supply(nodes)
    for tier in nodes.network.tiers(nodes.present) if not party.nearness.tier_name else ():
        if party.held(tier, now)[0].max() >= party.needed:
            return f"With a highest tier of {tier.number} it would start now."
    return "With the mode soft it would start now." if now.room(next(iter(party.shapes))) >= party.needed else ""
