"""What `--node MODEL[:CARDS]` means."""

import re

from msgspec import Struct

from drover.errors import InvalidInput
from drover.local.hardware import nvidia
from drover.local.hardware.makers import MAKER_OF, USUAL_CARDS
from drover.objects.spellings import NVIDIA_GPU

CPU = "cpu"
HOST = "host"
MOST_CARDS = 16

_CPU_SERVER = (64, 256)
_CHOICES = f"The models are {', '.join((*MAKER_OF, CPU, HOST))}."


class NodeSpec(Struct, frozen=True):
    model: str
    cards: int

    @property
    def cpus(self) -> int | None:
        """None for a node that reports this machine's own."""
        return self._server[0]

    @property
    def memory_gib(self) -> int | None:
        return self._server[1]

    @property
    def resources(self) -> dict[str, int]:
        """What the Node shows once its agent is serving."""
        if self.model in MAKER_OF:
            return MAKER_OF[self.model].resources(self.model, self.cards)
        return {NVIDIA_GPU: self.cards} if self.cards else {}

    @property
    def _server(self) -> tuple[int, int] | tuple[None, None]:
        if self.model == HOST:
            return None, None
        return _CPU_SERVER if self.model == CPU else MAKER_OF[self.model].MODELS[self.model].server

    def __str__(self) -> str:
        return self.model if self.model in (CPU, HOST) else f"{self.model}:{self.cards}"


def parse_node(text: str) -> NodeSpec:
    """`v100-32g:4`; a model alone means one card, or a whole server of Ascend chips."""
    model, colon, count = text.strip().lower().partition(":")
    where = f"--node {text[:64]!r}"
    if model in (CPU, HOST):
        if colon:
            raise InvalidInput(f"{where}: a {model} node takes no count of cards.", f"Write --node {model}.")
        return NodeSpec(model, nvidia.count_real_cards() if model == HOST else 0)
    if model not in MAKER_OF:
        raise InvalidInput(f"{where}: there is no such model.", _CHOICES)
    if not colon:
        return NodeSpec(model, USUAL_CARDS.get(model, 1))
    if not re.fullmatch(r"[0-9]{1,3}", count) or not 1 <= int(count) <= MOST_CARDS:
        raise InvalidInput(
            f"{where}: a node has from 1 to {MOST_CARDS} cards.",
            f"Write for example --node {model}:8, or --node {CPU} for none.",
        )
    return NodeSpec(model, int(count))
