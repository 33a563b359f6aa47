"""What a step in a job's progress is worth telling its owner. Pure."""

from collections.abc import Iterator
from typing import NamedTuple

from drover.model.notices import Occasion
from drover.model.progress import Cause, Progress, State
from drover.model.reasons import Code

_TAKEN_AWAY = (Cause.PREEMPTED, Cause.EVICTED)


class News(NamedTuple):
    occasion: Occasion
    reason: str
    message: str


def news_of(before: Progress, after: Progress) -> Iterator[News]:
    if before.state.ended:
        return
    if after.state.ended:
        yield News(Occasion.END if after.state is State.SUCCEEDED else Occasion.FAILURE, after.reason, after.message)
        return
    if after.incidents > before.incidents and (failure := after.first_failure):
        yield News(
            Occasion.PREEMPTION if failure.cause in _TAKEN_AWAY else Occasion.RESTART, failure.cause, failure.message
        )
    if after.attempt.running_since and not before.attempt.running_since and not _is_retry(after):
        yield News(Occasion.START, "", after.message)
    if after.state is State.STALLED and before.state is not State.STALLED:
        yield News(Occasion.STALL, after.reason, after.message)
    if after.state.runs and after.reason == Code.MAINTENANCE and after.message != before.message:
        yield News(Occasion.DRAIN, after.reason, after.message)


def _is_retry(progress: Progress) -> bool:
    """Those may follow one another for ever."""
    failure = progress.first_failure
    return failure is not None and failure.attempt == progress.attempt.number - 1 and failure.cause.is_own
