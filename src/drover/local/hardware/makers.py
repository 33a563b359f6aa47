"""The vendors whose cards can be simulated."""

from drover.local.hardware import ascend, nvidia
from drover.local.hardware.fitting import Maker

_MAKERS: tuple[Maker, ...] = (nvidia, ascend)

MAKER_OF = {model: maker for maker in _MAKERS for model in maker.MODELS}
USUAL_CARDS = dict.fromkeys(ascend.MODELS, 8) | {"ascend910a3": 16}
"""For a model that comes only as a whole server. Any other has one card unless told."""
