"""Writes what a container asks of cards. Whole cards keep their vendor's name, and a share takes Drover's."""

import math
import re

from drover.model.cards import ALL, GIB, Demand, plain_model
from drover.objects.demands import template_demands
from drover.objects.meta import Json
from drover.objects.schema import Path
from drover.objects.spellings import CARD, CARD_COMPUTE, CARD_MEMORY, CARD_MEMORY_PERCENT, NVIDIA_GPU, spelling
from drover.sdk.building.checks import InvalidSpec
from drover.sdk.building.spec import RoleSpec

# By how a model's name starts. The first that fits applies.
_NPU_POOLS = {"ascend310p": "huawei.com/Ascend310P", "ascend310": "huawei.com/Ascend310", "": "huawei.com/Ascend910"}
_MEMORY = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(?:(%)|([mg])i?b?)", re.IGNORECASE)


def demand_of(container: Json) -> Demand | None:
    return next(iter(template_demands({"spec": {"containers": [container]}})), None)


def cards_of(container: Json) -> int:
    return demand.count if (demand := demand_of(container)) else 0


def write_cards(container: Json, asked: RoleSpec, path: Path) -> None:
    """What is not asked stays as it was: more cards for a share are more shares of that size."""
    if (asked.gpus, asked.npus, asked.gpu_memory, asked.gpu_compute) == (None, None, None, None):
        return
    before = demand_of(container)
    if asked.npus and (asked.gpus or asked.gpu_memory or asked.gpu_compute):
        raise InvalidSpec((*path, "npus"), "cannot stand beside GPUs or shares of them", "Keep one.")
    only_npus = asked.npus is not None and not (asked.gpus or asked.gpu_memory or asked.gpu_compute)
    amounts = _npus(asked, before, path) if only_npus else _gpus(asked, before, path)
    resources = container.setdefault("resources", {})
    for side in [side for side in ("requests", "limits") if side in resources]:
        resources[side] = {name: amount for name, amount in resources[side].items() if not spelling(name)}
    resources.setdefault("limits", {}).update({name: amount for name, amount in amounts.items() if amount})


def _npus(asked: RoleSpec, before: Demand | None, path: Path) -> dict[str, int]:
    pools = {next(pool for start, pool in _NPU_POOLS.items() if plain_model(m).startswith(start)) for m in asked.models}
    if len(pools) > 1:
        raise InvalidSpec((*path, "models"), "names chips of several families", "Keep to one, such as ascend910.")
    had = before.resource if before and before.resource.startswith("huawei.com/") else _NPU_POOLS[""]
    return {pools.pop() if pools else had: asked.npus or 0}


def _gpus(asked: RoleSpec, before: Demand | None, path: Path) -> dict[str, int]:
    before = before if before and before.resource == NVIDIA_GPU else Demand("", NVIDIA_GPU, 1)
    count = before.count if asked.gpus is None else asked.gpus
    memory = {CARD_MEMORY: before.memory_mib or before.memory_units * GIB, CARD_MEMORY_PERCENT: before.memory_percent}
    compute = asked.gpu_compute or before.compute
    if 0 < count < 1:
        percent = max(1, round(count * ALL))
        count, memory, compute = 1, {CARD_MEMORY_PERCENT: percent}, asked.gpu_compute or percent
    if count != int(count):
        hint = "Ask for whole cards, or for a fraction of one, such as 0.5."
        raise InvalidSpec((*path, "gpus"), f"is {count}, but a share sits on one card", hint)
    if asked.gpu_memory is not None and asked.gpu_memory.strip().lower() == "all":
        memory, compute = {}, asked.gpu_compute or 0
    elif asked.gpu_memory is not None:
        memory = _read_memory(asked.gpu_memory, (*path, "gpu_memory"))
    if count == 0 and (asked.gpu_memory or asked.gpu_compute):
        raise InvalidSpec((*path, "gpus"), "is 0, so there is no card to take a share of")
    if compute and not any(memory.values()):
        raise InvalidSpec((*path, "gpu_compute"), "is for a share", "Give the share's GPU memory too, such as 8Gi.")
    if count and any(memory.values()):
        return {CARD: int(count), **memory, CARD_COMPUTE: compute}
    return {NVIDIA_GPU: int(count)}


def _read_memory(written: str, path: Path) -> dict[str, int]:
    """Cards are sold in GB that are GiB, so the two mean the same here."""
    if match := _MEMORY.fullmatch(written.strip()):
        amount = math.ceil(float(match[1]) * (GIB if match[3] in ("g", "G") else 1))
        if amount and (match[3] or amount <= ALL):
            return {CARD_MEMORY if match[3] else CARD_MEMORY_PERCENT: amount}
    raise InvalidSpec(
        path, f"is {written[:40]!r}, which is not a part of a card", "Write it like 8Gi, 512Mi or 50%; or all."
    )
