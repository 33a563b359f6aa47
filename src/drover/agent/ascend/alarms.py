"""The server's own faults, as Huawei's management controller lists them over IPMI."""

import re
import struct
from typing import NamedTuple

from drover.agent.ascend.programs import Run
from drover.agent.vendor import DriverError

_ASK = bytes.fromhex("3094DB07004000")  # Then the number of the first alarm wanted, and the tail.
_TAIL = bytes.fromhex("0EFF")
_HEAD = struct.Struct("<3xHBx")  # After the maker's ID: how many there are, and how many follow.
_ALARM = struct.Struct("<I5xBB4x")
_MOST_ALARMS = 500
_PARTS = {
    0x00: "CPU",
    0x01: "Memory",
    0x02: "Disk",
    0x03: "PSU",
    0x04: "Fan",
    0x05: "Disk BP",
    0x06: "RAID Card",
    0x08: "PCIe Card",
    0x0D: "NIC",
    0x0F: "PCIe Riser",
    0x10: "Mainboard",
    0x12: "Chassis",
    0x1A: "BMC",
    0x24: "CPU Board",
    0x28: "Cable",
    0x29: "Port",
    0x2C: "System",
    0x56: "NPU",
}


class Alarm(NamedTuple):
    part: str
    number: int
    code: int


async def read_alarms(run: Run) -> list[Alarm]:
    alarms: list[Alarm] = []
    while True:
        request = _ASK + len(alarms).to_bytes(2, "little") + _TAIL
        total, more = _parse(await run(["ipmitool", "raw", *(f"{byte:#04x}" for byte in request)]))
        alarms += more
        if not more or len(alarms) >= min(total, _MOST_ALARMS):
            return sorted(set(alarms))


def _parse(output: str) -> tuple[int, list[Alarm]]:
    lines = (line for line in output.splitlines() if re.fullmatch(r"(\s*[0-9a-fA-F]{2})+\s*", line))
    answer = bytes.fromhex("".join(lines))
    try:
        total, _ = _HEAD.unpack_from(answer)
        fields = _ALARM.iter_unpack(answer[_HEAD.size :])
    except struct.error:
        raise DriverError(f"The management controller's list of alarms is not Huawei's: {output[:60]!r}") from None
    return total, [Alarm(_PARTS.get(part, "UNKNOWN"), number, code) for code, part, number in fields]
