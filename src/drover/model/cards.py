"""Cards, what containers ask of them, and which ones they are given."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from msgspec import Struct

GIB = 1024  # In MiB.
ALL = 100  # Percent.

_SIZED = re.compile(r"(.+)-([0-9]{1,4})gb?")


class Load(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """How much of one card is taken: by a container, a pod, or everyone."""

    memory_mib: int = 0
    compute: int = 0  # Percent. A tenant with no limit books none.
    tenants: int = 0  # Containers with a share.
    whole: bool = False

    def __add__(self, other: "Load") -> "Load":
        memory, compute = self.memory_mib + other.memory_mib, self.compute + other.compute
        return Load(memory, compute, self.tenants + other.tenants, self.whole or other.whole)

    def __or__(self, other: "Load") -> "Load":
        """Enough for either, one at a time."""
        if self.whole or other.whole:
            return WHOLE
        memory, compute = max(self.memory_mib, other.memory_mib), max(self.compute, other.compute)
        return Load(memory, compute, max(self.tenants, other.tenants))


IDLE = Load()
WHOLE = Load(whole=True)

Use = Mapping[str, Load]
"""By card ID. An idle card is left out."""


class Card(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """One GPU or NPU chip, or a fixed slice of one. A sliced chip is listed only as its slices."""

    id: str  # Unique in the cluster, and stable across reboots: a UUID, or the vendor's name for it `@` its node.
    index: int  # As the vendor's tools number it on the node. Slices have their chip's.
    vendor: str
    model: str  # Short and lower case, such as `v100-32g`.
    product: str  # As the driver names it.
    resource: str  # Its pool: the name under which the kubelet counts whole ones.
    memory_mib: int
    bus_id: str = ""
    numa_node: int | None = None
    parent: str = ""  # For a slice, its chip's ID.
    details: dict[str, str] = {}  # Facts that only its vendor's code reads.

    tenants: int = 1  # The most containers that may share it. With 1 it is only ever given whole.
    compute: int = ALL  # The percentage that its shares may book.
    reserved_mib: int = 0  # What the driver keeps for itself, which no share can have.
    memory_unit_mib: int = GIB  # What its node means by 1 of a resource that leaves the unit to the node.

    fault: str | None = None  # Why it is out of service.
    network_fault: str | None = None  # Why it takes no pod of a job that has several.
    degraded: str | None = None  # Why it is slower than it should be. It is given last.

    @property
    def healthy(self) -> bool:
        return self.fault is None

    @property
    def shareable_mib(self) -> int:
        return self.memory_mib - self.reserved_mib if self.tenants > 1 else 0

    @property
    def model_names(self) -> tuple[str, str]:
        return model_names(self.model, self.memory_mib)

    def is_model(self, name: str) -> bool:
        return plain_model(name) in self.model_names

    def has_room(self, used: Load, more: Load) -> bool:
        """All of a card's compute is only for a sole tenant, and one with no limit needs some to be left."""
        if used.whole or more.whole:
            return used == IDLE
        return (
            used.memory_mib + more.memory_mib <= self.shareable_mib
            and used.tenants + more.tenants <= self.tenants
            and used.compute + max(more.compute, 1) <= self.compute
            and not (more.compute == ALL and used.tenants)
        )


class Limits(Struct, frozen=True, kw_only=True):
    """Which cards a pod will take. An empty list allows all."""

    models: tuple[str, ...] = ()
    barred_models: tuple[str, ...] = ()
    products: tuple[str, ...] = ()  # Parts of the driver's name for it, in lower case.
    barred_products: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    barred_ids: tuple[str, ...] = ()
    sound: bool = False  # None that is degraded.

    def allow(self, card: Card) -> bool:
        product = card.product.lower()
        return (
            (not self.models or any(map(card.is_model, self.models)))
            and (not self.products or any(part in product for part in self.products))
            and (not self.ids or card.id in self.ids)
            and not any(map(card.is_model, self.barred_models))
            and not any(part in product for part in self.barred_products)
            and card.id not in self.barred_ids
            and not (self.sound and card.degraded)
        )


