"""Why pods that found no room do not fit, from the same columns and rules that refused them."""

import math
from collections import Counter

import numpy as np
from msgspec.structs import replace

from drover.engine import remedies
from drover.engine.asks import Ask, choose, smallest_first
from drover.engine.distance import explain_distance, is_exacting
from drover.engine.eligibility import Mask, Rule
from drover.engine.lacks import Lack, card_lack
from drover.engine.members import confines_of, seated
from drover.engine.nodes import NodeTable
from drover.engine.room import Need, Shortage, Supply
from drover.engine.wording import needs, offered, whole
from drover.model.nodes import CORDON, POD_SLOTS, Rules
from drover.model.pods import Pod, Shape
from drover.model.quarantine import QUARANTINED
from drover.model.reasons import Code, Reason
from drover.model.words import agreeing, counted, listed

_NO_WAY = "but no way to fit all was found"


def explain(nodes: NodeTable, ask: Ask) -> Reason:
    members = [] if ask.gang.key.lone else seated(nodes, ask.gang)
    with nodes.confined(confines_of(nodes, members) if members else None):
        need = _nearest_to_fitting(nodes, ask) if ask.missing.pods else {ask.ready[0].shape: 1}
        reason = (
            _exacting(nodes, ask, need, members) if is_exacting(ask) else _never(nodes, need) or _not_now(nodes, need)
        )
    if reason is None:
        pods, kinds = counted(sum(need.values()), "pod"), f" of {len(need)} kinds; each kind fits alone"
        reason = Reason(Code.FRAGMENTED, f"Needs room for {pods}{kinds if len(need) > 1 else ''}, {_NO_WAY}.")
    if not ask.missing.pods:
        return Reason(reason.code, f"Has its minimum of pods; the next one n{reason.message[1:]}")
    return reason


def _nearest_to_fitting(nodes: NodeTable, ask: Ask) -> Need:
    """Where the gang has a choice of members, those are the ones to speak of."""
    pods = smallest_first(ask.ready)
    if len(pods) > ask.missing.pods:
        rooms = (Supply(nodes).room, Supply(nodes, emptied=True).room, lambda _: math.inf)
        pods = next(filter(None, (choose(pods, ask.missing, room) for room in rooms)))
    return Counter(pod.shape for pod in pods)


def _exacting(nodes: NodeTable, ask: Ask, need: Need, members: list[Pod]) -> Reason:
    """The usual remedies are dropped, since the trials behind them know nothing of the network."""
    if reason := _never(nodes, need):
        return replace(reason, remedy="")
    if reason := explain_distance(Supply(nodes, emptied=True), ask, members):
        return reason
    if reason := _not_now(nodes, need):
        return replace(reason, remedy="")
    message = f"Needs {counted(sum(need.values()), 'pod')} placed as its network rules and subgroups say, {_NO_WAY}."
    return explain_distance(Supply(nodes), ask, members) or Reason(Code.TOPOLOGY, message)


def _never(nodes: NodeTable, need: Need) -> Reason | None:
    """Why no amount of waiting will do. Here and below, every message starts with `Needs`."""
    now, ever = Supply(nodes), Supply(nodes, emptied=True)
    if not nodes.present.any():
        return Reason(Code.NEVER_FITS, "Needs a node; the cluster has none.")
    if lack := _lack(ever, need, nodes.present):
        return Reason(Code.NEVER_FITS, f"{lack}.", remedies.less(ever, need))

    for shape in need:
        if not nodes.eligibility(shape.rules).allowed.any():
            message = f"Needs a node that it may use, but {_ruled_out(nodes, shape.rules)}."
            return Reason(_blame(nodes, need), message, remedies.fewer_rules(now, need))
    if lack := _lack(ever, need):
        return Reason(_blame(nodes, need), f"{lack}.", remedies.fewer_rules(now, need))
    return None


def _not_now(nodes: NodeTable, need: Need) -> Reason | None:
    now = Supply(nodes)
    if lack := _card_lack(now, need):
        remedy = remedies.less(now, need) or remedies.fewer_rules(now, need)
        return Reason(Code.FRAGMENTED if lack.scattered else Code.CAPACITY, f"Needs {lack.needs}; {lack.has}.", remedy)
    if shortage := now.shortage(need):
        return Reason(Code.CAPACITY, f"{_too_little(now, shortage)}.", remedies.fewer_rules(now, need))
    if crowded := now.crowded(need):
        code = Code.CONSTRAINT if _ports_alone(now, crowded, need[crowded]) else Code.FRAGMENTED
        remedy = remedies.less(now, need) or remedies.fewer_rules(now, need)
        return Reason(code, f"{_too_scattered(now, crowded, need[crowded])}.", remedy)
    return None


def _card_lack(supply: Supply, need: Need, among: Mask | None = None) -> Lack | None:
    for shape, count in need.items():
        if supply.nodes.stock.matters(shape.demands):
            allowed = supply.nodes.eligibility(shape.rules).allowed if among is None else among
            if lack := card_lack(supply, shape, count, allowed, _where(supply.nodes, allowed, {shape: count})):
                return lack._replace(has=lack.has + _faults(supply, shape.demands[0].resource, allowed))
    return None


def _lack(supply: Supply, need: Need, among: Mask | None = None) -> str | None:
    """On empty nodes, a pod that is too large for any is a plainer thing to say than a sum."""
    if lack := _card_lack(supply, need, among):
        return f"Needs {lack.needs}; {lack.has}"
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
            if names == [str(QUARANTINED)]:
                return f"{agreeing(count, 'is', 'are')} quarantined"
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
