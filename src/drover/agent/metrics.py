"""Prometheus metrics for each card and for each container's share, from the latest readings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import Metric

from drover.agent.monitor import Usage
from drover.agent.processes import Owner
from drover.agent.vendor import Reading, Vendor, View
from drover.model.cards import ALL, IDLE, Card, Use

_MIB = 1 << 20
_HELP = {
    "card_in_service": "1 if new pods may be given the card.",
    "card_memory_bytes": "The card's memory.",
    "card_memory_booked_bytes": "What pods have been given of the card's memory.",
    "card_memory_used_bytes": "What processes use of the card's memory.",
    "card_compute_booked_ratio": "What pods have been given of the card's compute.",
    "card_compute_used_ratio": "The part of the time in which the card computes.",
    "card_temperature_celsius": "The card's temperature.",
    "card_power_watts": "What the card draws.",
    "card_faults": "Faults that stand on the card.",
    "card_errors_total": "Errors that the driver has counted.",
    "share_memory_limit_bytes": "What the container has been given of the card's memory.",
    "share_memory_used_bytes": "What the container's processes use of the card's memory.",
    "share_compute_limit_ratio": "What the container may use of the card's compute.",
    "share_compute_used_ratio": "The part of the time in which the card computes for the container.",
}

_Sample = tuple[str, Mapping[str, str], float | None]


@dataclass(frozen=True)
class Scrape:
    """`booked` and `usage` are by card ID."""

    views: Mapping[Vendor, View]
    booked: Use
    usage: Mapping[str, Mapping[Owner, Usage]]

    def collect(self) -> Iterable[Metric]:
        families = {name: _family(name, text) for name, text in _HELP.items()}
        for view in self.views.values():
            for name, labels, value in self._samples(view):
                if value is not None:
                    families[name].add_sample(f"drover_{name}", dict(labels), value)
        return [*families.values(), *(metric for vendor, view in self.views.items() for metric in vendor.metrics(view))]

    def _samples(self, view: View) -> Iterator[_Sample]:
        for card in view.cards:
            labels = {"node": view.node.name, "card": str(card.index), "id": card.id, "model": card.model}
            for name, more, value in (*self._of_card(card, view), *self._of_shares(card, view)):
                yield name, {**labels, "vendor": card.vendor, **more}, value

    def _of_card(self, card: Card, view: View) -> Iterator[_Sample]:
        reading, booked = view.readings.get(card.id, Reading()), self.booked.get(card.id, IDLE)
        yield "card_in_service", {}, card.healthy
        yield "card_memory_bytes", {}, _bytes(card.memory_mib)
        yield "card_memory_booked_bytes", {}, _bytes(card.memory_mib if booked.whole else booked.memory_mib)
        yield "card_memory_used_bytes", {}, _bytes(reading.memory_used_mib)
        yield "card_compute_booked_ratio", {}, _ratio(ALL if booked.whole else booked.compute)
        yield "card_compute_used_ratio", {}, _ratio(reading.compute_percent)
        yield "card_temperature_celsius", {}, reading.celsius
        yield "card_power_watts", {}, reading.watts
        faults = Counter((fault.code, fault.level) for fault in view.faults if fault.card == card.id)
        yield from (("card_faults", {"code": code, "level": level}, n) for (code, level), n in faults.items())
        yield from (("card_errors_total", {"kind": kind}, count) for kind, count in reading.errors.items())

    def _of_shares(self, card: Card, view: View) -> Iterator[_Sample]:
        for pod, assignment in view.holders:
            own = {name: grant for name, grants in assignment.items() for grant in grants if grant.id == card.id}
            for name, grant in own.items():
                labels = {"namespace": pod.metadata.namespace, "pod": pod.metadata.name, "container": name}
                yield "share_memory_limit_bytes", labels, _bytes(grant.memory_mib or card.memory_mib)
                yield "share_compute_limit_ratio", labels, _ratio(grant.compute or ALL)
                if (usage := self.usage.get(card.id)) is not None:
                    unnamed = usage.get(Owner(pod.uid), Usage()) if len(own) == 1 else Usage()
                    used = usage.get(Owner(pod.uid, name), Usage()).plus(unnamed)
                    yield "share_memory_used_bytes", labels, _bytes(used.memory_mib)
                    yield "share_compute_used_ratio", labels, _ratio(used.compute_percent)


def _family(name: str, text: str) -> Metric:
    return Metric(f"drover_{name.removesuffix('_total')}", text, "counter" if name.endswith("_total") else "gauge")


def _bytes(mib: float | None) -> float | None:
    return None if mib is None else mib * _MIB


def _ratio(percent: float | None) -> float | None:
    return None if percent is None else percent / ALL
