"""The SDK for code that is not async. Its event loop has a thread of its own, so it works in a notebook."""

import asyncio
import contextlib
import functools
import threading
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from drover.sdk.client import AsyncClient

P = ParamSpec("P")
T = TypeVar("T")

_UNWINDING_SECONDS = 120


def _waited(method: Callable[Concatenate[AsyncClient, P], Awaitable[T]]) -> Callable[Concatenate["Client", P], T]:
    def call(client: "Client", /, *args: P.args, **options: P.kwargs) -> T:
        return client._wait(method(client._async, *args, **options))

    functools.update_wrapper(call, method)
    return call


def _iterated(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate["Client", P], Iterator[T]]:
    def call(client: "Client", /, *args: P.args, **options: P.kwargs) -> Iterator[T]:
        items = method(client._async, *args, **options)  # If it is dropped half-way, its loop closes it.
        while (item := client._wait(anext(items, None))) is not None:
            yield item

    functools.update_wrapper(call, method)
    return call


def _entered(
    method: Callable[Concatenate[AsyncClient, P], contextlib.AbstractAsyncContextManager[T]],
) -> Callable[Concatenate["Client", P], contextlib.AbstractContextManager[T]]:
    @contextlib.contextmanager
    def call(client: "Client", /, *args: P.args, **options: P.kwargs) -> Iterator[T]:
        stack = contextlib.AsyncExitStack()
        try:
            yield client._wait(stack.enter_async_context(method(client._async, *args, **options)))
        finally:
            client._wait(stack.aclose())

    functools.update_wrapper(call, method)
    return call


class Client:
    """Acts with the rights of the kubeconfig's user. Its methods are those of `AsyncClient`."""

    def __init__(
        self, kubeconfig: str | Path | None = None, *, context: str | None = None, namespace: str | None = None
    ) -> None:
        self._async = AsyncClient(kubeconfig, context=context, namespace=namespace)
        self.namespace = self._async.namespace
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=_serve, args=(self._loop, self._async), name="drover", daemon=True)
        thread.start()
        self._stop = weakref.finalize(self, _stop, self._loop, thread)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also happens when the client is dropped."""
        self._stop()

    submit = _waited(AsyncClient.submit)
    resubmit = _waited(AsyncClient.resubmit)
    copy_of = _waited(AsyncClient.copy_of)
    check = _waited(AsyncClient.check)
    suspend = _waited(AsyncClient.suspend)
    resume = _waited(AsyncClient.resume)
    sweep = _waited(AsyncClient.sweep)
    delete_manifests = _waited(AsyncClient.delete_manifests)
    list = _waited(AsyncClient.list)
    get = _waited(AsyncClient.get)
    watch = _iterated(AsyncClient.watch)
    wait = _waited(AsyncClient.wait)
    logs = _iterated(AsyncClient.logs)
    delete = _waited(AsyncClient.delete)
    watch_list = _iterated(AsyncClient.watch_list)
    events = _waited(AsyncClient.events)
    wait_deleted = _waited(AsyncClient.wait_deleted)
    prune = _waited(AsyncClient.prune)
    exec = _waited(AsyncClient.exec)
    upload = _waited(AsyncClient.upload)
    download = _waited(AsyncClient.download)
    forward = _entered(AsyncClient.forward)
    tensorboard = _entered(AsyncClient.tensorboard)
    tensorboard_url = _waited(AsyncClient.tensorboard_url)
    jupyter = _entered(AsyncClient.jupyter)
    usage = _waited(AsyncClient.usage)
    card_hours = _waited(AsyncClient.card_hours)
    idle = _waited(AsyncClient.idle)
    data = _waited(AsyncClient.data)
    whoami = _waited(AsyncClient.whoami)
    names = _waited(AsyncClient.names)
    preview = _waited(AsyncClient.preview)
    why = _waited(AsyncClient.why)
    queues = _waited(AsyncClient.queues)
    queue = _waited(AsyncClient.queue)
    create_queue = _waited(AsyncClient.create_queue)
    set_queue = _waited(AsyncClient.set_queue)
    delete_queue = _waited(AsyncClient.delete_queue)
    link = _waited(AsyncClient.link)
    unlink = _waited(AsyncClient.unlink)
    teams = _waited(AsyncClient.teams)
    team = _waited(AsyncClient.team)
    add_team = _waited(AsyncClient.add_team)
    remove_from_team = _waited(AsyncClient.remove_from_team)
    delete_team = _waited(AsyncClient.delete_team)
    nodes = _waited(AsyncClient.nodes)
    faults = _waited(AsyncClient.faults)
    cordon_card = _waited(AsyncClient.cordon_card)
    uncordon_card = _waited(AsyncClient.uncordon_card)
    release = _waited(AsyncClient.release)
    drain = _waited(AsyncClient.drain)
    undrain = _waited(AsyncClient.undrain)
    drains = _waited(AsyncClient.drains)
    wait_drained = _waited(AsyncClient.wait_drained)

    def _wait(self, work: Awaitable[T]) -> T:
        busy = threading.Lock()
        future = asyncio.run_coroutine_threadsafe(_holding(busy, work), self._loop)
        try:
            return future.result()
        finally:
            # After an interrupt the work must not go on behind the user's back, but it may have steps to take back.
            if future.cancel():
                busy.acquire(timeout=_UNWINDING_SECONDS)


async def _holding(lock: threading.Lock, work: Awaitable[T]) -> T:
    if not lock.acquire(blocking=False):
        raise asyncio.CancelledError  # The interrupt came before the work began.
    try:
        return await work
    finally:
        lock.release()


def _serve(loop: asyncio.AbstractEventLoop, client: AsyncClient) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
        runner.run(loop.shutdown_asyncgens())
        runner.run(client.close())


def _stop(loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    loop.call_soon_threadsafe(loop.stop)
    if thread is not threading.current_thread():
        thread.join()
