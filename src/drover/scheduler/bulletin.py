"""Which reason is shown for each waiting gang. The engine's may change with every cycle; the shown one is calmer."""

from dataclasses import dataclass
from enum import Enum, auto

from drover.engine.line import REFRESH_SECONDS
from drover.model.gangs import GangKey
from drover.model.reasons import Code, Reason

SETTLE_SECONDS = 2.0


class News(Enum):
    NONE = auto()
    CODE = auto()
    NUMBERS = auto()


@dataclass(frozen=True, slots=True)
class _Dated:
    reason: Reason
    since: float


class Bulletin:
    def __init__(self) -> None:
        self._shown: dict[GangKey, _Dated] = {}
        self._settling: dict[GangKey, _Dated] = {}

    def shown(self, key: GangKey) -> Reason | None:
        return self._shown[key].reason if key in self._shown else None

    def offer(self, key: GangKey, reason: Reason | None, now: float) -> News | float:
        """Returns what changed in the shown reason, or in how many seconds to offer the gang's reason again."""
        if reason is not None and reason.code is Code.INCOMPLETE:
            # Every gang is incomplete while its pods are being created, which is not worth telling.
            if key not in self._settling or self._settling[key].reason != reason:
                self._settling[key] = _Dated(reason, now)
            if (wait := self._settling[key].since + SETTLE_SECONDS - now) > 0:
                return wait
        else:
            self._settling.pop(key, None)

        old = self._shown.get(key)
        if reason is None:
            return News.CODE if self._shown.pop(key, None) else News.NONE
        if old is not None and old.reason == reason:
            return News.NONE
        same_code = old is not None and old.reason.code is reason.code
        if old is not None and same_code and (wait := old.since + REFRESH_SECONDS - now) > 0:
            return wait
        self._shown[key] = _Dated(reason, now)
        return News.NUMBERS if same_code else News.CODE
