"""What only hccn_tool tells of a chip's network port."""

import re
from typing import NamedTuple

from drover.agent.ascend.programs import Run
from drover.agent.vendor import DriverError


class Port(NamedTuple):
    """None stands for a question that got no answer."""

    up: bool | None = None
    received: float | None = None  # MB/s.
    sent: float | None = None


async def read_port(run: Run, tool: str, physical: int) -> Port:
    answers: dict[str, str] = {}
    for question in ("-link", "-bandwidth"):
        try:
            answers |= fields(await run([tool, "-i", str(physical), question, "-g"]))
        except DriverError:
            continue  # Its metric is then left out, or says that the query failed.
    up = {"UP": True, "DOWN": False}.get(answers.get("link status", ""))
    return Port(up, _rate(answers.get("bandwidth rx", "")), _rate(answers.get("bandwidth tx", "")))


def fields(output: str) -> dict[str, str]:
    """The `key : value` lines that Huawei's tools print, with keys in lower case."""
    pairs = (line.partition(":") for line in output.splitlines())
    return {key.strip().lower(): value.strip() for key, colon, value in pairs if colon}


def _rate(text: str) -> float | None:
    number = re.match(r"[0-9]+(\.[0-9]+)?", text)
    return float(number[0]) if number else None
