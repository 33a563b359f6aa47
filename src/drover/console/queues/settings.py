"""A queue's settings as the text of a form, and back."""

from collections.abc import Mapping
from typing import Any

from drover.errors import InvalidInput
from drover.model.queues import ROOT
from drover.objects.duration import read_duration, write_duration
from drover.sdk import QueueInfo, quotas

QUOTAS = ("deserved", "capability", "guarantee", "user_limit")
NUMBERS = ("weight", "priority")
SPANS = ("default_time_limit", "longest_time_limit", "least_run_time", "checkpoint_grace")
LISTS = ("priorities", "node_groups", "preferred_node_groups", "barred_node_groups", "shunned_node_groups")

Texts = Mapping[str, str | bool]
OF_A_NEW_QUEUE: Texts = {
    **dict.fromkeys((*QUOTAS, *SPANS, *LISTS), ""),
    "parent": ROOT,
    "weight": "1",
    "priority": "0",
    "closed": False,
    "reclaimable": True,
    "preemptable": False,
    "strict": False,
}


def texts_of(queue: QueueInfo) -> Texts:
    return {
        **{name: ", ".join(f"{quotas.short_name(k)}={v}" for k, v in getattr(queue, name).items()) for name in QUOTAS},
        **{name: str(getattr(queue, name)) for name in NUMBERS},
        **{name: write_duration(seconds) if (seconds := getattr(queue, name)) else "" for name in SPANS},
        **{name: ", ".join(getattr(queue, name)) for name in LISTS},
        **{name: getattr(queue, name) for name in ("reclaimable", "preemptable", "strict")},
        "parent": queue.parent or ROOT,
        "closed": queue.state != "Open",
    }


def read_setting(name: str, text: str | bool, before: str | bool) -> Any:
    """As `set_queue` takes it. Raises InvalidInput."""
    if isinstance(text, bool) or isinstance(before, bool):
        return text
    if name in QUOTAS:
        quota = {**dict.fromkeys(_amounts(before)), **_amounts(text)}  # A limit that was taken out is lifted.
        quotas.changed({}, quota)
        return quota
    if not (text := text.strip()):
        return None
    if name in NUMBERS:
        if not (text.isascii() and text.isdecimal() and len(text) <= 10):
            raise InvalidInput("Give a whole number.")
        return int(text)
    if name in SPANS:
        if (seconds := read_duration(text[:64])) is None:
            raise InvalidInput("Write it like 90s, 30m, 1h30m or 7d.")
        return seconds
    return _items(text) if name in LISTS else text


def _amounts(text: str) -> dict[str, str]:
    pairs = [[part.strip() for part in item.split("=")] for item in _items(text)]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InvalidInput("Write it like gpu=8, a100=4, memory=512Gi.")
    return dict(pairs)


def _items(text: str) -> list[str]:
    return [item for part in text.replace(";", ",").split(",") if (item := part.strip())]
