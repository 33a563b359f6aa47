"""The vendors whose cards can be simulated."""

from drover.local.hardware import nvidia
from drover.local.hardware.fitting import Maker

_MAKERS: tuple[Maker, ...] = (nvidia,)

MAKER_OF = {model: maker for maker in _MAKERS for model in maker.MODELS}
