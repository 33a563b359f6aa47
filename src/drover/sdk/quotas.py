"""The names of resources in a quota, as people write them and as a Queue holds them."""

import re
from collections.abc import Mapping

from drover.errors import InvalidInput
from drover.model.cards import plain_model
from drover.model.queues import MODEL_PREFIX
from drover.objects.quantity import Quantity, millis
from drover.objects.queues import plain_resource, write_amounts
from drover.objects.schema import suggestion
from drover.objects.spellings import NVIDIA_GPU, is_pool, spelling

Quota = Mapping[str, Quantity | None]
"""By `gpu`, a card model such as `a100`, `cpu`, `memory`, or any resource's full name. None lifts that limit."""

_SHORT = {"gpu": NVIDIA_GPU, "gpus": NVIDIA_GPU, "cpus": "cpu", "mem": "memory"}
_BUILT_IN = ("cpu", "memory", "pods", "ephemeral-storage")
_MODEL = re.compile(r"[a-z]+[-a-z]*[0-9][-a-z0-9.]*")
_FULL_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}/[A-Za-z0-9][-A-Za-z0-9_.]{0,62}|hugepages-[0-9]+[KMG]i")
_MOST = 1000 * (2**63 - 1)


def changed(before: Mapping[str, Quantity], change: Quota | None) -> dict[str, Quantity]:
    """What the change does not name stays. None lifts every limit."""
    if change is None:
        return {}
    after = dict(before)
    for written, quantity in change.items():
        resource = _resource(written)
        after = {name: amount for name, amount in after.items() if plain_resource(name) != resource}
        if quantity is not None:
            after |= write_amounts({resource: _amount(written, quantity)})
    return after


def short_name(resource: str) -> str:
    return "gpu" if resource == NVIDIA_GPU else resource.removeprefix(MODEL_PREFIX)


def counts_cards(resource: str) -> bool:
    return resource.startswith(MODEL_PREFIX) or is_pool(resource)


def _resource(written: str) -> str:
    name = written.strip()
    if name.lower() in (*_SHORT, *_BUILT_IN):
        return _SHORT.get(name.lower(), name.lower())
    if _FULL_NAME.fullmatch(name):
        if spelling(resource := plain_resource(name)) and not is_pool(resource):
            hint = "Shares count as fractions of cards, so limit the cards: gpu=2.5"
            raise InvalidInput(f"A quota cannot name {name}.", hint)
        return resource
    if len(name) < 64 and _MODEL.fullmatch(plain_model(name)):
        return MODEL_PREFIX + plain_model(name)
    hint = "Name gpu, cpu, memory, a card model such as a100, or a resource in full, such as huawei.com/Ascend910."
    close = suggestion(name, ("gpu", *_BUILT_IN), likeness=0.75)
    raise InvalidInput(f"{name[:80]!r} is neither a resource nor a card model.", close or hint)


def _amount(written: str, quantity: Quantity) -> int:
    amount = millis(quantity)
    if not 0 <= amount <= _MOST:
        raise InvalidInput(f"{quantity} of {written} is {'less than 0' if amount < 0 else 'too large'}.")
    return amount
