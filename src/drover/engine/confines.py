"""Limits on where the pods of one gang may go, which hold only while that gang has its turn."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from drover.engine.eligibility import Mask


@dataclass(frozen=True, slots=True)
class Confines:
    members: NDArray[np.intp]  # On each node, the gang's pods that hold cards. The NodeTable keeps it up.
    for_all: Mask
    for_cards: Mask  # For pods that ask for cards.
    fragments_only: bool = False

    def narrowed(self, within: Mask, *, cardless_too: bool) -> "Confines":
        for_all = self.for_all & within if cardless_too else self.for_all
        return replace(self, for_all=for_all, for_cards=self.for_cards & within)
