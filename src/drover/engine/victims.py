"""Running gangs as units that could be evicted: each optional pod alone, and the rest whole."""

from collections.abc import Callable, Iterable, Iterator

from drover.engine.clearing import Clearing, Unit
from drover.engine.cluster import Cluster
from drover.engine.gangs import Gang, by_role
from drover.engine.rights import Rights
from drover.model.gangs import GangKey
from drover.model.neighbours import meets
from drover.model.pods import Pod


def units_of(cluster: Cluster, pods: Iterable[Pod], now: float) -> list[Unit]:
    """Of the gangs that those preemptable pods belong to."""
    firsts = {pod.gang: pod for pod in pods}
    units: list[Unit] = []
    for key, pod in firsts.items():
        units += _of_gang(cluster, cluster.gangs[key], now) if pod.group else [_unit(cluster, [pod], now)]
    return units


def exposed(cluster: Cluster, rights: Rights, claimant: GangKey) -> Iterator[Pod]:
    """The preemptable pods against which there is a right, each taken alone."""
    own = cluster.gangs[claimant].pods
    known: dict[object, bool] = {}
    for pods in cluster.books.preemptable.alike():
        first = next(iter(pods))
        charge = cluster.books.charges[first.uid]
        kind = charge.payer.queue, id(charge.amounts), first.ticket and first.ticket.priority, rights.was_lent(first)
        if kind not in known:
            known[kind] = rights.against([first]) is not None
        if known[kind]:
            yield from (pod for pod in pods if pod.uid not in own)


def safe_until(unit: Unit) -> float:
    return max(pod.ticket.safe_until if pod.ticket else 0 for pod in unit.pods)


def permitted(clearing: Clearing, rights: Rights) -> Callable[[Unit], bool]:
    def permits(unit: Unit) -> bool:
        pods = going_with(clearing, unit)
        return rights.against(pods) is not None and within_budgets(clearing, pods)

    return permits


def going_with(clearing: Clearing, unit: Unit) -> list[Pod]:
    return [pod for each in (unit, *unit.entails) if each not in clearing.units for pod in each.pods]


def within_budgets(clearing: Clearing, pods: list[Pod]) -> bool:
    """Pods that are exiting count against a budget, since its status may not show them yet."""
    namespace = pods[0].namespace
    for budget in clearing.cluster.budgets.get(namespace, {}).values():
        if more := sum(meets(pod.labels, budget.selector) for pod in pods):
            gone = (pod for pod in (*clearing.exiting, *clearing.lifted()) if pod.namespace == namespace)
            if more + sum(meets(pod.labels, budget.selector) for pod in gone) > budget.allowed:
                return False
    return True


def _of_gang(cluster: Cluster, gang: Gang, now: float) -> list[Unit]:
    members = [pod for pod in gang.pods.values() if pod.counts]
    present, least = by_role(members), dict(gang.minimum.roles)
    surplus = 0 if gang.group and gang.group.subgroups else len(members) - gang.minimum.pods
    optional: list[Unit] = []
    core: list[Pod] = []
    # The last in number go first, since frameworks give the first ones special duties.
    for pod in sorted(members, key=lambda pod: (-pod.priority, len(pod.name), pod.name), reverse=True):
        if surplus > 0 and present[pod.role] > least.get(pod.role, 0) and cluster.books.is_preemptable(pod.uid):
            surplus -= 1
            present[pod.role] -= 1
            optional.append(_unit(cluster, [pod], now))
        elif pod.holds:
            core.append(pod)
    if core and all(cluster.books.is_preemptable(pod.uid) for pod in core):
        return [*optional, _unit(cluster, core, now, whole=True, entails=tuple(optional))]
    return optional


def _unit(
    cluster: Cluster, pods: list[Pod], now: float, *, whole: bool = False, entails: tuple[Unit, ...] = ()
) -> Unit:
    """Its work is its cards times the seconds that they have run. An optional pod loses none: its gang goes on."""
    books, first = cluster.books, pods[0]
    charges = [books.charges[pod.uid] for pod in pods]
    lost = whole or not first.group
    work = sum(books.tariff.weight(each.amounts) * (1 + lost * max(1.0, now - each.start)) for each in charges)
    queue = books.tree.chain(charges[0].payer.queue)[0]
    return Unit(tuple(pods), (queue.priority, first.ticket.priority if first.ticket else 0), work, entails)
