"""Short names for NVIDIA's products: `Tesla V100-SXM2-32GB` is `v100-32g`."""

import math
import re

_BRANDS = {"nvidia", "tesla", "geforce", "quadro"}
_DATACENTRE_CHIP = re.compile(r"(k[0-9]+)[a-z]?|([a-z]{1,2}[0-9]+[a-z]?)")  # A K40m and a K40c are one model.
_SOLD_IN_SEVERAL_SIZES = {"p100", "v100", "a100", "a800"}


def model_name(product: str, memory_mib: int) -> str:
    words = [word for word in re.findall(r"[a-z0-9]+", product.lower()) if word not in _BRANDS]
    match = _DATACENTRE_CHIP.fullmatch(words[0]) if words else None
    if match is None:
        return "-".join(words) or "unknown"
    chip = match[1] or match[2]
    return f"{chip}-{round(memory_mib / 4096) * 4}g" if chip in _SOLD_IN_SEVERAL_SIZES else chip


def slice_profile(compute_sevenths: int, sevenths: int, memory_mib: int, chip_mib: int) -> str:
    """Such as `1g.10gb`, or `1c.3g.40gb`. A slice has whole eighths of its chip's memory, less what is reserved."""
    gigabytes = round(math.ceil(8 * memory_mib / chip_mib) / 8 * math.ceil(chip_mib / 1024))
    return f"{compute_sevenths}c." * (compute_sevenths != sevenths) + f"{sevenths}g.{gigabytes}gb"
