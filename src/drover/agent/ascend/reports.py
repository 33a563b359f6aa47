"""The contents of the device and node ConfigMaps, in Huawei's format. No I/O."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from drover.agent.ascend.alarms import Alarm
from drover.agent.ascend.chips import SuperPod
from drover.agent.ascend.faults import REPEATED
from drover.agent.ascend.marks import UNSUPPORTED
from drover.agent.ascend.rules import CHIP_LEVELS, ISOLATED, NODE_LEVELS, NOT_HANDLED, PRE_SEPARATE, SEPARATE
from drover.agent.vendor import View
from drover.model.cards import card_ids, vendors_name
from drover.model.faults import Fault, Level, Scope
from drover.objects.meta import Json

DEVICES_KEY, NODE_KEY = "DeviceInfoCfg", "NodeInfo"
_DROPPED = "40F84E00"
_NODE_STATES = dict(zip(NODE_LEVELS, ("Healthy", "PreSeparate", "UnHealthy"), strict=True))
_FAULT_TYPES = {Scope.NETWORK: "CardNetworkUnhealthy", Scope.CARD: "CardUnhealthy"}
_FOR_DROVERS_OWN = {Level.DRAIN: PRE_SEPARATE, Level.FATAL: SEPARATE}  # A cordon, for one.


def device_list(view: View) -> dict[str, str]:
    held = {card for _, assignment in view.holders for card in card_ids(assignment)}
    # A chip that is only being drained counts as healthy for as long as its job stays.
    unhealthy = {f.card for f in view.faults if f.withholds and (f.level is Level.FATAL or f.card not in held)}
    cut_off = {fault.card for fault in view.faults if fault.scope is Scope.NETWORK and fault.level.withholds}
    lists: dict[str, str] = {}
    for resource in {card.resource for card in view.cards}:
        ids = [card.id for card in view.cards if card.resource == resource]
        lists |= {
            resource: ",".join(vendors_name(each) for each in ids if each not in held and each not in unhealthy),
            f"{resource}-Unhealthy": ",".join(vendors_name(each) for each in ids if each in unhealthy),
            f"{resource}-NetworkUnhealthy": ",".join(vendors_name(each) for each in ids if each in cut_off),
            f"{resource}-Recovering": "",  # Drover resets no chip.
            f"{resource}-Fault": _compact([entry for each in ids for entry in _fault_entries(each, view.faults)]),
        }
    return dict(sorted(lists.items()))


def isolated(faults: Iterable[Fault]) -> set[str]:
    return {vendors_name(fault.card) for fault in faults if fault.vendor_level == ISOLATED}


def device_report(devices: Mapping[str, str], seconds: int, super_pod: SuperPod | None) -> str:
    info = {"DeviceList": devices, "UpdateTime": seconds}
    number, server = (super_pod.number, super_pod.server) if super_pod else (UNSUPPORTED, UNSUPPORTED)
    return _compact({"DeviceInfo": info, "SuperPodID": number, "ServerIndex": server, "CheckCode": _check_code(info)})


def node_report(alarms: Sequence[Alarm], levels: Mapping[int, str]) -> str:
    def worst(some: Iterable[Alarm]) -> str:
        return max((levels.get(each.code, NOT_HANDLED) for each in some), key=[*NODE_LEVELS].index, default=NOT_HANDLED)

    parts = {part: list(group) for part, group in groupby(sorted(alarms), lambda alarm: (alarm.part, alarm.number))}
    faulty = [
        {"DeviceType": part, "DeviceId": number, "FaultCode": [f"{a.code:08X}" for a in own], "FaultLevel": worst(own)}
        for (part, number), own in parts.items()
    ]
    info = {"FaultDevList": faulty, "NodeStatus": _NODE_STATES[worst(alarms)]}
    return _compact({NODE_KEY: info, "CheckCode": _check_code(info)})


def _fault_entries(card: str, faults: Sequence[Fault]) -> Iterator[Json]:
    for scope, kind in _FAULT_TYPES.items():
        own = sorted((f for f in faults if f.card == card and f.scope is scope), key=_gravity)
        if not own:
            continue
        by_code = {code: fault for fault in own if (code := _huaweis_code(fault))}
        level = _huaweis_level(own[-1])
        yield {
            "fault_type": kind,
            "npu_name": vendors_name(card),
            "large_model_fault_level": level,
            "fault_level": level,
            "fault_handling": level,
            "fault_code": ",".join(sorted(by_code, reverse=True)),
            "fault_time_and_level_map": {
                code: {"fault_time": round(fault.since.timestamp() * 1000), "fault_level": _huaweis_level(fault)}
                for code, fault in sorted(by_code.items())
            },
        }


def _huaweis_code(fault: Fault) -> str:
    """Readers parse it as a number, so a fault that has none, such as a cordon, shows only in the level."""
    code = _DROPPED if fault.code == "Lost" else fault.code.removeprefix(REPEATED)
    return code if re.fullmatch(r"[0-9A-F]{8,}", code) else ""


def _huaweis_level(fault: Fault) -> str:
    return fault.vendor_level or _FOR_DROVERS_OWN.get(fault.level, NOT_HANDLED)


def _gravity(fault: Fault) -> int:
    return [*CHIP_LEVELS].index(_huaweis_level(fault))


def _check_code(info: object) -> str:
    return hashlib.sha256(_compact(info).encode()).hexdigest()


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
