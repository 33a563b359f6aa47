import asyncio
import time


def until(condition, *, timeout=120, what=None):
    """Call `condition` until it returns something true, and return that.

    An AssertionError inside it counts as "not yet", and is shown if time runs out.
    """
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        last, began = None, time.monotonic()
        try:
            if result := condition():
                return result
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or condition.__qualname__}") from last
        # A costly look, such as a run of kubectl, must not take the cores from what it waits for.
        time.sleep(min(max(pause, 3 * (time.monotonic() - began)), 1))
        pause = min(pause * 1.5, 0.25)


async def soon(condition):
    """For a condition that another task of this event loop brings about."""
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)
