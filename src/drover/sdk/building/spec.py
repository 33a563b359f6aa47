"""A job as plain data, the same for every kind. `None` and empty mean "not said", so a spec can also be a change."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

Duration = str | float
"""Such as `90s`, `1h30m` or `7d`. A number is seconds."""

Array = int | str | os.PathLike[str] | Iterable[int] | Iterable[Mapping[str, object]] | Mapping[str, object]
"""A count; indices, or text such as `0-9,15`; a file; each job's parameters; or lists of values to combine."""

_WHAT_RUNS = {"command", "function"}
_ADDED_UP = ("data", "secrets", "pull_secrets")


@dataclass(frozen=True, kw_only=True, repr=False)
class _Replica:
    image: str | None = None
    command: str | Sequence[str] | None = None  # Words run as they are. One string is run by `sh -c`.
    gpus: float | None = None  # Whole cards, or a fraction of one.
    gpu_memory: str | None = None  # Makes each card a share: `8Gi` or `50%`. With `all` it is whole again.
    gpu_compute: int | None = None  # Percent of each shared card.
    npus: int | None = None
    models: Sequence[str] = ()  # Of cards. Any of them will do.
    cpu: str | float | None = None
    memory: str | None = None
    resources: Mapping[str, str | int] = field(default_factory=dict)  # Any others, by their Kubernetes names.
    env: Mapping[str, str] = field(default_factory=dict)
    node_selector: Mapping[str, str] = field(default_factory=dict)
    pod: Mapping[str, Any] = field(default_factory=dict)  # More fields of the pod's spec, as Kubernetes spells them.
    container: Mapping[str, Any] = field(default_factory=dict)  # And of its main container.

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.said().items())})"

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def said(self) -> dict[str, Any]:
        """The fields that are set."""
        values = ((each.name, getattr(self, each.name), each.default) for each in dataclasses.fields(self))
        return {name: value for name, value, default in values if not _is_silent(value, default)}

    def over(self, other: Self) -> Self:
        """This, and the other where this is silent. Mappings are merged, and so are data and Secrets."""
        own, base = self.said(), other.said()
        if own.get("gpus") or own.get("npus"):  # One vendor's cards take the place of the other's.
            dropped = ("npus",) if own.get("gpus") else ("gpus", "gpu_memory", "gpu_compute")
            base = {name: value for name, value in base.items() if name not in dropped}
        if own.keys() & _WHAT_RUNS:
            base = {name: value for name, value in base.items() if name not in {*_WHAT_RUNS, "arguments"} - own.keys()}
        for name in own.keys() & base.keys():
            if name in _ADDED_UP and not isinstance(own[name], str):
                own[name] = [*base[name], *own[name]]
            if isinstance(own[name], Mapping) and isinstance(base[name], Mapping):
                both = {
                    key: value.over(base[name][key])
                    for key, value in own[name].items()
                    if _both(key, value, base[name])
                }
                own[name] = {**base[name], **own[name], **both}
        return type(self)(**(base | own))


@dataclass(frozen=True, kw_only=True, repr=False)
class RoleSpec(_Replica):
    """How one role differs from what the job says for all."""

    replicas: int | None = None
    restart: str | None = None  # Its restart policy, such as `OnFailure` or `Never`. The job's `retries` is the limit.
    args: Sequence[str] = ()  # After the command, or else after the image's entry point.
    post_start: str | Sequence[str] | None = None  # Commands that the kubelet runs in the container.
    pre_stop: str | Sequence[str] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class JobSpec(_Replica):
    """Cards, CPU, memory and `resources` are for each worker. The rest of a replica's fields are for every role."""

    kind: str | None = None  # `pytorch`, unless it is said.
    name: str | None = None  # Made up from the command, unless it is said.
    workers: int | None = None  # With the master or chief.
    roles: Mapping[str, RoleSpec] = field(default_factory=dict)
    framework: str | None = None  # For the kinds `ascend` and `volcano`.

    function: Callable[..., object] | None = None  # Runs in place of a command.
    arguments: Mapping[str, object] = field(default_factory=dict)  # For the function.
    torchrun: bool | None = None  # By default, if the command is `python` and the job has several cards.
    processes: int | None = None  # In each worker, for torchrun or mpirun. By default, one a card.

    code: str | os.PathLike[str] | None = None  # A local folder, archive or file; or an address.
    code_ref: str | None = None
    code_secret: str | None = None
    working_dir: str | None = None  # From the code's folder, unless it is absolute.
    data: Sequence[str] = ()  # Such as `imagenet:/data:ro` or `temp:/scratch`.
    files: Mapping[str, str] = field(default_factory=dict)  # Small text files, by their path in the container.
    secrets: Sequence[str] = ()  # Each of their keys becomes a variable.
    pull_secrets: Sequence[str] = ()
    shared_memory: str | None = None
    tensorboard: str | None = None  # The folder that the job writes its logs to.
    rdma: bool | None = None

    queue: str | None = None
    priority: str | None = None  # A PriorityClass.
    overcommit: bool | None = None
    delay_tolerance: Duration | None = None
    time_limit: Duration | None = None
    stall_timeout: Duration | None = None  # It is Stalled once it has shown no progress for so long.
    heartbeat_file: str | None = None  # Progress is a change of this file, and not a line in a log.
    on_stall: str | None = None  # `report`, unless it is `restart` or `fail`.
    retries: int | None = None
    ttl: Duration | None = None  # It is deleted so long after it has ended.

    notify: Sequence[str] = ()  # Named receivers, or addresses. `none` turns the namespace's off.
    notify_on: Sequence[str] = ()  # Of start, end, failure, stall, preemption, drain and restart.

    after: Sequence[str] = ()  # Jobs or sweeps, as `NAME`, `NAME:failed` or `NAME:ended`.
    array: Array | None = None
    at_once: int | None = None  # The most jobs of the sweep that run together.

    labels: Mapping[str, str] = field(default_factory=dict)  # On the job and its pods.
    annotations: Mapping[str, str] = field(default_factory=dict)  # On the job.


def _is_silent(value: object, default: object) -> bool:
    return value is None or (default is not None and isinstance(value, tuple | list | Mapping) and not value)


def _both(key: str, value: object, others: Mapping[str, object]) -> bool:
    return isinstance(value, RoleSpec) and isinstance(others.get(key), RoleSpec)
