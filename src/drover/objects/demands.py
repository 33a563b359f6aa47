"""The one place that reads what containers ask of cards, however it is spelt."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import convert, field

from drover.errors import InvalidInput
from drover.model.cards import ALL, Demand, Limits, plain_model
from drover.objects.ascend import CARD_STRATEGY, SCHEDULE_POLICY
from drover.objects.meta import Json, Wire
from drover.objects.quantity import Quantity, parse
from drover.objects.spellings import CARD, DROVER, Part, Spelling, is_single, spelling

MODELS_ANNOTATION = "drover.dev/card-models"
BARRED_MODELS_ANNOTATION = "drover.dev/barred-card-models"
SOUND_ANNOTATION = "drover.dev/sound-cards"
LAYOUT_ANNOTATION = "drover.dev/card-layout"

_LAYOUT_ANNOTATIONS = (LAYOUT_ANNOTATION, CARD_STRATEGY, SCHEDULE_POLICY)
_PRODUCTS, _BARRED_PRODUCTS = "nvidia.com/use-gputype", "nvidia.com/nouse-gputype"
_IDS, _BARRED_IDS = "nvidia.com/use-gpuuuid", "nvidia.com/nouse-gpuuuid"
_LISTS = (MODELS_ANNOTATION, BARRED_MODELS_ANNOTATION, _PRODUCTS, _BARRED_PRODUCTS, _IDS, _BARRED_IDS)
DEMAND_ANNOTATIONS = frozenset((*_LISTS, SOUND_ANNOTATION, *_LAYOUT_ANNOTATIONS))
"""`read_demands` is shown no others of a pod's."""

_MEMORY = (Part.MIB, Part.UNITS, Part.PERCENT)
_MOST_CARDS = 1024
MOST_MIB = 1 << 24
_MOST_LISTED = 256

_Asked = dict[str, tuple[Spelling, int]]
"""By resource name."""


class Requirements(Wire):
    requests: dict[str, Quantity] = field(default_factory=dict)
    limits: dict[str, Quantity] = field(default_factory=dict)


class Container(Wire):
    name: str
    resources: Requirements = field(default_factory=Requirements)
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        """Meaningful for init containers only."""
        return self.restart_policy == "Always"


def read_demands(
    init_containers: Sequence[Container], containers: Sequence[Container], annotations: Mapping[str, str] | None = None
) -> tuple[Demand, ...]:
    """A pod's demands, in the order in which the kubelet serves them. Raises InvalidInput if no card could meet one."""
    starts = [(c, not c.is_sidecar) for c in init_containers] + [(c, False) for c in containers]
    return tuple(
        _demand(container.name, pool, asked, annotations or {}, transient=transient)
        for container, transient in starts
        for pool, asked in _by_pool(container)
    )


def template_demands(template: Mapping[str, Json]) -> tuple[Demand, ...]:
    """Of a pod, or of a checked pod template."""
    return read_demands(*template_containers(template), (template.get("metadata") or {}).get("annotations"))


def template_containers(template: Mapping[str, Json]) -> tuple[list[Container], list[Container]]:
    """The init containers and the containers of a checked pod template."""
    spec = template["spec"]
    return convert(spec.get("initContainers", []), list[Container]), convert(spec["containers"], list[Container])


def card_requests(container: Container) -> dict[str, int]:
    """How much it asks under each name that has to do with cards, which is what the kubelet counts."""
    amounts = {}
    for name, quantity in (container.resources.requests | container.resources.limits).items():
        if spelling(name) is None:
            continue
        amount = parse(quantity)
        if amount < 0 or amount.denominator != 1:
            hint = f"For part of a card, ask for {CARD}: 1 and {DROVER.names[Part.MIB]} in MiB."
            raise _impossible(container.name, f"{quantity} of {name}, which takes only whole numbers", hint)
        if amount:
            amounts[name] = int(amount)
    return amounts


def _by_pool(container: Container) -> Iterator[tuple[str, _Asked]]:
    pools: dict[str, _Asked] = {}
    for name, amount in sorted(card_requests(container).items()):
        if found := spelling(name):
            pools.setdefault(found.pool, {})[name] = found, amount
    yield from pools.items()


