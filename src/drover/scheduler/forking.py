"""Runs a function in a copy of this process: it sees all state as it is now, can spoil none, and holds nobody up."""

import asyncio
import gc
import os
import signal
import traceback
import warnings
from collections.abc import Callable
from typing import NoReturn

from drover.logs import Logger

_RAISED = 2

log = Logger(__name__)


async def in_a_copy(work: Callable[[], bytes], *, seconds: int) -> bytes | None:
    """None if it failed, or took longer."""
    reading, writing = os.pipe()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # About threads: the copy takes no lock that they hold.
            child = os.fork()
    except OSError:
        os.close(reading)
        os.close(writing)
        return None
    if not child:
        _serve(work, writing, seconds)
    os.close(writing)
    return await asyncio.to_thread(_collect, child, reading)


def _serve(work: Callable[[], bytes], writing: int, seconds: int) -> NoReturn:
    status = 1
    try:
        gc.disable()  # A collection would touch, and so copy, every page.
        signal.set_wakeup_fd(-1)
        for each in (signal.SIGALRM, signal.SIGTERM, signal.SIGINT):
            signal.signal(each, signal.SIG_DFL)
        signal.alarm(seconds)
        with open(writing, "wb") as pipe:
            try:
                data, outcome = work(), 0
            except Exception:
                data, outcome = traceback.format_exc().encode(), _RAISED  # To log here would take a lock.
            pipe.write(data)
        status = outcome
    finally:
        os._exit(status)


def _collect(child: int, reading: int) -> bytes | None:
    with open(reading, "rb") as pipe:
        data = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == _RAISED:
        log.error("a copy of the process failed", error=data.decode())
    return None if status else data
