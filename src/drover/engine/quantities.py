"""Quotas and times as a person would write them."""

from datetime import UTC, datetime

from drover.engine.tariff import Tariff
from drover.engine.wording import asked, offered
from drover.model.nodes import CPU
from drover.model.queues import MODEL_PREFIX
from drover.model.words import counted, in_time_units


def amount(tariff: Tariff, key: str, thousandths: int) -> str:
    """`8 a100 cards`, `0.5 cards (nvidia.com/gpu)`, `4 GiB of memory`"""
    if not tariff.counts_cards(key):
        return asked(key, _whole(key, thousandths))
    noun = "card" if thousandths == 1000 else "cards"
    if key.startswith(MODEL_PREFIX):
        return f"{cards(thousandths)} {key.removeprefix(MODEL_PREFIX)} {noun}"
    return f"{cards(thousandths)} {noun} ({key})"


def figure(tariff: Tariff, key: str, thousandths: int) -> str:
    return cards(thousandths) if tariff.counts_cards(key) else offered(key, _whole(key, thousandths))


def cards(thousandths: int) -> str:
    return offered(CPU, thousandths)


def span(seconds: float) -> str:
    """`1h30m`"""
    return in_time_units(seconds) or counted(0, "second")


def moment(seconds: float) -> str:
    """Rounded down to the minute, so that a sentence which holds it stays the same for a while."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _whole(key: str, thousandths: int) -> int:
    return thousandths if key == CPU else thousandths // 1000
