"""Keeps a server's memory at what it uses, rather than at the most that it ever used."""

import asyncio
import ctypes
import gc
import sys
from typing import NoReturn

_TIDY_SECONDS = 60


async def keep_tidy() -> NoReturn:
    while True:
        await asyncio.sleep(_TIDY_SECONDS)
        tidy()


def tidy() -> None:
    # Under the scheduler's high threshold, young garbage could wait an hour. A full collection would be a stall.
    gc.collect(generation=1)
    # Each TLS connection has a buffer of 256 KiB, and glibc keeps what a burst of them leaves behind.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
