"""Why pods that found no room do not fit, from the same columns and rules that refused them."""

import math
from collections import Counter

import numpy as np
from msgspec.structs import replace

from drover.engine import remedies
from drover.engine.asks import Ask, choose, smallest_first
from drover.engine.eligibility import Mask, Rule
from drover.engine.nodes import NodeTable
from drover.engine.room import Need, Shortage, Supply
from drover.engine.wording import agreeing, counted, listed, needs, offered, whole
from drover.model.nodes import CORDON, POD_SLOTS, Rules
from drover.model.pods import Shape
from drover.model.reasons import Code, Reason


def explain(nodes: NodeTable, ask: Ask) -> Reason:
    if not ask.missing.pods:
        reason = _explain(nodes, {ask.ready[0].shape: 1})
        return Reason(reason.code, f"Has its minimum of pods; the next one n{reason.message[1:]}")

    # Where the gang has a choice of members, speak of those that come nearest to fitting.
    pods = smallest_first(ask.ready)
    if len(pods) > ask.missing.pods:
        rooms = (Supply(nodes).room, Supply(nodes, emptied=True).room, lambda _: math.inf)
        pods = next(filter(None, (choose(pods, ask.missing, room) for room in rooms)))
    return _explain(nodes, Counter(pod.shape for pod in pods))


def _explain(nodes: NodeTable, need: Need) -> Reason:
    """Every message starts with `Needs`."""
    now, ever = Supply(nodes), Supply(nodes, emptied=True)
    if not nodes.present.any():
        return Reason(Code.NEVER_FITS, "Needs a node; the cluster has none.")
    if lack := _lack(ever, need, nodes.present):
        return Reason(Code.NEVER_FITS, f"{lack}.", remedies.fewer_cards(ever, need))

    for shape in need:
        if not nodes.eligibility(shape.rules).allowed.any():
            message = f"Needs a node that it may use, but {_ruled_out(nodes, shape.rules)}."
            return Reason(_blame(nodes, need), message, remedies.fewer_rules(now, need))
    if lack := _lack(ever, need):
        return Reason(_blame(nodes, need), f"{lack}.", remedies.fewer_rules(now, need))

    if shortage := now.shortage(need):
        return Reason(Code.CAPACITY, f"{_too_little(now, shortage)}.", remedies.fewer_rules(now, need))
    if crowded := now.crowded(need):
        code = Code.CONSTRAINT if _ports_alone(now, crowded, need[crowded]) else Code.FRAGMENTED
        remedy = remedies.fewer_cards(now, need) or remedies.fewer_rules(now, need)
        return Reason(code, f"{_too_scattered(now, crowded, need[crowded])}.", remedy)
    pods = counted(sum(need.values()), "pod")
    message = f"Needs room for {pods} of {len(need)} kinds; each kind fits alone, but no way to fit all was found."
    return Reason(Code.FRAGMENTED, message)


def _lack(supply: Supply, need: Need, among: Mask | None = None) -> str | None:
    """On empty nodes, a pod that is too large for any is a plainer thing to say than a sum."""
    crowded = supply.crowded(need, among)
    shortage = supply.shortage(need, among)
    if shortage and not (crowded and supply.room(crowded, among) == 0 and supply.of(shortage.resource).any()):
        return _too_little(supply, shortage)
    return _too_scattered(supply, crowded, need[crowded], among) if crowded else None


def _too_little(supply: Supply, shortage: Shortage) -> str:
    nodes, resource, allowed = supply.nodes, shortage.resource, shortage.allowed
    capacity = offered(resource, Supply(nodes, emptied=True).of(resource)[allowed].sum())
    where = _where(nodes, allowed, shortage.askers)
    if not supply.emptied:
        free = offered(resource, supply.of(resource)[allowed].sum())
        has = f"{free} of {capacity} {agreeing(free, 'is', 'are')} free{where}"
    elif where:
        has = f"there {agreeing(capacity, 'is', 'are')} {capacity}{where}"
    else:
        has = f"the cluster has {'none' if capacity == '0' else capacity}"
    return f"Needs {needs(shortage.askers, resource)}; {has}{_faults(supply, resource, allowed)}"


