"""Puts reservations into force for one gang's turn, and takes them off again."""

from collections.abc import Collection, Iterator

from drover.engine.accounts import Account
from drover.engine.cluster import Cluster
from drover.engine.host import Host
from drover.engine.promises import Reservation
from drover.engine.quota import Kept
from drover.engine.tariff import summed
from drover.model.cards import total_use
from drover.model.gangs import GangKey
from drover.model.pods import Life, Pod, Shape
from drover.model.queues import Amounts


class Keeper:
    """For one round. A reservation keeps only that which its leavers do not hold and will not give it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._standing: dict[GangKey, tuple[Reservation, list[Pod]]] = {}
        self._kept: Kept = {}
        self._made: dict[Reservation, list[Pod]] = {}

    def enforce(self, reservations: Collection[Reservation]) -> Kept:
        """Just these. Returns the quota that they keep."""
        if not (reservations or self._standing):
            return {}
        wanted = {each.gang: each for each in reservations}
        lapsed = [key for key, (each, _) in self._standing.items() if wanted.get(key) is not each]
        if not lapsed and len(wanted) == len(self._standing):
            return self._kept
        nodes = self._cluster.nodes
        for key in lapsed:
            for pod in self._standing.pop(key)[1]:
                nodes.remove_pod(pod)
        for key in wanted.keys() - self._standing.keys():
            each = wanted[key]
            if each not in self._made:
                self._made[each] = list(self._stand_ins(each)) if each.seats else []
            self._standing[key] = each, self._made[each]
            for pod in self._made[each]:
                nodes.add_pod(pod)

        parts: dict[Account, list[Amounts]] = {}
        for each in reservations:
            for account in each.accounts:
                parts.setdefault(account, []).append(self._quota(each, account))
        self._kept = {account: summed(amounts) for account, amounts in parts.items()}
        return self._kept

    def _quota(self, reservation: Reservation, account: Account) -> Amounts:
        books = self._cluster.books
        charges = filter(None, (books.charges.get(pod.uid) for pod in reservation.leavers))
        coming = summed(charge.amounts for charge in charges if account in books.accounts.bounds(charge.payer))
        return {key: max(0, amount - coming.get(key, 0)) for key, amount in reservation.need.items()}

    def _stand_ins(self, reservation: Reservation) -> Iterator[Pod]:
        seats: dict[str, list[Pod]] = {}
        for seat in reservation.seats:
            seats.setdefault(seat.node, []).append(seat)
        uids = {pod.uid for pod in reservation.leavers}
        for node, pods in seats.items():
            if host := self._cluster.nodes.hosts.get(node):
                leavers = [pod for uid, pod in host.pods.items() if uid in uids and pod.holds]
                yield _remainder(f"kept:{reservation.gang!r}", host, pods, leavers)


def _remainder(uid: str, host: Host, seats: list[Pod], leavers: list[Pod]) -> Pod:
    requests: dict[str, int] = {}
    for sign, pods in ((1, seats), (-1, leavers)):
        for pod in pods:
            for name, amount in pod.shape.requests:
                requests[name] = requests.get(name, 0) + sign * amount
    cards = total_use(seat.cards for seat in seats)
    demands = [demand for seat in seats for demand in seat.shape.demands]
    if all(demand.plain for demand in demands) and not any(each.layouts for each in host.topologies):
        # Any cards will do, so those that the leavers give up stand for idle ones.
        theirs = total_use(map(host.held_by, leavers))
        spare = sum(load.whole and card not in cards for card, load in theirs.items())
        for card in [card for card in cards if card not in theirs][:spare]:
            del cards[card]
    ports = tuple(port for seat in seats for port in seat.shape.ports)
    shape = Shape(requests=tuple((name, amount) for name, amount in requests.items() if amount > 0), ports=ports)
    return Pod(uid=uid, namespace="", name=uid, shape=shape, node=host.name, cards=cards, life=Life(endless=True))