def _demand(container: str, pool: str, asked: _Asked, annotations: Mapping[str, str], *, transient: bool) -> Demand:
    names = _names_by_part(container, asked)
    first = next((found for name, (found, _) in asked.items() if name != CARD), asked[min(asked)][0])
    count = asked[names[Part.COUNT]][1] if Part.COUNT in names else 1
    if count > (most := 1 if is_single(pool) else _MOST_CARDS):
        raise _impossible(container, f"{count} of {names[Part.COUNT]}, but a container can have at most {most:,}")

    each = {part: _each(container, name, *asked[name], count) for part, name in names.items() if part is not Part.COUNT}
    memory = [names[part] for part in _MEMORY if part in each]
    if len(memory) > 1:
        raise _impossible(container, f"both {memory[0]} and {memory[1]}", "Give its memory in one way.")
    if each and not memory and first.dialect:
        if not first.dialect.memory_optional:
            wanted = next(name for part, name in first.dialect.names.items() if part in _MEMORY)
            hint = f"Add {wanted.format(model=first.model)}."
            raise _impossible(container, f"{names[Part.COMPUTE]} but no card memory", hint)
        each[Part.PERCENT] = ALL

    return Demand(
        container,
        pool,
        count,
        transient,
        memory_mib=each.get(Part.MIB, 0),
        memory_percent=each.get(Part.PERCENT, 0),
        memory_units=each.get(Part.UNITS, 0),
        compute=each.get(Part.COMPUTE, 0),
        model=plain_model(first.model),
        limits=_limits(annotations) if annotations else None,
        layout=next((annotations[key].strip()[:63] for key in _LAYOUT_ANNOTATIONS if key in annotations), ""),
        names=() if asked.keys() == {pool} else tuple(asked),
        bare=not any(found.served for found, _ in asked.values()),
    )


def _names_by_part(container: str, asked: _Asked) -> dict[Part, str]:
    """Drover's own count may stand in any spelling that has none."""
    names: dict[Part, str] = {}
    for name, (found, _) in asked.items():
        for other in names.values():
            known = asked[other][0]
            foreign = (known.dialect, known.model) != (found.dialect, found.model) and CARD not in (name, other)
            if foreign or known.part is found.part:
                hint = "They draw on the same cards. Keep to one spelling and one model in a container."
                raise _impossible(container, f"both {other} and {name}", hint)
        names[found.part] = name
    return names


def _each(container: str, name: str, found: Spelling, amount: int, count: int) -> int:
    """What the amount comes to on each card."""
    if found.dialect and found.dialect.totals:
        if amount % count:
            hint = f"It is the total for all its cards, so make it a multiple of {count}."
            raise _impossible(container, f"{amount} of {name}, which does not divide among {count} cards", hint)
        amount //= count
    if found.part in (Part.PERCENT, Part.COMPUTE) and amount > ALL:
        raise _impossible(container, f"{amount}% of a card in {name}", "A share sits on one card: ask for at most 100.")
    if amount > MOST_MIB:
        hint = "Write a plain number, with no suffix such as Gi."
        raise _impossible(container, f"{amount:,} of {name} on a card, which is more than any card has", hint)
    return amount


def _limits(annotations: Mapping[str, str]) -> Limits | None:
    def listed(key: str) -> list[str]:
        items = [item.strip() for item in annotations.get(key, "").replace("|", ",").replace(";", ",").split(",")]
        if len(items) > _MOST_LISTED:
            raise InvalidInput(f"The annotation {key} lists more than {_MOST_LISTED} items.")
        return [item[:253] for item in items if item]

    limits = Limits(
        models=tuple(map(plain_model, listed(MODELS_ANNOTATION))),
        barred_models=tuple(map(plain_model, listed(BARRED_MODELS_ANNOTATION))),
        products=tuple(map(str.lower, listed(_PRODUCTS))),
        barred_products=tuple(map(str.lower, listed(_BARRED_PRODUCTS))),
        ids=tuple(listed(_IDS)),
        barred_ids=tuple(listed(_BARRED_IDS)),
        sound=annotations.get(SOUND_ANNOTATION, "").strip().lower() == "true",
    )
    return None if limits == Limits() else limits


def _impossible(container: str, what: str, hint: str = "") -> InvalidInput:
    return InvalidInput(f"Container {container} asks for {what}.", hint)