class Demand(Struct, frozen=True, cache_hash=True):
    """What one container asks of cards. A pod's demands stand in the order in which its containers start."""

    container: str
    resource: str  # The pool, however the demand was spelt.
    count: int
    transient: bool = False  # A plain init container: it ends before the next starts, which may reuse its cards.

    # Of each card. At most one of the three amounts of memory is set; with none, the cards are whole.
    memory_mib: int = 0
    memory_percent: int = 0
    memory_units: int = 0  # Of `Card.memory_unit_mib`.
    compute: int = 0  # Percent, or 0 for no limit.

    model: str = ""  # The one that its resource names.
    limits: Limits | None = None
    layout: str = ""  # The layout that it wants, on a node that offers a choice.
    names: tuple[str, ...] = ()  # The resources that it was written in, unless that is just the pool.
    bare: bool = False  # It gives only amounts, so at best a node's plugin for memory in GiB hears of it.
    distributed: bool = False  # Its job has other pods with cards. The engine sets this.

    @property
    def shared(self) -> bool:
        return bool(self.memory_mib or self.memory_percent or self.memory_units)

    @property
    def plain(self) -> bool:
        """Any whole cards of the pool will do, and the kubelet counts them as such."""
        return not (self.names or self.limits or self.model or self.shared)

    def admits(self, card: Card) -> bool:
        """Whether the card is one that it could be given, size and use aside."""
        return (
            card.resource == self.resource
            and card.healthy
            and (not self.model or card.is_model(self.model))
            and (self.limits is None or self.limits.allow(card))
            and not (self.distributed and card.network_fault)
            and not (self.bare and not (self.memory_units and card.memory_unit_mib == GIB))
        )

    def load_on(self, card: Card) -> Load:
        if not self.shared:
            return WHOLE
        memory = self.memory_mib or self.memory_units * card.memory_unit_mib
        return Load(memory or max(1, card.shareable_mib * self.memory_percent // ALL), self.compute, 1)


class Grant(Struct, frozen=True, rename="camel", omit_defaults=True):
    """One card, or a share of one, given to one container."""

    index: int
    id: str
    memory_mib: int = 0  # 0 for the whole card.
    compute: int = 0

    @property
    def load(self) -> Load:
        return Load(self.memory_mib, self.compute, 1) if self.memory_mib else WHOLE


Assignment = Mapping[str, tuple[Grant, ...]]
"""A pod's cards, by container name."""


def vendors_name(card_id: str) -> str:
    """`Ascend910-0@node1` is `Ascend910-0`."""
    return card_id.partition("@")[0]


def plain_model(name: str) -> str:
    """`V100_32GB` is `v100-32g`."""
    name = name.strip().lower().replace("_", "-")
    return f"{sized[1]}-{sized[2]}g" if (sized := _SIZED.fullmatch(name)) else name


@lru_cache(maxsize=1024)
def model_names(model: str, memory_mib: int) -> tuple[str, str]:
    """Without its size and with it: `t4` and `t4-16g`. Drivers report a little less than a card is sold with."""
    model = plain_model(model)
    if sized := _SIZED.fullmatch(model):
        return sized[1], model
    return model, f"{model}-{-(-memory_mib // (4 * GIB)) * 4}g"


def cards_needed(demands: Iterable[Demand]) -> dict[str, int]:
    """The most cards that a pod holds at any one time, by pool. Each share counts as one."""
    kept: dict[str, int] = {}
    peak: dict[str, int] = {}
    for demand in demands:
        now = kept.get(demand.resource, 0) + demand.count
        peak[demand.resource] = max(peak.get(demand.resource, 0), now)
        if not demand.transient:
            kept[demand.resource] = now
    return peak


def card_ids(assignment: Assignment) -> frozenset[str]:
    return frozenset(grant.id for grants in assignment.values() for grant in grants)


def pod_use(assignment: Assignment, demands: Iterable[Demand]) -> dict[str, Load]:
    """The most that a pod takes of each of its cards at any one time."""
    if len(assignment) == 1:
        return {grant.id: grant.load for grants in assignment.values() for grant in grants}
    transient = {demand.container: demand.transient for demand in demands}
    kept: dict[str, Load] = {}
    peak: dict[str, Load] = {}
    for container in {**transient, **assignment}:
        for grant in assignment.get(container, ()):
            now = kept.get(grant.id, IDLE) + grant.load
            peak[grant.id] = peak.get(grant.id, IDLE) | now
            if not transient.get(container):
                kept[grant.id] = now
    return peak


def total_use(uses: Iterable[Use]) -> dict[str, Load]:
    total: dict[str, Load] = {}
    for use in uses:
        for card, load in use.items():
            total[card] = total[card] + load if card in total else load
    return total
