"""A set of Linux namespaces, held by a thread.

Mount, network and hostname namespaces belong to a thread, and a process inherits those of the thread that
starts it. So one supervisor works inside every node with no helper process and no `nsenter`.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")


class Namespaces:
    """Begins in the creator's namespaces. A function that it runs may leave them for new ones."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix=name)
        self._thread.submit(int).result()  # starts the thread now, before the creator moves on

    async def run(self, function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
        return await asyncio.wrap_future(self._thread.submit(function, *arguments))

    def close(self) -> None:
        """Let the thread end. The namespaces go with the last process in them."""
        self._thread.shutdown(wait=False)
