"""Gangs whose turn broke a scheduling cycle, or never ended. They are set aside, so that the others are served."""

import asyncio
import contextlib
import signal
import time
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType

from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.gangs import Gang
from drover.logs import Logger
from drover.model.gangs import GangKey
from drover.model.reasons import Code, Reason

ASIDE_SECONDS = 600.0
TURN_SECONDS = 10.0  # Of CPU. A turn is stopped when it is seen twice, this far apart.
MOST_OF_A_NAMESPACE = 3  # Each costs everybody a fresh list of the cluster.

_REMEDY = "It is tried again within 10 minutes. Ask an administrator to report the error in the scheduler's log."
_OWN = Reason(Code.UNSUPPORTED, "The scheduler failed while it worked on this gang, and has set it aside.", _REMEDY)
_SHARED = Reason(
    Code.UNSUPPORTED, "The scheduler failed on several gangs of this namespace, and has set all of them aside.", _REMEDY
)

log = Logger(__name__)


class Culprits:
    """It outlives a Scheduler: a broken cycle leaves the engine's state half changed, so that is built anew."""

    def __init__(self) -> None:
        self._until: dict[GangKey, float] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Around a cycle, in the main thread."""
        seen: GangKey | None = None

        def look(_: int, frame: FrameType | None) -> None:
            nonlocal seen
            before, seen = seen, _whose_turn(reversed([each for each, _ in traceback.walk_stack(frame)]))
            if seen is not None and seen == before:
                raise TimeoutError(f"the turn of {seen} has taken more than {TURN_SECONDS:g} s")

        signal.signal(signal.SIGVTALRM, look)
        signal.setitimer(signal.ITIMER_VIRTUAL, TURN_SECONDS, TURN_SECONDS)
        try:
            yield
        except Exception as error:
            if key := _whose_turn(frame for frame, _ in traceback.walk_tb(error.__traceback__)):
                log.warning("setting a gang aside", gang=key, seconds=ASIDE_SECONDS)
                self._until[key] = time.monotonic() + ASIDE_SECONDS
            raise
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def keep_aside(self, cluster: Cluster, changed: Iterable[GangKey], on_return: asyncio.Event) -> None:
        """Call before each cycle, with the gangs that have changed since the last."""
        if not self._until:
            return
        now = time.monotonic()
        self._until = {key: until for key, until in self._until.items() if until > now}
        for key in changed:
            kin = [until for other, until in self._until.items() if other.namespace == key.namespace]
            if key not in self._until and len(kin) < MOST_OF_A_NAMESPACE:
                continue
            reason, until = (_OWN, self._until[key]) if key in self._until else (_SHARED, min(kin))
            if reason not in cluster.pauses.get(key, ()):
                pause = contextlib.ExitStack()
                pause.callback(on_return.set)
                pause.enter_context(cluster.paused(key, reason))
                asyncio.get_running_loop().call_later(until - now, pause.close)


def _whose_turn(outermost_first: Iterable[FrameType]) -> GangKey | None:
    """The first gang that a function was given. Reading that from the stack costs a sound cycle nothing."""
    for frame in outermost_first:
        for name in frame.f_code.co_varnames[: frame.f_code.co_argcount]:
            if isinstance(given := frame.f_locals.get(name), Bid | Gang):
                return given.key
    return None
