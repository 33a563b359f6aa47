"""Ascend's generations, told apart by the name and the board that the driver reports."""

import re
from enum import Enum

from drover.agent.vendor import DriverError

_A3_BOARDS = range(0xB0, 0xB5)


class Family(Enum):
    """Each has Drover's name for the model."""

    FIRST_910 = "ascend910"
    A2 = "ascend910b"
    A3 = "ascend910a3"
    INFERENCE_310P = "ascend310p"
    INFERENCE_310 = "ascend310"

    @property
    def kind(self) -> str:
        """As Huawei's resources, labels and device names have it."""
        return {Family.INFERENCE_310P: "Ascend310P", Family.INFERENCE_310: "Ascend310"}.get(self, "Ascend910")

    @property
    def trains(self) -> bool:
        """Such chips have HBM, and a network port each."""
        return self.kind == "Ascend910"


def family_of(name: str, board: int) -> Family:
    if name.startswith("310P"):
        return Family.INFERENCE_310P
    if name == "310":
        return Family.INFERENCE_310
    if board in _A3_BOARDS or name.startswith("Ascend910"):
        return Family.A3
    if re.match(r"(910B|A2G)[0-9]", name):  # A plain 910B is of the first generation.
        return Family.A2
    if name.startswith("910"):
        return Family.FIRST_910
    raise DriverError(f"Drover does not know the Ascend chip {name!r}, only 910, A2, A3, 310P and 310.")


def slice_suffix(template: str) -> str | None:
    """`vir04_3c_ndvpp` is `4c.3cpu.ndvpp`. None for a name that is no template's."""
    match = re.fullmatch(r"vir([0-9]{2})(?:_([0-9]+)c)?((?:_[a-z0-9]+)*)", template)
    if match is None:
        return None
    cpus = f".{match[2]}cpu" if match[2] else ""
    tail = re.sub(r"_m$", "_dvpp", re.sub(r"_nm$", "_ndvpp", match[3]))
    return f"{int(match[1])}c{cpus}{tail.replace('_', '.')}"
