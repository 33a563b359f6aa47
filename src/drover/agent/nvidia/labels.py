"""The labels that NVIDIA's feature discovery would give the node, which manifests select on."""

import re
from collections import Counter
from collections.abc import Sequence

from drover.agent.nvidia.chips import MIG_PREFIX, Chip

_FAMILIES = {  # By the first compute capability of each.
    (3, 0): "kepler",
    (5, 0): "maxwell",
    (6, 0): "pascal",
    (7, 0): "volta",
    (7, 5): "turing",
    (8, 0): "ampere",
    (8, 9): "ada-lovelace",
    (9, 0): "hopper",
    (10, 0): "blackwell",
}


def node_labels(chips: Sequence[Chip], driver: str, cuda: int, machine: str) -> dict[str, str]:
    """A node with several models is labelled for the one that it has most of."""
    if not chips:
        return {}
    ((product, count),) = Counter(chip.whole.product for chip in chips).most_common(1)
    chip = next(chip for chip in chips if chip.whole.product == product)
    major, minor, revision = [*driver.split("."), "", ""][:3]
    cuda_major, cuda_minor = cuda // 1000, cuda % 1000 // 10
    labels: dict[str, object] = {
        "gpu.product": product,
        "gpu.count": count,
        "gpu.memory": chip.whole.memory_mib,
        "gpu.family": _FAMILIES.get(max((first for first in _FAMILIES if first <= chip.capability), default=(0, 0))),
        "gpu.compute.major": chip.capability[0],
        "gpu.compute.minor": chip.capability[1],
        "gpu.machine": machine or "unknown",
        "gpu.replicas": 1,  # These two are about `nvidia.com/gpu`, which always counts real cards.
        "gpu.sharing-strategy": "none",
        "mig.capable": "true" if any(chip.can_be_sliced for chip in chips) else "false",
        "mig.strategy": "mixed",
        "cuda.driver-version.full": driver,
        "cuda.driver-version.major": major,
        "cuda.driver-version.minor": minor,
        "cuda.driver-version.revision": revision,
        "cuda.runtime-version.full": f"{cuda_major}.{cuda_minor}",
        "cuda.runtime-version.major": cuda_major,
        "cuda.runtime-version.minor": cuda_minor,
        # Their older names.
        "cuda.driver.major": major,
        "cuda.driver.minor": minor,
        "cuda.driver.rev": revision,
        "cuda.runtime.major": cuda_major,
        "cuda.runtime.minor": cuda_minor,
    }
    slices = [part.card for chip in chips for part in chip.parts if part.instances]
    for card in slices:
        name = f"mig-{card.resource.removeprefix(MIG_PREFIX)}"
        labels[f"{name}.count"] = sum(other.resource == card.resource for other in slices)
        labels[f"{name}.memory"] = card.memory_mib
        labels[f"{name}.product"] = card.product
    return {f"nvidia.com/{name}": _label_value(str(value)) for name, value in labels.items() if value is not None}


def _label_value(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "", "-".join(text.split()))[:63].strip("_.-")
