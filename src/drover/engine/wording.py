"""Amounts as a person would write them."""

from drover.engine.room import Need, total
from drover.model.nodes import CPU, MEMORY, POD_SLOTS
from drover.model.pods import Shape
from drover.model.words import counted, listed

_BYTE_UNITS = (("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10))


def needs(need: Need, resource: str) -> str:
    """`16 cards (2 pods of 8 nvidia.com/gpu)`"""
    amount = total(need, resource)
    if any(demand.resource == resource for shape in need for demand in shape.demands):
        return f"{counted(amount, 'card')} ({pods_of(need, resource)})"
    if resource == POD_SLOTS or sum(need.values()) == 1:
        return asked(resource, amount)
    return f"{asked(resource, amount)} ({pods_of(need, resource)})"


def pods_of(need: Need, resource: str) -> str:
    """`2 pods of 8 nvidia.com/gpu and 1 pod of 4 nvidia.com/gpu`"""
    counts: dict[int, int] = {}
    for shape, count in need.items():
        counts[shape.request(resource)] = counts.get(shape.request(resource), 0) + count
    sizes = sorted(counts, reverse=True)
    return listed([f"{counted(counts[each], 'pod')} of {asked(resource, each)}" for each in sizes])


def whole(shape: Shape) -> str:
    """`8 nvidia.com/gpu, 4 CPUs and host port 80/TCP`"""
    requests = sorted(shape.requests, key=lambda request: not shape.is_card(request[0]))
    return listed([*(asked(*request) for request in requests), *(f"host port {port}" for port in shape.ports)], most=8)


def asked(resource: str, amount: int) -> str:
    """With its name. What is asked rounds up and what is offered down, so a shortage never reads as enough."""
    figure = _figure(resource, amount, up=True)
    if resource == CPU:
        return f"{figure} CPU" if amount == 1000 else f"{figure} CPUs"
    if resource == POD_SLOTS:
        return counted(amount, "pod slot")
    return f"{figure} of {resource}" if _in_bytes(resource) else f"{figure} {resource}"


def offered(resource: str, amount: float) -> str:
    return _figure(resource, int(amount), up=False)


def memory(mib: float, *, up: bool) -> str:
    return _figure(MEMORY, int(mib) << 20, up=up)


def _figure(resource: str, amount: int, *, up: bool) -> str:
    if resource == CPU:
        return _decimal(amount, 3)
    if not _in_bytes(resource) or amount == 0:
        return str(amount)
    for unit, scale in _BYTE_UNITS:
        if amount >= scale:
            return f"{_decimal(-(-amount * 100 // scale) if up else amount * 100 // scale, 2)} {unit}"
    return counted(amount, "byte")


def _in_bytes(resource: str) -> bool:
    return resource in (MEMORY, "ephemeral-storage") or resource.startswith("hugepages-")


def _decimal(scaled: int, places: int) -> str:
    units, fraction = divmod(scaled, 10**places)
    return f"{units}.{fraction:0{places}}".rstrip("0").removesuffix(".")
