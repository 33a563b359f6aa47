"""The shapes of the pods with cards that have arrived, the recent ones counting most."""

from collections.abc import Mapping
from heapq import nlargest

from drover.model.pods import Shape

FIRST_LESSON = 64  # Fewer pods say too little.
_LONGEST_STEP = 1024
_TURNOVER = 8  # Kept nodes are chosen anew by the time that one card in so many may have changed hands.
_HALF_LIFE = 8192  # In pods.
_MOST_SHAPES = 512


class Mix:
    """It changes in rare steps, since each one outdates every cached score."""

    def __init__(self) -> None:
        self.counts: Mapping[Shape, float] = {}
        """Empty until the first step, and a new mapping after each."""
        self._news: dict[Shape, int] = {}
        self._seen = self._stepped = 0
        self._due = FIRST_LESSON

    def note(self, shape: Shape) -> bool:
        """Returns whether a step is due."""
        self._news[shape] = self._news.get(shape, 0) + 1
        self._seen += 1
        return self._seen >= self._due

    def step(self, cards: int) -> None:
        """The steps grow with what has been seen, as far as the number of `cards` in the cluster allows."""
        fading = 0.5 ** ((self._seen - self._stepped) / _HALF_LIFE)
        counts = {shape: count * fading for shape, count in self.counts.items()}
        for shape, count in self._news.items():
            counts[shape] = counts.get(shape, 0) + count
        self.counts = {shape: counts[shape] for shape in nlargest(_MOST_SHAPES, counts, key=counts.__getitem__)}
        self._news, self._stepped = {}, self._seen
        self._due = self._seen + max(FIRST_LESSON, min(self._seen, cards // _TURNOVER, _LONGEST_STEP))
