"""The models in a `--gpu-type`, such as `baidu.com/gpu_k40_4,baidu.com/gpu_v100_8` or just `k40,v100`."""

import re

from drover.errors import InvalidInput
from drover.model.cards import plain_model

_WITH_COUNT = re.compile(r"(?:[a-z.]+/)?gpu_(.+?)(?:_[0-9]{1,2})?")  # The number is the server's count of cards.
_MODEL = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


def read_gpu_types(text: str) -> tuple[str, ...]:
    """For `Card.is_model`. With none, every model is meant."""
    models = []
    for item in filter(None, re.split(r"[\s,;]+", text.lower())):
        model = found[1] if (found := _WITH_COUNT.fullmatch(item)) else item
        if not _MODEL.fullmatch(model):
            raise InvalidInput(f"{item[:80]!r} is not a model of card.", "Write t4, v100-32g or baidu.com/gpu_v100_8.")
        models.append(plain_model(model))
    return tuple(dict.fromkeys(models))
