"""Several writes as one change: all are made, or those that were are taken back."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from drover.errors import DroverError


class Step(NamedTuple):
    words: str  # Such as "create queue vision".
    do: Callable[[], Awaitable[object]]
    undo: Callable[[], Awaitable[object]] | None = None


async def carry_out(steps: Sequence[Step]) -> None:
    done: list[Step] = []
    try:
        for step in steps:
            await step.do()
            done.append(step)
    except DroverError as error:
        left = await _take_back(done)
        state = f"This stays done: {'; '.join(left)}. Repeat the command to finish." if left else "Nothing is changed."
        error.message, error.hint = f"Cannot {step.words}: {error.message}", f"{error.hint} {state}".strip()
        raise
    except BaseException:
        await _take_back(done)
        raise


async def _take_back(done: Sequence[Step]) -> list[str]:
    """Returns the words of those that stay."""
    left = list(done)
    for step in reversed(done):
        with contextlib.suppress(DroverError):
            if step.undo:
                await step.undo()
                left.remove(step)
    return [step.words for step in left]
