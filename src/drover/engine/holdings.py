"""What a pod holds and how busy that is, as card-hours count it."""

from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

from msgspec import Struct

from drover.engine.cluster import Cluster
from drover.engine.weights import fraction, weigh
from drover.model.cards import ALL
from drover.model.pods import Pod
from drover.model.usage import Figures, Line

_LONGEST_NAME = 253


class Readings(NamedTuple):
    """What a node's agent last measured."""

    busy: Mapping[str, int] = {}  # Percent, by card ID. A card that is not measured is left out.
    idle: Collection[str] = ()
    until: int = 0  # They are believed until then.


class Start(NamedTuple):
    """The end of a wait. The pods of a gang have one between them."""

    key: Hashable
    at: int
    waited: int


class Holding(Struct, frozen=True, gc=False):
    rates: tuple[tuple[Line, Figures], ...]  # For each second.
    since: int
    until: int | None
    measured_until: int
    start: Start


def holding_of(cluster: Cluster, pod: Pod, readings: Readings, since: int, until: int | None) -> Holding | None:
    """Of a pod that is bound, or was. A share counts as it does in quotas, and is as busy as its whole card."""
    gang = cluster.gangs.get(pod.gang) if pod.group else None
    payer = cluster.books.payer_of(pod, gang.group if gang else None)
    host = cluster.nodes.hosts[pod.node]
    by_model: dict[str, Figures] = {}
    for card in host.cards:
        if load := pod.cards.get(card.id):
            part, busy = fraction(card, load), readings.busy.get(card.id)
            use = () if busy is None else (part, part * busy // ALL, part * (card.id in readings.idle))
            rate = Figures(part, *use)
            by_model[card.model] = by_model.get(card.model, Figures()) + rate
    if not by_model:
        by_model = {each.model or each.resource: Figures(each.thousandths) for each in weigh(host, pod.shape)}
    if not by_model:
        return None
    user, queue = payer.submitter[:_LONGEST_NAME], payer.queue[:_LONGEST_NAME]
    rates = tuple((Line(user, queue, model), rate) for model, rate in by_model.items())
    key, at = ((pod.group, pod.start), int(pod.start)) if pod.group and pod.ticket else (pod.uid, since)
    return Holding(rates, since, until, readings.until, Start(key, at, max(0, at - int(pod.created))))
