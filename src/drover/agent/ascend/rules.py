"""How grave each fault code is, and when it grows graver. Huawei's ConfigMaps override the defaults."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from drover.agent.ascend import codes
from drover.errors import InvalidInput
from drover.model.faults import Level

NOT_HANDLED = "NotHandleFault"
PRE_SEPARATE = "PreSeparateNPU"
SEPARATE = "SeparateNPU"
ISOLATED = "ManuallySeparateNPU"
CHIP_LEVELS = {
    NOT_HANDLED: Level.NOTICE,
    "SubHealthFault": Level.DEGRADED,
    "RestartRequest": Level.RESTART,
    "RestartBusiness": Level.RESTART,
    "FreeRestartNPU": Level.DRAIN,
    "RestartNPU": Level.FATAL,
    PRE_SEPARATE: Level.DRAIN,
    SEPARATE: Level.FATAL,
    ISOLATED: Level.FATAL,
}
"""Huawei's levels in its own order, from the mildest, each with Drover's."""
NODE_LEVELS = {NOT_HANDLED: Level.NOTICE, "PreSeparateFault": Level.DRAIN, "SeparateFault": Level.FATAL}

LINK_DOWN = 0x81078603
CODES_FILE, CUSTOMIZATION_FILE, NODE_FILE = "faultCode.json", "faultCustomization.json", "NodeDConfiguration.json"
_DAY = timedelta(days=1)

T = TypeVar("T")


class Frequency(NamedTuple):
    times: int
    window: timedelta
    level: str = ISOLATED
    release: timedelta | None = None  # After this long without another.


class Duration(NamedTuple):
    timeout: timedelta  # Until then the fault is only shown.
    recovery: timedelta
    level: str


@dataclass(frozen=True)
class Rules:
    """Each by fault code."""

    levels: Mapping[int, str]
    frequencies: Mapping[int, Frequency]
    durations: Mapping[int, Duration]
    node_levels: Mapping[int, str]


def _by_code(tables: Mapping[str, Iterable[int]], order: Iterable[str]) -> dict[int, str]:
    """A code that is in two tables has the graver level."""
    return {code: level for level in order for code in tables.get(level, ())}


DEFAULT_RULES = Rules(
    levels=_by_code({level: codes.expand(table) for level, table in codes.CHIP.items()}, CHIP_LEVELS),
    frequencies=dict.fromkeys(codes.expand(codes.TWICE_IS_TOO_OFTEN), Frequency(2, _DAY))
    | {0x80E18005: Frequency(3, _DAY), LINK_DOWN: Frequency(5, _DAY, release=2 * _DAY)},
    durations={LINK_DOWN: Duration(timedelta(seconds=20), timedelta(seconds=60), PRE_SEPARATE)},
    node_levels=_by_code({level: codes.expand(table) for level, table in codes.NODE.items()}, NODE_LEVELS),
)

_Seconds = Annotated[int, Meta(ge=0, le=2**32)]


class _Rule(Struct, rename="pascal"):
    event_id: list[str]
    fault_handling: str


class _Frequency(_Rule):
    times: Annotated[int, Meta(ge=1)]
    time_window: _Seconds
    release_time_window: _Seconds = 0


class _Duration(_Rule):
    fault_timeout: _Seconds
    recover_timeout: _Seconds


class _Customization(Struct, rename="pascal", forbid_unknown_fields=True):
    grace_tolerance: Any = None  # It times the resetting of chips, which Drover leaves to administrators.
    fault_frequency: list[_Frequency] | None = None
    fault_duration: list[_Duration] | None = None


class _NodeTables(Struct, rename="pascal"):
    fault_type_code: dict[str, list[str]]


def overridden(rules: Rules, file: str, content: str | None) -> Rules:
    """With the part that one of Huawei's files governs read anew. With no content, that part is the default."""
    try:
        if file == CODES_FILE:
            tables = _decode(content, dict[str, list[str]]) if content else {}
            return replace(rules, levels={**DEFAULT_RULES.levels, **_levels(tables, [*CHIP_LEVELS][:-1])})
        if file == NODE_FILE:
            tables = _decode(content, _NodeTables).fault_type_code if content else {}
            return replace(rules, node_levels={**DEFAULT_RULES.node_levels, **_levels(tables, [*NODE_LEVELS])})
        given = _decode(content, _Customization) if content else _Customization()
        return replace(
            rules, frequencies=_frequencies(given.fault_frequency), durations=_durations(given.fault_duration)
        )
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        why = "It is nested too deeply" if isinstance(error, RecursionError) else str(error)[:300]
        raise InvalidInput(f"{file} is not used: {why}.", "Mend it. Until then, its last good rules hold.") from None


def _decode(content: str, into: type[T]) -> T:
    return msgspec.json.decode(content.lstrip("\ufeff"), type=into)


def _levels(tables: Mapping[str, list[str]], order: list[str]) -> dict[int, str]:
    by_level: dict[str, list[int]] = {}
    for key, listed in tables.items():
        level = _level(re.sub(r"(?i)(network)?codes$", "", key), order)
        by_level.setdefault(level, []).extend(map(_code, listed))
    return _by_code(by_level, order)


def _frequencies(given: list[_Frequency] | None) -> Mapping[int, Frequency]:
    if given is None:
        return DEFAULT_RULES.frequencies
    return {
        _code(code): Frequency(
            rule.times,
            timedelta(seconds=rule.time_window),
            _level(rule.fault_handling, CHIP_LEVELS),
            timedelta(seconds=rule.release_time_window) or None,
        )
        for rule in reversed(given)  # Of two rules for one code, the first holds.
        for code in rule.event_id
    }


def _durations(given: list[_Duration] | None) -> Mapping[int, Duration]:
    if given is None:
        return DEFAULT_RULES.durations
    return {
        _code(code): Duration(
            timedelta(seconds=rule.fault_timeout),
            timedelta(seconds=rule.recover_timeout),
            _level(rule.fault_handling, [*CHIP_LEVELS][:-1]),
        )
        for rule in reversed(given)
        for code in rule.event_id
    }


def _level(name: str, known: Iterable[str]) -> str:
    by_name = {level.lower(): level for level in known}
    if name.strip().lower() not in by_name:
        raise ValueError(f"{name[:40]!r} is none of the levels {', '.join(by_name.values())}")
    return by_name[name.strip().lower()]


def _code(text: str) -> int:
    if not re.fullmatch(r"\s*(0[xX])?[0-9A-Fa-f]{1,16}\s*", text):
        raise ValueError(f"{text[:40]!r} is not a hexadecimal fault code")
    return int(text, 16)
