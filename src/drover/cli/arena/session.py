"""What arena's global flags do: choose the cluster, and say how much a command tells of its own work."""

import asyncio
import contextlib
import cProfile
import functools
import logging
import os
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import click

from drover.cli.arena.parsing import GLOBALS, LEVELS
from drover.cli.output import note, plain
from drover.errors import Forbidden, NotFound
from drover.kube.client import Client as KubeClient
from drover.kube.config import load_config
from drover.kube.transport import REQUESTS
from drover.objects.installation import USUAL_NAMESPACE
from drover.objects.meta import Named
from drover.objects.resources import DEPLOYMENTS
from drover.sdk import AsyncClient

_ARENAS_OWN = "arena-system"
_STARTED = time.monotonic()


def with_client(action: Callable[..., Awaitable[int | None]]) -> Callable[..., int | None]:
    """Makes a command of an async function whose first argument is the client. What it returns is the exit code."""

    @functools.wraps(action)
    def command(**flags: Any) -> int | None:
        async def run() -> int | None:
            async with AsyncClient(_flag("config"), namespace=_flag("namespace")) as client:
                if _flag("arena_namespace") not in (None, _ARENAS_OWN):
                    await _operator()
                return await action(client, **flags)

        with _observed():
            return asyncio.run(run())

    return command


def report(level: str, message: str) -> None:
    """On stderr, in the form of arena's log lines."""
    if LEVELS.index(level) >= LEVELS.index(_flag("loglevel") or "info"):
        note(f"{level[:4].upper()}[{int(time.monotonic() - _STARTED):04}] {plain(message)}")


def kube_client() -> KubeClient:
    """For the little that is no job's business, and so not the SDK's."""
    return KubeClient(load_config(_flag("config")))


def find_operator() -> str:
    with _observed():
        return asyncio.run(_operator())


async def _operator() -> str:
    """Its version and place, as far as the user may know them."""
    given = _flag("arena_namespace")
    namespace = USUAL_NAMESPACE if given in (None, _ARENAS_OWN) else given
    try:
        async with kube_client() as kube:
            found = await kube.get(DEPLOYMENTS, "drover-operator", namespace=namespace, into=Named)
    except Forbidden:
        return f"unknown, since you may not read namespace {namespace}"
    except NotFound:
        report("warn", f"Namespace {namespace} has no drover-operator. Give --arena-namespace the one that has.")
        return f"not in namespace {namespace}"
    return f"v{found.metadata.labels.get('app.kubernetes.io/version', '?')} in namespace {namespace}"


@contextlib.contextmanager
def _observed() -> Iterator[None]:
    if _flag("trace"):
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("TRAC[%(relativeCreated)dms] %(message)s"))
        REQUESTS.addHandler(handler)
        REQUESTS.setLevel(logging.DEBUG)
    if not _flag("pprof"):
        yield
        return
    profile = cProfile.Profile()
    try:
        with profile:
            yield
    finally:
        descriptor, path = tempfile.mkstemp(prefix="arena-cpu-", suffix=".prof")
        os.close(descriptor)
        profile.dump_stats(path)
        note(f"To read the CPU profile: python -m pstats {path}")


def _flag(name: str) -> Any:
    ctx = click.get_current_context(silent=True)
    return ctx.meta.get(GLOBALS, {}).get(name) if ctx else None
