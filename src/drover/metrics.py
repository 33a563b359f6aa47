"""What a server process tells Prometheus. Every name is given without its prefix, `drover_`.

What happens is counted as it happens, by a `counter` or a `histogram` at the top of a module. What stands is read only
when Prometheus asks, by a collector that returns `gauge`s.
"""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector

from drover.logs import Logger
from drover.version import VERSION

T = TypeVar("T")
Collector = Callable[[], Awaitable[Iterable[Metric]]]
Values = float | Mapping[Any, float]  # A key is a label's value, or a tuple of several labels'.

_PREFIX = "drover_"
_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30)
_ITEMS_A_TURN = 500

log = Logger(__name__)

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
_registry = CollectorRegistry()
ProcessCollector(registry=_registry)
_collectors: list[Collector] = []


def counter(name: str, text: str, **labels: Iterable[str]) -> Counter:
    """Each label comes with all its values, such as an enum. They start at 0, or `increase` would miss the first."""
    made = Counter(_PREFIX + name, text, list(labels), registry=_registry)
    _start(made, labels)
    return made


def histogram(name: str, text: str, **labels: Iterable[str]) -> Histogram:
    """Of seconds. Its labels are as a counter's."""
    made = Histogram(_PREFIX + name, text, list(labels), registry=_registry, buckets=_SECONDS)
    _start(made, labels)
    return made


def gauge(name: str, text: str, values: Values, *labels: str) -> Metric:
    """`values` is a number, or numbers by the values of the `labels`. Never label by job, pod or user."""
    return _filled(Metric(_PREFIX + name, text, "gauge"), _PREFIX + name, values, labels)


def total(name: str, text: str, values: Values, *labels: str) -> Metric:
    """As `gauge`, for what is counted elsewhere and only rises."""
    return _filled(Metric(_PREFIX + name.removesuffix("_total"), text, "counter"), _PREFIX + name, values, labels)


@contextmanager
def collecting(collector: Collector) -> Iterator[None]:
    """Meanwhile each scrape asks it."""
    _collectors.append(collector)
    try:
        yield
    finally:
        _collectors.remove(collector)


async def offer(collector: Collector) -> None:
    """As `collecting`, until it is cancelled. As a task of a leader's term, it leaves a standby no stale state."""
    with collecting(collector):
        await asyncio.Future()


async def unhurried(items: Iterable[T]) -> AsyncIterator[T]:
    """For a collector with much to count: the process's real work goes on in between."""
    for number, item in enumerate(list(items), 1):
        yield item
        if number % _ITEMS_A_TURN == 0:
            await asyncio.sleep(0)


async def render() -> bytes:
    """In Prometheus' text format."""
    families = [*_registry.collect(), gauge("build_info", "1, with Drover's version.", {VERSION: 1}, "version")]
    for collector in list(_collectors):
        try:
            families += await collector()
        except Exception:
            log.exception("some metrics are left out")
    return prometheus_client.generate_latest(_Collected(families))


@dataclass(frozen=True)
class _Collected:
    families: Sequence[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def _start(metric: Counter | Histogram, labels: Mapping[str, Iterable[str]]) -> None:
    for values in itertools.product(*labels.values()) if labels else ():
        metric.labels(*values)


def _filled(family: Metric, name: str, values: Values, labels: Sequence[str]) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        texts = map(str, key if isinstance(key, tuple) else (key,))
        family.add_sample(name, dict(zip(labels, texts, strict=True)), value)
    return family