def _too_scattered(supply: Supply, shape: Shape, count: int, among: Mask | None = None) -> str:
    nodes = supply.nodes
    allowed = nodes.eligibility(shape.rules).allowed if among is None else among
    where = _where(nodes, allowed, {shape: count})
    room = supply.room(shape, allowed)
    if _ports_alone(supply, shape, count, allowed):
        ports = f"{agreeing(len(shape.ports), 'port', 'ports')} {listed([str(port) for port in shape.ports])}"
        found = f"{room} such {agreeing(room, 'node has', 'nodes have')} room"
        return f"Needs {counted(count, 'node')} with host {ports} free; {found}{where}"

    only = f"only {counted(room, 'such pod')} {agreeing(room, 'fits', 'fit')}"
    for resource, amount in sorted(shape.requests, key=lambda request: not shape.is_card(request[0])):
        if supply.room(Shape(requests=((resource, amount),)), allowed) >= count:
            continue
        column = supply.of(resource)[allowed]
        largest = f"no node has more than {offered(resource, column.max())}"
        if supply.emptied:
            has = largest if column.max() < amount else f"even on empty nodes {only}"
            has += where + _faults(supply, resource, allowed)
        else:
            free = offered(resource, column.sum())
            but = largest if column.max() < amount else f"so scattered that {only}"
            has = f"{free} {agreeing(free, 'is', 'are')} free{where}, but {but}"
        return f"Needs {needs({shape: count}, resource)}; {has}"

    # Every pod takes a slot, which is worth saying only where it is in the way.
    slotless = replace(shape, requests=tuple(request for request in shape.requests if request[0] != POD_SLOTS))
    if slotless.requests and supply.room(slotless, allowed) == room:
        shape = slotless
    has = only if room else f"no node has all of that{'' if supply.emptied else ' free'}"
    return f"Needs {counted(count, 'pod')} of {whole(shape)}; {has}{where}"


def _ports_alone(supply: Supply, shape: Shape, count: int, among: Mask | None = None) -> bool:
    return bool(shape.ports) and supply.room(replace(shape, ports=()), among) >= count


def _where(nodes: NodeTable, allowed: Mask, need: Need) -> str:
    """Nothing if the pods may use every node."""
    usable = int(allowed.sum())
    if usable == nodes.present.sum():
        return ""
    rules = {shape.rules for shape in need}
    others = f" ({_ruled_out(nodes, rules.pop())})" if len(rules) == 1 else ""
    return f" on the {counted(usable, 'node')} that it may use{others}"


def _ruled_out(nodes: NodeTable, rules: Rules) -> str:
    """Each node is counted once, under the first rule that bars it."""
    parts = []
    left = nodes.present
    for rule, barred in nodes.eligibility(rules).barred.items():
        rows = np.flatnonzero(barred & left)
        left = left & ~barred
        if len(rows):
            parts.append(f"{counted(len(rows), 'node')} {_objection(nodes, rules, rule, rows.tolist())}")
    return ", ".join(parts)


def _objection(nodes: NodeTable, rules: Rules, rule: Rule, rows: list[int]) -> str:
    count = len(rows)
    match rule:
        case Rule.SELECTOR:
            selector = listed([f"{key}={value}" for key, value in rules.selector])
            return f"{agreeing(count, 'does', 'do')} not match its nodeSelector {selector}"
        case Rule.AFFINITY:
            return f"{agreeing(count, 'does', 'do')} not match its node affinity"
        case Rule.CORDON:
            return f"{agreeing(count, 'is', 'are')} cordoned"
        case Rule.VOLUME:
            return "cannot reach its volumes"
        case Rule.FENCE:
            return f"{agreeing(count, 'is', 'are')} {' or '.join(fence.outside for fence in rules.fences)}"
        case Rule.TAINT:
            taints = {taint for row in rows if (node := nodes.rows[row].node) for taint in node.taints}
            names = sorted(str(t) for t in taints if t != CORDON and t.forbids and not rules.tolerates(t))
            kind = agreeing(len(names), "the untolerated taint", "untolerated taints among")
            return f"{agreeing(count, 'has', 'have')} {kind} {listed(names)}"


def _faults(supply: Supply, resource: str, allowed: Mask) -> str:
    if not supply.emptied:
        return ""
    hosts = (host for host in supply.nodes.hosts.values() if allowed[host.row])
    count = sum(not card.healthy and card.resource == resource for host in hosts for card in host.cards)
    return f", not counting {counted(count, 'card')} out of service" if count else ""


def _blame(nodes: NodeTable, need: Need) -> Code:
    """Volumes are at fault if the pods' other rules would leave them enough nodes."""
    if not any(shape.rules.volumes for shape in need):
        return Code.CONSTRAINT
    unmounted: Counter[Shape] = Counter()
    for shape, count in need.items():
        unmounted[replace(shape, rules=replace(shape.rules, volumes=()))] += count
    ever = Supply(nodes, emptied=True)
    return Code.CONSTRAINT if ever.crowded(unmounted) or ever.shortage(unmounted) else Code.VOLUME
