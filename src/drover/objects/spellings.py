"""Every resource name by which a container can ask for cards, and what each one means."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

NVIDIA_GPU = "nvidia.com/gpu"
CARD = "drover.dev/card"
CARD_MEMORY = "drover.dev/card-memory"
CARD_MEMORY_PERCENT = "drover.dev/card-memory-percent"
CARD_COMPUTE = "drover.dev/card-compute"

MODEL = "{model}"


class Part(Enum):
    COUNT = auto()
    MIB = auto()
    UNITS = auto()  # Of memory: GiB, unless the node's agent is set to MiB.
    PERCENT = auto()  # Of memory.
    COMPUTE = auto()


class Dialect(NamedTuple):
    """One product's names. All draw on the pool `nvidia.com/gpu`."""

    names: dict[Part, str]
    totals: bool = False  # Amounts are for all of a container's cards together, not for each.
    memory_optional: bool = False  # Compute alone comes with all of the card's memory.
    advertised: bool = True
    served: tuple[Part, ...] = (Part.COUNT,)  # By a device plugin, so that the agent hears of the container.


DROVER = Dialect(
    {Part.COUNT: CARD, Part.MIB: CARD_MEMORY, Part.PERCENT: CARD_MEMORY_PERCENT, Part.COMPUTE: CARD_COMPUTE}
)
HAMI = Dialect(
    {
        Part.COUNT: NVIDIA_GPU,
        Part.MIB: "nvidia.com/gpumem",
        Part.PERCENT: "nvidia.com/gpumem-percentage",
        Part.COMPUTE: "nvidia.com/gpucores",
    },
    memory_optional=True,
    advertised=False,
)
BAIDU = Dialect(
    {
        Part.COUNT: f"baidu.com/{MODEL}_cgpu",
        Part.UNITS: f"baidu.com/{MODEL}_cgpu_memory",
        Part.PERCENT: f"baidu.com/{MODEL}_cgpu_memory_percent",
        Part.COMPUTE: f"baidu.com/{MODEL}_cgpu_core",
    },
    totals=True,
    served=(Part.COUNT, Part.COMPUTE),
)
VOLCANO = Dialect(
    {
        Part.COUNT: "volcano.sh/vgpu-number",
        Part.MIB: "volcano.sh/vgpu-memory",
        Part.PERCENT: "volcano.sh/vgpu-memory-percentage",
        Part.COMPUTE: "volcano.sh/vgpu-cores",
    },
    memory_optional=True,
)
OLDER_VOLCANO = Dialect({Part.COUNT: "volcano.sh/gpu-number", Part.MIB: "volcano.sh/gpu-memory"})
ALIYUN = Dialect({Part.UNITS: "aliyun.com/gpu-mem"})
DIALECTS = (DROVER, HAMI, BAIDU, VOLCANO, OLDER_VOLCANO, ALIYUN)

CARD_COUNTS = ("baidu.com/gpu-count", "aliyun.com/gpu-count")
"""Nodes show these for tools to read. No container asks for them."""

_SLICED_CHIP = re.compile(r"huawei\.com/Ascend[0-9]+[A-Za-z0-9]*-[0-9]+c[a-z0-9.]*")
_POOL = re.compile(
    r"nvidia\.com/(gpu|mig-[0-9][a-z0-9.+-]*)|huawei\.com/(npu|Ascend[0-9]+[A-Za-z0-9]*(-(V|VPro|IPro))?)"
)
_PATTERNS = [
    (re.compile(re.escape(name).replace(re.escape(MODEL), "(?P<model>[A-Za-z0-9][A-Za-z0-9_.-]*)")), dialect, part)
    for dialect in DIALECTS
    for part, name in dialect.names.items()
]


class Spelling(NamedTuple):
    pool: str
    part: Part
    dialect: Dialect | None = None  # None for a pool that is only ever asked for by its own name.
    model: str = ""  # As the name has it.

    @property
    def served(self) -> bool:
        return self.dialect is None or self.part in self.dialect.served


@lru_cache(maxsize=1024)
def spelling(name: str) -> Spelling | None:
    """None for a resource that has nothing to do with cards."""
    for pattern, dialect, part in _PATTERNS:
        if match := pattern.fullmatch(name):
            return Spelling(NVIDIA_GPU, part, dialect, match.groupdict().get("model", ""))
    return Spelling(name, Part.COUNT) if is_pool(name) else None


@lru_cache(maxsize=1024)
def is_pool(name: str) -> bool:
    """Whether the resource counts whole cards, or slices, of one kind."""
    return bool(_POOL.fullmatch(name)) or is_single(name)


def is_single(name: str) -> bool:
    """Whether a container can have only one."""
    return bool(_SLICED_CHIP.fullmatch(name))


def is_listed(pool: str) -> bool:
    """Whether pods expect their cards' IDs in an annotation of the pool's name, to read through the downward API."""
    return pool.startswith("huawei.com/")


def is_advertised(name: str) -> bool:
    """The kubelet passes over a resource that its node does not advertise, and so must a scheduler."""
    found = spelling(name)
    return found is None or found.dialect is None or found.dialect.advertised or name == found.pool
