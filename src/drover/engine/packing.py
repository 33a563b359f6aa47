"""Places a gang: within a network domain, subgroup by subgroup, and away from what it must not break."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from functools import partial

from drover.engine.asks import Ask
from drover.engine.fitting import fit
from drover.engine.gangs import by_role
from drover.engine.members import confines_of, seated
from drover.engine.nearness import Party
from drover.engine.nodes import NodeTable
from drover.engine.subgroups import Subgroup, divide
from drover.engine.transaction import Transaction
from drover.model.gangs import Quorum
from drover.model.network import Nearness
from drover.model.pods import Phase, Pod

_PREFERENCE = Nearness()


def place_minimum(transaction: Transaction, ask: Ask) -> bool:
    """Place all that the gang is missing, or nothing. Subgroups go whole, so it may be more than the minimum."""
    nodes = transaction.cluster.nodes
    if not ask.missing.pods:
        return True
    if _is_free(nodes, ask):
        return fit(transaction, ask)
    members = seated(nodes, ask.gang)
    subgroups, loose = subgroups_of(ask, members)
    attempt = partial(_place_parts, transaction, ask, subgroups, loose) if subgroups else partial(fit, transaction, ask)
    with nodes.confined(confines_of(nodes, members, fragments_only=ask.fragments_only)):
        nearness = nearness_of(ask)
        return Party(nodes, nearness, ask.ready, ask.missing.pods, members).place(attempt) if nearness else attempt()


def place_further(transaction: Transaction, ask: Ask, pod: Pod) -> bool:
    """Place one more pod of a gang that has its minimum, with as many others as its subgroup then needs."""
    nodes = transaction.cluster.nodes
    if _is_free(nodes, ask):
        return transaction.place_best(pod)
    placed = {placement.pod.uid: placement.pod for placement in transaction.placements}
    if pod.uid in placed or transaction.cluster.ranking.best(pod.shape.untied) is None:
        return False
    members = seated(nodes, ask.gang, placed.values())
    waiting = [pod, *(each for each in ask.ready if each.uid not in placed and each.uid != pod.uid)]
    subgroups, _ = subgroups_of(dataclasses.replace(ask, ready=waiting), members)
    attempt, pods = partial(transaction.place_best, pod), [pod]
    if own := next((each for each in subgroups if each.waiting and each.waiting[0] is pod), None):
        pods = own.waiting[: max(1, own.lacking)]
        subgroup = dataclasses.replace(own, waiting=pods)
        attempt = partial(_place_subgroup, transaction, ask, subgroup, max(1, own.lacking))
    with nodes.confined(confines_of(nodes, members, fragments_only=ask.fragments_only)):
        nearness = nearness_of(ask)
        return Party(nodes, nearness, pods, len(pods), members).place(attempt) if nearness else attempt()


def nearness_of(ask: Ask) -> Nearness | None:
    """A gang that says nothing prefers to be close if several pods hold cards, unless they have wishes of their own."""
    gang = ask.gang
    if gang.group and gang.group.nearness:
        return gang.group.nearness
    holders = [pod for pod in gang.pods.values() if pod.shape.demands]
    return _PREFERENCE if len(holders) > 1 and not any(pod.company for pod in holders) else None


def subgroups_of(ask: Ask, members: Sequence[Pod]) -> tuple[list[Subgroup], list[Pod]]:
    gang = ask.gang
    if not (gang.group and gang.group.subgroups):
        return [], ask.ready
    succeeded = [pod for pod in gang.pods.values() if pod.counts and pod.phase is Phase.SUCCEEDED]
    return divide(gang.group.subgroups, ask.ready, members, succeeded)


def _is_free(nodes: NodeTable, ask: Ask) -> bool:
    """Whether each pod may simply have its best node."""
    if ask.fragments_only:
        return False
    if ask.gang.key.lone:
        return True
    group = ask.gang.group
    wishes = group and (group.nearness or group.subgroups)
    return not (wishes or nodes.stock.has_rules or nodes.network.tiers(nodes.present))


def _place_parts(transaction: Transaction, ask: Ask, subgroups: Sequence[Subgroup], loose: list[Pod]) -> bool:
    """The subgroups that each policy demands, others while the minimum needs them, and then pods that are in none."""
    mark = len(transaction.placements)
    owed = Counter({policy: policy.least for policy in (ask.gang.group.subgroups if ask.gang.group else ())})
    owed.subtract(each.policy for each in subgroups if not each.lacking)
    short, loose_roles = ask.missing, by_role(loose)
    for subgroup in sorted(subgroups, key=lambda each: not each.policy.least):
        rest = short.less(loose_roles)
        roles = dict(rest.roles)
        useful = rest.pods > sum(roles.values()) or any(pod.role in roles for pod in subgroup.waiting)
        if not subgroup.waiting or not (useful or (subgroup.lacking and owed[subgroup.policy] > 0)):
            continue
        before = len(transaction.placements)
        count = max(subgroup.lacking, min(len(subgroup.waiting), rest.pods) if useful else 0)
        if _place_subgroup(transaction, ask, subgroup, count):
            owed[subgroup.policy] -= bool(subgroup.lacking)
            short = short.less(by_role(placement.pod for placement in transaction.placements[before:]))
    if not +owed and (not short.pods or fit(transaction, dataclasses.replace(ask, missing=short, ready=loose))):
        return True
    transaction.roll_back(keep=mark)
    return False


def _place_subgroup(transaction: Transaction, ask: Ask, subgroup: Subgroup, count: int) -> bool:
    party = Party(transaction.cluster.nodes, subgroup.policy.nearness, subgroup.waiting, count, subgroup.seated)
    part = dataclasses.replace(ask, missing=Quorum(count), ready=subgroup.waiting)
    return subgroup.viable and party.place(partial(fit, transaction, part))
