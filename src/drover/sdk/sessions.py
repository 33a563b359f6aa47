"""A session for working by hand: a job of one replica that ends by itself once nobody uses it."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator
from importlib import resources

from drover.errors import Conflict, DroverError, Forbidden, InvalidInput
from drover.kube.client import Client
from drover.objects.duration import read_duration
from drover.sdk.building.spec import Duration, JobSpec
from drover.sdk.entering import enter
from drover.sdk.forwarding import Listener, forward_replica
from drover.sdk.jobs import Found

LABEL = "drover.dev/session"
SHELL, JUPYTER = "shell", "jupyter"
_JUPYTER_PORT = 8888
_TOKEN_FILE = "/dev/shm/drover-jupyter-token"
_LOOK_SECONDS = 0.5
_CONNECT = f'import socket; socket.create_connection(("127.0.0.1", {_JUPYTER_PORT}))'
_TOKEN_ONCE_SERVING = f"$(command -v python3 || command -v python) -I -S -c '{_CONNECT}' && cat {_TOKEN_FILE}"
_FOR_TRAINING = ("kind", "workers", "roles", "framework", "torchrun", "processes", "tensorboard", "retries", "ttl")
_CARDS = ("gpus", "gpu_memory", "gpu_compute", "npus")


def session(spec: JobSpec, *, idle: Duration = "1h", jupyter: bool = False, defaults: JobSpec | None = None) -> JobSpec:
    """The job to submit. It has one card unless `spec` says otherwise, however many the project trains on."""
    seconds = read_duration(str(idle))
    if seconds is None or seconds < 1:
        raise InvalidInput(f"The idle time is {idle!r}, but must be at least a second.", "Write it like 30m or 2h.")
    project = (defaults or JobSpec()).said()
    usual = {name: value for name, value in project.items() if name not in (*_FOR_TRAINING, *_CARDS)}
    if not spec.said().keys() & set(_CARDS):
        usual["npus" if project.get("npus") else "gpus"] = 1
    script = resources.files(__package__).joinpath("idle.sh").read_text()
    fixed = JobSpec(
        name=spec.name or f"dev-{secrets.token_hex(2)}",
        workers=1,
        torchrun=False,
        command=["sh", "-c", script, "session", str(round(seconds)), *[str(_JUPYTER_PORT)] * jupyter],
        labels={LABEL: JUPYTER if jupyter else SHELL},
    )
    return fixed.over(spec.over(JobSpec(**usual)))


@contextlib.asynccontextmanager
async def forward_jupyter(client: Client, found: Found, listener: Listener) -> AsyncIterator[str]:
    """Yields its address, with the token."""
    if (meta := found.stored.metadata).labels.get(LABEL) != JUPYTER:
        raise Conflict(f"Job {meta.name} is not a Jupyter session.", "To start one: drover dev --jupyter")
    while (token := await _token(client, found)) is None:  # noqa: ASYNC110 - nothing tells when it listens
        await asyncio.sleep(_LOOK_SECONDS)
    async with forward_replica(client, found, _JUPYTER_PORT, None, listener) as forward:
        yield f"{forward.url}?token={token}"


async def _token(client: Client, found: Found) -> str | None:
    place = await enter(client, found, None, None)
    try:
        done = await place.run(_TOKEN_ONCE_SERVING)
    except Forbidden:
        raise
    except DroverError:
        return None  # The container has just ended, which the next look will tell.
    return None if done.exit_code else done.stdout.decode().strip()
